// Loads and stores. A vector that hangs over the end of its axis may read on into state or scratch, and write into
// padding; it touches nothing else outside the axis.
#include "codegen/elementwise.h"
#include "codegen/emitter.h"
#include "codegen/halves.h"
#include "schedule/rebinding.h"

#include <assert.h>

static LLVMValueRef advance(Emitter *e, const Access *access, LLVMValueRef pointer, LLVMValueRef elements) {
  if (LLVMIsNull(elements))
    return pointer;
  return LLVMBuildGEP2(e->ir->builder, ir_memory_type(e->ir, access->buffer->type), pointer, &elements, 1, "");
}

static LLVMValueRef varying_offset(Emitter *e, const Point *point, const Access *access) {
  LLVMValueRef offset = ir_index(e->ir, 0);
  for (int axis = 0; axis < e->kernel->axis_count; axis++)
    if (point->index[axis] && access->stride[axis])
      offset = index_add(e->ir, offset, index_times(e->ir, point->index[axis], access->stride[axis]));
  return offset;
}

static int64_t constant_offset(const Point *point, const Access *access) {
  int64_t offset = access->offset;
  for (int axis = 0; axis < MAX_AXES; axis++)
    offset += point->shift[axis] * access->stride[axis];
  return offset;
}

LLVMValueRef *pointer_to(Emitter *e, const Buffer *buffer) {
  const Buffer *actual = actual_buffer(e->kernel, buffer);
  int slot = 0;
  while (e->buffers.items[slot] != actual)
    slot++;
  return &e->pointers[slot];
}

static LLVMValueRef *count_in(Emitter *e, const Buffer *counter) {
  return &e->counts[pointer_to(e, counter) - e->pointers];
}

static void read_counters_of(Emitter *e, const AccessList *accesses) {
  Ir *ir = e->ir;
  FOR_EACH (access, *accesses)
    if (access->counter && !*count_in(e, access->counter))
      *count_in(e, access->counter) =
          ir_resize(ir, LLVMBuildLoad2(ir->builder, ir->i32, *pointer_to(e, access->counter), ""), ir->index);
}

void read_counters(Emitter *e) {
  read_counters_of(e, &e->kernel->reads);
  read_counters_of(e, &e->kernel->writes);
}

LLVMValueRef address_of(Emitter *e, const Point *point, const Access *access) {
  LLVMValueRef *first_use = pointer_to(e, access->buffer), pointer = *first_use;
  if (access->counter)
    pointer = advance(e, access, pointer, index_times(e->ir, *count_in(e, access->counter), access->stride[STEP_AXIS]));
  pointer = advance(e, access, pointer, varying_offset(e, point, access));
  int64_t origin = e->origins[first_use - e->pointers] / type_bytes(access->buffer->type);
  return advance(e, access, pointer, ir_index(e->ir, constant_offset(point, access) - origin));
}

static int64_t lane_stride(const Point *point, const Access *access) {
  return point->lane_axis == NONE || point->lanes == 1 ? 0 : access->stride[point->lane_axis];
}

static LLVMValueRef emit_position(Emitter *e, const Point *point, const Access *access) {
  Ir *ir = e->ir;
  LLVMValueRef offset = index_plus(ir, varying_offset(e, point, access), constant_offset(point, access));
  LLVMValueRef first = ir_resize(ir, offset, ir->i32);
  int64_t stride = lane_stride(point, access);
  if (!stride)
    return first;
  return LLVMBuildAdd(ir->builder, ir_splat(ir, first, point->lanes), lane_numbers(ir->i32, point->lanes, stride), "");
}

LLVMValueRef clamp_index(Emitter *e, const Access *access, LLVMValueRef index) {
  Ir *ir = e->ir;
  LLVMValueRef last = ir_resize(ir, index_plus(ir, size_now(e, access->picked), -1), ir->i32);
  return emit_binary(ir, OP_MAX, TYPE_I32, emit_binary(ir, OP_MIN, TYPE_I32, index, last), ir_i32(ir, 0));
}

static LLVMValueRef add_picked(Emitter *e, const Access *access, LLVMValueRef pointer, LLVMValueRef index) {
  LLVMValueRef wide = ir_resize(e->ir, index, e->ir->index);
  return advance(e, access, pointer, index_times(e->ir, wide, access->stride[PICKED_AXIS]));
}

bool is_aligned_along(const Kernel *kernel, const Access *access, int axis, int lanes) {
  bool aligned = access->stride[axis] == 1 && access->offset % lanes == 0;
  for (int other = 0; other < MAX_AXES; other++)
    if (other != axis && (other >= PICKED_AXIS || kernel->axes[other].size > 1))
      aligned &= access->stride[other] % lanes == 0;
  return aligned;
}

// Whether one instruction can move the point's lanes.
static bool is_contiguous(const Emitter *e, const Point *point, const Access *access) {
  if (e->processor->scheduler->aligns_vectors)
    return point->count == point->lanes && is_aligned_along(e->kernel, access, point->lane_axis, point->lanes);
  return lane_stride(point, access) == 1;
}

