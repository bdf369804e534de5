// A kernel's values and stores at one point of its loops.
#include "codegen/elementwise.h"
#include "codegen/emitter.h"
#include "codegen/random.h"

static void collect_buffers(Arena *arena, const AccessList *accesses, BufferList *buffers) {
  FOR_EACH (access, *accesses) {
    bool known = access->buffer->space == SPACE_POSITION;
    FOR_EACH (buffer, *buffers)
      known |= buffer == access->buffer;
    if (!known)
      PUSH(arena, *buffers, access->buffer);
  }
}

static int64_t first_use(const AccessList *accesses, const Buffer *buffer, int64_t first) {
  FOR_EACH (access, *accesses)
    if (access->buffer == buffer)
      first = min_of(first, access->offset * type_bytes(buffer->type));
  return first;
}

static bool is_draw(const Value *value) { return value->kind == VALUE_COMPUTE && is_random(value->node->op); }

static void add_literal(Emitter *e, const Value *owner, int64_t number) {
  PUSH(e->ir->arena, e->literals, (Literal){owner, ir_i64(e->ir, number), ir_i64(e->ir, number)});
}

Emitter create_emitter(Ir *ir, const Processor *processor, const Kernel *kernel) {
  Emitter e = {
      .ir = ir, .arena = arena_create(), .processor = processor, .kernel = kernel, .vector_axis = NONE, .lanes = 1};
  collect_buffers(ir->arena, kernel_reads(kernel), &e.buffers);
  collect_buffers(ir->arena, kernel_writes(kernel), &e.buffers);
  FOR_EACH (value, kernel->values)
    if (is_draw(value)) {
      add_literal(&e, value, (int64_t)value->node->as.random.stream);
      add_literal(&e, value, value->node->as.random.draw);
    }
  e.origins = NEW_ARRAY(ir->arena, int64_t, e.buffers.count + MAX_ADDED_BUFFERS);
  for (int i = 0; i < e.buffers.count; i++) {
    const Buffer *buffer = e.buffers.items[i];
    e.origins[i] = first_use(kernel_writes(kernel), buffer, first_use(kernel_reads(kernel), buffer, INT64_MAX));
  }
  e.pointers = NEW_ARRAY(e.arena, LLVMValueRef, e.buffers.count + MAX_ADDED_BUFFERS);
  e.counts = NEW_ARRAY(e.arena, LLVMValueRef, e.buffers.count);
  e.accumulators = NEW_ARRAY(e.arena, Accumulator, kernel->values.count);
  return e;
}

void destroy_emitter(Emitter *e) { arena_destroy(e->arena); }

Point origin(Emitter *e) {
  return (Point){
      .lane_axis = NONE, .lanes = 1, .count = 1, .values = NEW_ARRAY(e->arena, LLVMValueRef, e->kernel->values.count)};
}

Point moved(Emitter *e, const Point *point, int axis, int64_t distance) {
  Point next = *point;
  next.values = (LLVMValueRef *)arena_copy(e->arena, (void *)point->values,
                                           (size_t)e->kernel->values.count * sizeof(LLVMValueRef));
  if (axis != NONE)
    next.shift[axis] += distance;
  return next;
}

LLVMValueRef index_at(Emitter *e, const Point *point, int axis) {
  return index_plus(e->ir, point->index[axis] ? point->index[axis] : ir_index(e->ir, 0), point->shift[axis]);
}

LLVMValueRef emit_size(Ir *ir, Dim dim, LLVMValueRef rows, const LLVMValueRef *dynamic) {
  const SizeFormula *formula = dim.formula;
  if (!formula)
    return ir_index(ir, dim.size);
  if (formula->name)
    return index_times(ir, formula->op == SIZE_ROWS ? rows : dynamic[formula->index], fixed_factor(dim));
  LLVMValueRef left = emit_size(ir, formula->left, rows, dynamic), right = emit_size(ir, formula->right, rows, dynamic);
  LLVMValueRef size = formula->op == SIZE_SUM       ? index_add(ir, left, right)
                      : formula->op == SIZE_PRODUCT ? LLVMBuildNSWMul(ir->builder, left, right, "")
                                                    : index_over(ir, left, formula->right.size);
  return index_times(ir, size, fixed_factor(dim));
}

LLVMValueRef size_now(Emitter *e, Dim dim) { return emit_size(e->ir, dim, e->rows, e->dynamic); }

LLVMValueRef is_within(Emitter *e, LLVMValueRef index, int axis) {
  return LLVMBuildICmp(e->ir->builder, LLVMIntULT, index, size_now(e, e->kernel->axes[axis]), "");
}

LLVMValueRef derive_index(Emitter *e, Point *point, const DerivedAxis *derived) {
  Ir *ir = e->ir;
  LLVMValueRef kept =
      index_plus(ir, index_times(ir, index_at(e, point, derived->kept), derived->kept_scale), derived->offset);
  LLVMValueRef scaled =
      index_add(ir, kept, index_times(ir, index_at(e, point, derived->summed), derived->summed_scale));
  LLVMValueRef index = index_over(ir, scaled, derived->divisor); // enormous if `scaled` is negative
  point->index[derived->axis] = index;
  LLVMValueRef inside = is_within(e, index, derived->axis);
  return both(ir, inside, LLVMBuildIsNull(ir->builder, index_modulo(ir, scaled, derived->divisor), ""));
}

