// Maps, row kernels, scans and scatters.
// A row kernel's lanes hold either elements of one row, or one element of many rows.
#include "target/cpu/forms.h"

enum {
  MAX_UNROLLED_TURNS = 16,
  MAX_UNROLLED_CYCLES = 600,
  SHORT_BODY_CYCLES = 12,
  MAX_ABREAST_CYCLES = 100,
  LONG_LOOP_VECTORS = 256, // fewer would not repay the time that LLVM takes over the copies
};

// A short row is unrolled whole, so that LLVM can share work between its passes.
static int count_copies(const Emitter *e, Bits axes) {
  const Kernel *kernel = e->kernel;
  int axis = innermost_axis(kernel, axes, kernel->plan.vector_axis);
  int64_t turns = divide_up(axis_size(kernel, axis), axis == kernel->plan.vector_axis ? axis_lanes(e, axis) : 1);
  double cycles = level_cycles(e->processor, kernel, kernel->plan, LEVEL_ELEMENT);
  if (has_bit(kernel->inner, axis) && !is_batch(kernel->axes[axis]) && turns <= MAX_UNROLLED_TURNS &&
      (double)turns * cycles <= MAX_UNROLLED_CYCLES)
    return (int)turns;
  bool is_long = count_points(kernel, loop_axes(kernel)) >= (int64_t)LONG_LOOP_VECTORS * e->lanes;
  return cycles <= (is_long || tactic_of(e->kernel)->is_treated_as_large ? MAX_ABREAST_CYCLES : SHORT_BODY_CYCLES) &&
                 turns >= 2
             ? (turns >= MAX_WAYS ? MAX_WAYS : 2)
             : 1;
}

static int count_ways(int copies) { return copies >= MAX_WAYS ? MAX_WAYS : 1; }

// Rows that run together, each with a way of the accumulators. A single row has all the ways.
typedef struct {
  Passes passes;
  Point *rows;
  int count;
} Rows;

// Long rows with their lanes across them are taken several vectors at a time, so that memory is read in order.
static int count_rows_abreast(const Emitter *e) {
  const Kernel *kernel = e->kernel;
  bool are_long =
      count_points(kernel, inner_axes(kernel)) > (tactic_of(e->kernel)->is_treated_as_large ? 2 : MAX_UNROLLED_TURNS);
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
  FOR_EACH (value, e->kernel->values)
    if (ends_in_this_pass(&rows->passes, value)) {
      emit_abreast(e, points, count, value->operands[0]);
      for (int i = 0; i < count; i++)
        accumulate(e, &points[i], value);
    }
  if (rows->passes.current == rows->passes.count - 1)
    finish_abreast(e, points, count, LEVEL_ELEMENT);
}

static void emit_rows(Emitter *e, Point *starts, int count, void *context) {
  const Kernel *kernel = e->kernel;
  Rows rows = {*(const Passes *)context, starts, count};
  Passes *passes = &rows.passes;
  int copies = count > 1 ? 1 : count_copies(e, inner_axes(kernel));
  for (passes->current = 0; passes->current < passes->count; passes->current++) {
    FOR_EACH (value, kernel->values) {
      if (ends_in_this_pass(passes, value) && count > 1)
        begin_reductions(e, value, count);
      else if (ends_in_this_pass(passes, value))
        begin_reduction(e, value, count_ways(copies), 1);
      else if (value->level == LEVEL_ROW && passes->ready[value->id] <= passes->current)
        emit_abreast(e, starts, count, value);
    }
    sweep(e, starts, (Sweep){inner_axes(kernel), kernel->plan.vector_axis, copies, emit_elements_of_rows, &rows});
    FOR_EACH (value, kernel->values)
      for (int i = 0; i < count && ends_in_this_pass(passes, value); i++)
        starts[i].values[value->id] = count > 1 ? accumulated_in(e, value, i) : accumulated(e, value);
  }
  finish_abreast(e, starts, count, LEVEL_ROW);
}

static void emit_elements(Emitter *e, Point *points, int count, void *context) {
  (void)context;
  finish_abreast(e, points, count, LEVEL_ELEMENT);
}

static void sweep_outer_axes(Emitter *e, const Point *start, Sweep over) {
  over.axes = outer_axes(e->kernel);
  over.lane_axis = e->kernel->plan.vector_axis;
  int axis = tactic_of(e->kernel)->split_axis;
  bool is_innermost = axis == innermost_axis(e->kernel, over.axes, over.lane_axis);
  take_share(e, is_innermost ? (int64_t)over.copies * (axis == over.lane_axis ? axis_lanes(e, axis) : 1) : 1);
  sweep(e, start, over);
}

void finish_totals(Emitter *e, Point *point) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value))
      point->values[value->id] = accumulated(e, value);
  if (!tactic_of(e->kernel)->slices) {
    finish_level(e, point, LEVEL_TOTAL);
    return;
  }
  FOR_EACH (store, e->kernel->stores)
    if (store.level == LEVEL_TOTAL)
      emit_store(e, point, store.access, ir_resize(e->ir, thread_of(e)->part, e->ir->i32),
                 point->values[store.value->id]);
}

void emit_loop_kernel(Emitter *e) {
  Point start = origin(e);
  Passes passes = plan_passes(e);
  int copies = count_copies(e, e->kernel->inner ? inner_axes(e->kernel) : outer_axes(e->kernel));
  begin_totals(e, count_ways(copies), 1);
  if (e->kernel->inner)
    sweep_outer_axes(e, &start, (Sweep){.copies = count_rows_abreast(e), .body = emit_rows, .context = &passes});
  else
    sweep_outer_axes(e, &start, (Sweep){.copies = copies, .body = emit_elements});
  finish_totals(e, &start);
}

static void emit_scan_column(Emitter *e, Point *column, int count, void *context) {
  (void)count;
  (void)context;
  int axis = last_bit(e->kernel->inner);
  LLVMValueRef carried = ir_zeroed_local(e->ir, ir_vector(e->ir->f32, column->lanes));
  for (Walk walk = begin_walk(e, column, axis, 1); next_span(&walk);) {
    Point point = moved(e, &walk.point, NONE, 0);
    emit_scan_step(e, &point, point.index[axis], carried);
  }
}

void emit_scan_kernel(Emitter *e) {
  Point start = origin(e);
  sweep_outer_axes(e, &start, (Sweep){.copies = 1, .body = emit_scan_column});
}

static void emit_scattered_element(Emitter *e, Point *point, int count, void *context) {
  (void)count;
  (void)context;
  emit_scatter_step(e, point);
}

void emit_scatter_kernel(Emitter *e) {
  Point start = origin(e);
  sweep_outer_axes(e, &start, (Sweep){.copies = 1, .body = emit_scattered_element});
}