// On a CPU, the application's buffers need no alignment.
static void set_alignment(const Emitter *e, LLVMValueRef instruction, const Access *access, int lanes) {
  int elements = e->processor->scheduler->aligns_vectors ? lanes : access->buffer->space != SPACE_ARGUMENT;
  LLVMSetAlignment(instruction, (unsigned)max_of((int64_t)elements * type_bytes(access->buffer->type), 1));
}

static LLVMValueRef load_lanes(Emitter *e, const Access *access, LLVMValueRef pointer, int lanes) {
  LLVMTypeRef type = ir_vector(ir_memory_type(e->ir, access->buffer->type), lanes);
  LLVMValueRef load = LLVMBuildLoad2(e->ir->builder, type, pointer, "");
  set_alignment(e, load, access, lanes);
  return load;
}

static void store_lanes(Emitter *e, const Access *access, LLVMValueRef pointer, LLVMValueRef value) {
  set_alignment(e, LLVMBuildStore(e->ir->builder, value, pointer), access, ir_lanes(value));
}

static LLVMValueRef load_lane_by_lane(Emitter *e, const Point *point, const Access *access, LLVMValueRef pointer,
                                      LLVMValueRef picked) {
  Ir *ir = e->ir;
  LLVMValueRef vector = LLVMConstNull(ir_vector(ir_memory_type(ir, access->buffer->type), point->lanes));
  for (int lane = 0; lane < point->count; lane++) {
    LLVMValueRef element = advance(e, access, pointer, ir_index(ir, lane * lane_stride(point, access)));
    if (picked)
      element = add_picked(e, access, element, LLVMBuildExtractElement(ir->builder, picked, ir_i32(ir, lane), ""));
    vector = LLVMBuildInsertElement(ir->builder, vector, load_lanes(e, access, element, 1), ir_i32(ir, lane), "");
  }
  return vector;
}

LLVMValueRef load_as_stored(Emitter *e, const Point *point, const Access *access, LLVMValueRef picked) {
  LLVMValueRef pointer = address_of(e, point, access);
  if (picked) {
    picked = clamp_index(e, access, picked);
    if (ir_lanes(picked) > 1)
      return load_lane_by_lane(e, point, access, pointer, picked);
    pointer = add_picked(e, access, pointer, picked);
  }
  if (lane_stride(point, access) == 0)
    return load_lanes(e, access, pointer, 1);
  if (is_contiguous(e, point, access) && is_internal(access->buffer))
    return load_lanes(e, access, pointer, point->lanes);
  if (is_contiguous(e, point, access) && point->count > 1)
    return take_lanes(e->ir, load_lanes(e, access, pointer, point->count), point->lanes, 0, 1);
  return load_lane_by_lane(e, point, access, pointer, NULL);
}

LLVMValueRef emit_load(Emitter *e, const Point *point, const Access *access, LLVMValueRef picked) {
  if (access->buffer->space == SPACE_POSITION)
    return emit_position(e, point, access);
  LLVMValueRef value = load_as_stored(e, point, access, picked);
  if (is_narrow(access->buffer->type))
    return narrow_from_bits(e->ir, access->buffer->type, value);
  if (access->buffer->type != TYPE_BOOL)
    return value;
  return LLVMBuildICmp(e->ir->builder, LLVMIntNE, value, LLVMConstNull(LLVMTypeOf(value)), "");
}

void emit_store(Emitter *e, const Point *point, const Access *access, LLVMValueRef picked, LLVMValueRef value) {
  Ir *ir = e->ir;
  LLVMValueRef pointer = address_of(e, point, access);
  if (picked)
    pointer = add_picked(e, access, pointer, clamp_index(e, access, picked));
  if (access->buffer->type == TYPE_BOOL)
    value = LLVMBuildZExt(ir->builder, value, ir_vector(ir->i8, ir_lanes(value)), "");
  if (is_narrow(access->buffer->type))
    value = narrow_to_bits(ir, access->buffer->type, value);
  int64_t stride = lane_stride(point, access);
  assert(stride != 0 || ir_lanes(value) == 1);
  value = ir_splat(ir, value, stride ? point->lanes : 1);
  Branch allowed =
      begin_if(ir, access->buffer->space == SPACE_STATE && e->may_store_state ? e->may_store_state(e) : NULL);
  if (stride == 0 || (is_contiguous(e, point, access) &&
                      round_up(axis_size(e->kernel, point->lane_axis), point->lanes) <= access->room))
    store_lanes(e, access, pointer, value);
  else if (is_contiguous(e, point, access))
    store_lanes(e, access, pointer, take_lanes(ir, value, point->count, 0, 1));
  else
    for (int lane = 0; lane < point->count; lane++)
      store_lanes(e, access, advance(e, access, pointer, ir_index(ir, lane * stride)),
                  take_lanes(ir, value, 1, lane, 1));
  end_if(ir, allowed);
}

void emit_scatter_step(Emitter *e, Point *point) {
  Store store = e->kernel->stores.items[0];
  LLVMValueRef index = emit_value(e, point, store.index), term = emit_value(e, point, store.value);
  if (e->kernel->scatter->op == OP_SCATTER_ADD)
    term = emit_binary(e->ir, OP_ADD, store.access->buffer->type, emit_load(e, point, store.access, index), term);
  emit_store(e, point, store.access, index, term);
}