LLVMValueRef where_inside(Emitter *e, const Point *point, LLVMValueRef value, LLVMValueRef otherwise) {
  Ir *ir = e->ir;
  int axis = point->lane_axis;
  if (axis == NONE || (point->count == point->lanes && !is_dynamic(e->kernel->axes[axis])))
    return value;
  LLVMValueRef left = ir_i32(ir, point->count), places = lane_numbers(ir->i32, point->lanes, 1);
  if (is_dynamic(e->kernel->axes[axis])) { // the shift goes to the constant side, so unrolled copies share a broadcast
    LLVMValueRef first = point->index[axis] ? point->index[axis] : ir_index(ir, 0);
    left = ir_resize(ir, LLVMBuildSub(ir->builder, size_now(e, e->kernel->axes[axis]), first, ""), ir->i32);
    places = LLVMBuildAdd(ir->builder, places, ir_splat(ir, ir_i32(ir, point->shift[axis]), point->lanes), "");
  }
  LLVMValueRef inside = LLVMBuildICmp(ir->builder, LLVMIntSLT, places, ir_splat(ir, left, point->lanes), "");
  return LLVMBuildSelect(ir->builder, inside, value, otherwise, "");
}

static LLVMValueRef emit_draw(Emitter *e, const Value *value, const LLVMValueRef *operands) {
  const Literal *stream = e->literals.items;
  while (stream->owner != value)
    stream++;
  return emit_random(e->ir, value->node->op, stream[0].value, stream[1].value, operands);
}

LLVMValueRef emit_value(Emitter *e, Point *point, const Value *value) {
  LLVMValueRef *known = &point->values[value->id];
  if (*known)
    return *known;
  if (value == e->guard)
    return *known = ir_constant(e->ir, TYPE_BOOL, (Scalar){.integer = true});
  LLVMValueRef operands[3] = {0};
  for (int i = 0; i < value->operand_count; i++)
    operands[i] = emit_value(e, point, value->operands[i]);
  switch (value->kind) {
  case VALUE_CONSTANT: return *known = ir_constant(e->ir, value->node->type, value->node->as.constant);
  case VALUE_SIZE:
    return *known =
               ir_resize(e->ir, value->node->op == OP_ROWS ? e->rows : size_now(e, value->node->as.size), e->ir->i32);
  case VALUE_LOAD:
  case VALUE_GATHER: return *known = emit_load(e, point, value->access, operands[0]);
  case VALUE_COMPUTE:
    return *known = is_draw(value) ? emit_draw(e, value, operands) : emit_elementwise(e->ir, value->node, operands);
  case VALUE_REDUCE:
  case VALUE_PRODUCT:
  case VALUE_SCAN:
  case VALUE_SORT:
  case VALUE_ATTENTION: break;
  }
  internal_error("%s is needed before its loop has run", op_name(value->node->op));
}

// Storing an f16 rounds it anyway.
static const Value *value_to_store(Store store) {
  const Value *value = store.value;
  bool is_rounding =
      value->kind == VALUE_COMPUTE && value->node->op == OP_CAST && is_float(value->operands[0]->node->type);
  return is_rounding && value->node->type == TYPE_F16 && store.access->buffer->type == TYPE_F16 ? value->operands[0]
                                                                                                : value;
}

void store_level(Emitter *e, Point *point, Level level) {
  // Every load comes before every store, as a store may overwrite a variable in place.
  FOR_EACH (store, e->kernel->stores)
    if (store.level == level)
      emit_value(e, point, value_to_store(store));
  FOR_EACH (store, e->kernel->stores)
    if (store.level == level)
      emit_store(e, point, store.access, NULL, point->values[value_to_store(store)->id]);
}

void finish_level(Emitter *e, Point *point, Level level) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value) && value->from == level)
      accumulate(e, point, value);
  store_level(e, point, level);
}

void read_scan_operands(Emitter *e, Point *point, LLVMValueRef iteration) {
  const Value *scan = e->kernel->anchor;
  int axis = last_bit(e->kernel->inner);
  LLVMValueRef last = index_plus(e->ir, size_now(e, e->kernel->axes[axis]), -1);
  point->index[axis] = scan->node->as.reverse ? LLVMBuildSub(e->ir->builder, last, iteration, "") : iteration;
  emit_value(e, point, scan->operands[0]);
  emit_value(e, point, scan->operands[1]);
}

void emit_scan_step(Emitter *e, Point *point, LLVMValueRef iteration, LLVMValueRef carried) {
  Ir *ir = e->ir;
  const Value *scan = e->kernel->anchor;
  read_scan_operands(e, point, iteration);
  LLVMValueRef factor = point->values[scan->operands[0]->id], term = point->values[scan->operands[1]->id];
  LLVMValueRef is_later =
      index_less(ir, ir_index(ir, 0), iteration); // the first factor plays no part, even if it is NaN
  factor = LLVMBuildSelect(ir->builder, is_later, factor, LLVMConstNull(LLVMTypeOf(factor)), "");
  LLVMValueRef before = ir_read_local(ir, carried);
  point->values[scan->id] = emit_fma(ir, factor, before, term);
  LLVMBuildStore(ir->builder, point->values[scan->id], carried);
  finish_level(e, point, LEVEL_ELEMENT);
}
