// Vectorised loops for maps, row reductions, scans, scatters and sorts. A row kernel is vectorised in one of two ways:
//
//   along a row:   for m:             for n by lanes:  s += x[m, n:];   y[m] = sum of the lanes of s
//   across rows:   for m by lanes:    for n:           s += x[m:, n];   y[m:] = s
#include "target/cpu/loop_kernel.h"

#include "codegen/sort.h"
#include "target/cpu/cost.h"
#include "target/cpu/interleaving.h"
#include "target/cpu/kernels.h"
#include "target/cpu/loop_order.h"

enum {
  // A row is unrolled completely within both of these limits.
  MAX_UNROLLED_ITERATIONS = 16,
  MAX_UNROLLED_CYCLES = 600,

  // The costliest body that is interleaved, in a short loop and in a long one.
  SHORT_BODY_CYCLES = 12,
  MAX_INTERLEAVED_CYCLES = 100,
  LONG_LOOP_VECTORS = 256, // fewer would not repay the time that LLVM takes over the copies
};

// The unroll factor of the innermost loop. A short row is unrolled completely, so that LLVM can reuse values between
// the passes over it.
int count_copies(const Emitter *e, Bits axes) {
  const Kernel *kernel = e->kernel;
  if (config_of(kernel)->is_cold)
    return 1;
  int axis = innermost_axis(kernel, axes, e->vector_axis);
  int64_t iterations = divide_up(axis_size(kernel, axis), axis == e->vector_axis ? axis_lanes(e, axis) : 1);
  double cycles = level_cycles(e->processor, kernel, kernel->plan, LEVEL_ELEMENT);
  if (has_bit(kernel->inner, axis) && !is_dynamic(kernel->axes[axis]) && iterations <= MAX_UNROLLED_ITERATIONS &&
      (double)iterations * cycles <= MAX_UNROLLED_CYCLES)
    return (int)iterations;
  bool is_long = count_points(kernel, loop_axes(kernel)) >= (int64_t)LONG_LOOP_VECTORS * e->lanes;
  int most_cycles = is_long || config_of(e->kernel)->is_treated_as_large ? MAX_INTERLEAVED_CYCLES : SHORT_BODY_CYCLES;
  if (cycles > most_cycles || iterations < 2)
    return 1;
  return iterations >= MAX_WAYS ? MAX_WAYS : 2;
}

static int count_ways(int copies) { return copies >= MAX_WAYS ? MAX_WAYS : 1; }

// Rows that are interleaved, each with one way of the accumulators. A single row uses all the ways.
typedef struct {
  Passes passes;
  Point *rows;
  int count;
  LoopNest run; // the loops of each run of a long sum, or else of the whole row
} Rows;

// When vectorising across long rows, take several vectors of rows at a time, so that memory is read in order.
int count_interleaved_rows(const Emitter *e) {
  const Kernel *kernel = e->kernel;
  bool are_long = count_points(kernel, inner_axes(kernel)) >
                  (config_of(e->kernel)->is_treated_as_large ? 2 : MAX_UNROLLED_ITERATIONS);
  return has_bit(outer_axes(kernel), e->vector_axis) && are_long ? count_copies(e, outer_axes(kernel)) : 1;
}

static Point element_of_row(Emitter *e, const Point *row, const Point *along) {
  Point point = moved(e, row, NONE, 0);
  FOR_EACH_BIT (axis, inner_axes(e->kernel)) {
    point.index[axis] = along->index[axis];
    point.shift[axis] = along->shift[axis];
  }
  return point;
}

static void emit_elements_of_rows(Emitter *e, Point *points, int count, void *context) {
  const Rows *rows = context;
  Point across[MAX_WAYS];
  if (rows->count > 1) {
    for (int i = 0; i < rows->count; i++)
      across[i] = element_of_row(e, &rows->rows[i], points);
    points = across;
    count = rows->count;
  }
  accumulate_interleaved(e, points, count, &rows->passes);
  if (is_last_pass(&rows->passes))
    finish_interleaved(e, points, count, LEVEL_ELEMENT);
}

static void emit_run(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Rows *rows = context;
  emit_loop_nest(e, start, rows->run);
  FOR_EACH (value, e->kernel->values)
    if (ends_in_this_pass(&rows->passes, value))
      end_run(e, value);
}

static void emit_pass(Emitter *e, Rows *rows, int copies) {
  Bits axes = inner_axes(e->kernel);
  int innermost = innermost_axis(e->kernel, axes, e->vector_axis);
  int64_t terms = divide_up(axis_size(e->kernel, innermost), innermost == e->vector_axis ? e->lanes : 1);
  bool has_runs = false;
  FOR_EACH (value, e->kernel->values)
    has_runs |= axes != bit(innermost) && ends_in_this_pass(&rows->passes, value) && sum_in_runs(e, value, terms);
  rows->run = (LoopNest){has_runs ? bit(innermost) : axes, e->vector_axis, copies, emit_elements_of_rows, rows};
  emit_loop_nest(e, rows->rows, has_runs ? (LoopNest){axes & ~bit(innermost), NONE, 1, emit_run, rows} : rows->run);
}

