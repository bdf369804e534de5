// The loops of nested reductions (schedule/nest_reductions.c). For y[a] = argmin over b of (sum over c of x[a, b, c]):
//
//   for a:
//     for b:  t = sum over c of x[a, b, c];   cache[b] = t;   least = min(least, t)
//     for b:  t = cache[b];                   y[a] = the first b where t is the least
//
// The cache is in the thread's workspace. It holds the rows of one result, or of one vector of results. If the
// vectors run along c, the cache is filled first, and the passes over it have vectors of their own.
#include "target/cpu/nest_kernel.h"

#include "target/cpu/interleaving.h"
#include "target/cpu/kernels.h"
#include "target/cpu/loop_kernel.h"

typedef struct {
  int64_t stride[MAX_AXES], bytes; // of one cached value
} CacheLayout;

static Bits passed_axes(const Kernel *kernel) { return outer_axes(kernel) & ~kernel->kept_by_totals; }

int axis_of_passes(const Kernel *kernel, Plan plan) {
  int longest = NONE;
  if (!has_bit(kernel->inner, plan.vector_axis) || !has_cached_values(kernel))
    return plan.vector_axis;
  FOR_EACH_BIT (axis, passed_axes(kernel))
    longest = axis_size(kernel, axis) >= axis_size(kernel, longest) ? axis : longest;
  return longest;
}

// The lanes are innermost, whichever axis they are along.
static CacheLayout lay_out_cache(const Processor *processor, const Kernel *kernel, const Value *value) {
  int along = axis_of_passes(kernel, kernel->plan);
  int64_t lanes = has_bit(outer_axes(kernel), along) ? lanes_for(processor, axis_size(kernel, along)) : 1;
  int64_t element = type_bytes(arithmetic_type(value->node->type));
  CacheLayout layout = {.bytes = element * lanes};
  if (has_bit(passed_axes(kernel), along)) {
    layout.stride[along] = element;
    layout.bytes = element * round_up(axis_size(kernel, along), lanes);
  }
  for (int axis = kernel->axis_count - 1; axis >= 0; axis--)
    if (has_bit(passed_axes(kernel), axis) && axis != along) {
      layout.stride[axis] = layout.bytes;
      layout.bytes *= axis_size(kernel, axis);
    }
  layout.bytes = round_up(layout.bytes, BUFFER_ALIGNMENT);
  return layout;
}

int64_t count_cache_bytes(const Processor *processor, const Kernel *kernel) {
  int64_t bytes = 0;
  FOR_EACH (value, kernel->values)
    bytes += value->is_cached ? lay_out_cache(processor, kernel, value).bytes : 0;
  return bytes;
}

static LLVMValueRef cache_slot(Emitter *e, const Point *row, const Value *value) {
  int64_t start = 0;
  FOR_EACH (earlier, e->kernel->values)
    if (earlier->is_cached && earlier->id < value->id)
      start += lay_out_cache(e->processor, e->kernel, earlier).bytes;
  CacheLayout layout = lay_out_cache(e->processor, e->kernel, value);
  LLVMValueRef offset = ir_index(e->ir, start);
  FOR_EACH_BIT (axis, passed_axes(e->kernel))
    offset = index_add(e->ir, offset, index_times(e->ir, index_at(e, row, axis), layout.stride[axis]));
  return LLVMBuildGEP2(e->ir->builder, e->ir->i8, thread_of(e)->workspace, &offset, 1, "");
}

static void write_cache(Emitter *e, Point *row, const Value *value) {
  Ir *ir = e->ir;
  LLVMValueRef result = ir_splat(ir, emit_value(e, row, value), row->lanes);
  if (value->node->type == TYPE_BOOL)
    result = LLVMBuildZExt(ir->builder, result, ir_vector(ir->i8, row->lanes), "");
  LLVMBuildStore(ir->builder, result, cache_slot(e, row, value));
}

static void read_cache(Emitter *e, Point *row, const Value *value) {
  Ir *ir = e->ir;
  LLVMTypeRef type = ir_vector(ir_memory_type(ir, arithmetic_type(value->node->type)), row->lanes);
  LLVMValueRef result = LLVMBuildLoad2(ir->builder, type, cache_slot(e, row, value), "");
  row->values[value->id] = value->node->type == TYPE_BOOL ? LLVMBuildIsNotNull(ir->builder, result, "") : result;
}

static void use_cache(Emitter *e, Point *rows, int count, void (*use)(Emitter *e, Point *row, const Value *value)) {
  FOR_EACH (value, e->kernel->values)
    for (int i = 0; i < count && value->is_cached; i++)
      use(e, &rows[i], value);
}

static void compute_rows(Emitter *e, Point *rows, int count, void *context) {
  (void)context;
  int at_once = count_interleaved_rows(e) > 1 ? count : 1;
  for (int i = 0; i < count; i += at_once)
    reduce_rows(e, &rows[i], at_once);
  use_cache(e, rows, count, write_cache);
}

static void emit_rows_of_pass(Emitter *e, Point *rows, int count, void *context) {
  const Passes *passes = context;
  if (passes->current == 0 && e->vector_axis == e->kernel->plan.vector_axis)
    compute_rows(e, rows, count, NULL);
  else
    use_cache(e, rows, count, read_cache);
  accumulate_interleaved(e, rows, count, passes);
  if (is_last_pass(passes))
    store_interleaved(e, rows, count, LEVEL_ROW);
}

// With one accumulator, each of many short rows would wait for the total of those before it.
static int count_rows_at_a_time(const Emitter *e) {
  enum { MANY_ROWS = 16 };
  bool are_many = count_points(e->kernel, passed_axes(e->kernel)) >= MANY_ROWS;
  return are_many ? count_copies(e, passed_axes(e->kernel)) : count_interleaved_rows(e);
}

static void emit_passes(Emitter *e, Point *result) {
  int copies = count_rows_at_a_time(e);
  for (Passes passes = plan_passes(e->arena, e->kernel, LEVEL_ROW); passes.current < passes.count; passes.current++) {
    FOR_EACH (value, e->kernel->values)
      if (ends_in_this_pass(&passes, value))
        begin_reduction(e, value, copies, 1);
      else if (precedes_this_pass(&passes, value))
        emit_value(e, result, value);
    emit_outer_loops(e, result, (LoopNest){passed_axes(e->kernel), NONE, copies, emit_rows_of_pass, &passes});
    FOR_EACH (value, e->kernel->values)
      if (ends_in_this_pass(&passes, value))
        result->values[value->id] = accumulated(e, result, value);
  }
}

static void vectorise_along(Emitter *e, int axis) {
  e->vector_axis = axis;
  e->lanes = axis_lanes(e, axis);
}

static void emit_result(Emitter *e, Point *result, int count, void *context) {
  (void)count;
  (void)context;
  int planned = e->vector_axis, along = axis_of_passes(e->kernel, e->kernel->plan);
  if (along != planned)
    emit_outer_loops(e, result, (LoopNest){.axes = passed_axes(e->kernel), .copies = 1, .body = compute_rows});
  vectorise_along(e, along);
  emit_passes(e, result);
  vectorise_along(e, planned);
  store_totals(e, result);
}

void emit_nest_kernel(Emitter *e) {
  Point start = origin(e);
  Bits kept = outer_axes(e->kernel) & e->kernel->kept_by_totals;
  emit_outer_loops(e, &start, (LoopNest){.axes = kept, .copies = 1, .body = emit_result});
}