void reduce_rows(Emitter *e, Point *starts, int count) {
  const Kernel *kernel = e->kernel;
  Rows rows = {plan_passes(e->arena, kernel, LEVEL_ELEMENT), starts, count, {0}};
  Passes *passes = &rows.passes;
  int copies = count > 1 ? 1 : count_copies(e, inner_axes(kernel));
  for (passes->current = 0; passes->current < passes->count; passes->current++) {
    FOR_EACH (value, kernel->values) {
      if (ends_in_this_pass(passes, value) && count > 1)
        begin_reductions(e, value, count);
      else if (ends_in_this_pass(passes, value))
        begin_reduction(e, value, count_ways(copies), 1);
      else if (precedes_this_pass(passes, value))
        emit_interleaved(e, starts, count, value);
    }
    emit_pass(e, &rows, copies);
    FOR_EACH (value, kernel->values)
      for (int i = 0; i < count && ends_in_this_pass(passes, value); i++)
        starts[i].values[value->id] =
            count > 1 ? accumulated_in(e, &starts[i], value, i) : accumulated(e, &starts[i], value);
  }
}

static void emit_rows(Emitter *e, Point *starts, int count, void *context) {
  (void)context;
  reduce_rows(e, starts, count);
  finish_interleaved(e, starts, count, LEVEL_ROW);
}

static void emit_elements(Emitter *e, Point *points, int count, void *context) {
  (void)context;
  finish_interleaved(e, points, count, LEVEL_ELEMENT);
}

void emit_outer_loops(Emitter *e, const Point *start, LoopNest nest) {
  nest.lane_axis = e->vector_axis;
  int axis = config_of(e->kernel)->split_axis;
  bool is_innermost = axis == innermost_axis(e->kernel, nest.axes, nest.lane_axis);
  Thread outside = *thread_of(e);
  if (has_bit(nest.axes, axis))
    restrict_to_thread(e, is_innermost ? (int64_t)nest.copies * (axis == nest.lane_axis ? axis_lanes(e, axis) : 1) : 1);
  emit_loop_nest(e, start, nest);
  *thread_of(e) = outside;
}

void store_totals(Emitter *e, Point *point) {
  if (!config_of(e->kernel)->fixed_parts) {
    finish_level(e, point, LEVEL_TOTAL);
    return;
  }
  FOR_EACH (store, e->kernel->stores)
    if (store.level == LEVEL_TOTAL)
      emit_store(e, point, store.access, ir_resize(e->ir, thread_of(e)->part, e->ir->i32),
                 point->values[store.value->id]);
}

void finish_totals(Emitter *e, Point *point) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value))
      point->values[value->id] = accumulated(e, point, value);
  store_totals(e, point);
}

void emit_loop_kernel(Emitter *e) {
  Point start = origin(e);
  int copies = count_copies(e, e->kernel->inner ? inner_axes(e->kernel) : outer_axes(e->kernel));
  begin_totals(e, count_ways(copies), 1);
  emit_outer_loops(e, &start,
                   (LoopNest){.axes = outer_axes(e->kernel),
                              .copies = e->kernel->inner ? count_interleaved_rows(e) : copies,
                              .body = e->kernel->inner ? emit_rows : emit_elements});
  finish_totals(e, &start);
}

static void emit_scan_column(Emitter *e, Point *column, int count, void *context) {
  (void)count;
  (void)context;
  int axis = last_bit(e->kernel->inner);
  LLVMValueRef carried = ir_zeroed_local(e->ir, ir_vector(e->ir->f32, column->lanes));
  for (StripLoop strips = begin_strips(e, column, axis, 1); next_strip(&strips);) {
    Point point = moved(e, &strips.point, NONE, 0);
    emit_scan_step(e, &point, point.index[axis], carried);
  }
}

void emit_scan_kernel(Emitter *e) {
  Point start = origin(e);
  emit_outer_loops(e, &start, (LoopNest){.axes = outer_axes(e->kernel), .copies = 1, .body = emit_scan_column});
}

static void emit_scattered_element(Emitter *e, Point *point, int count, void *context) {
  (void)count;
  (void)context;
  emit_scatter_step(e, point);
}

void emit_scatter_kernel(Emitter *e) {
  Point start = origin(e);
  emit_outer_loops(e, &start, (LoopNest){.axes = outer_axes(e->kernel), .copies = 1, .body = emit_scattered_element});
}

static void emit_sorted_row(Emitter *e, Point *row, int count, void *context) {
  (void)count;
  (void)context;
  LLVMValueRef first = ir_index(e->ir, 0), records = thread_of(e)->workspace;
  emit_heap_selection(e, row, first, 1, records, size_now(e, kept_dim(e->kernel)));
  store_places(e, row, first, 1, records);
}

void emit_sort_kernel(Emitter *e) {
  Point start = origin(e);
  emit_outer_loops(e, &start, (LoopNest){.axes = outer_axes(e->kernel), .copies = 1, .body = emit_sorted_row});
}
