// Blocked transposition: copies a buffer from one layout to another, a square of vectors at a time. A square takes as
// long for one row of a batch as for all of its own, so a few rows are copied an element at a time.
#include "target/cpu/kernels.h"
#include "target/cpu/loops.h"
#include "target/cpu/transpose.h"

enum { CYCLES_PER_LINE = 4 }; // of a square, where copying an element takes 1

static void emit_plane(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  Square *square = context;
  int across_axis = square->across_axis, down_axis = square->down_axis;
  for (StripLoop across = begin_strips(e, start, across_axis, axis_lanes(e, across_axis)); next_strip(&across);)
    for (StripLoop down = begin_strips(e, &across.point, down_axis, axis_lanes(e, down_axis)); next_strip(&down);) {
      square->across = (int)across.length;
      square->down = (int)down.length;
      square->corner = down.point;
      transpose_square(e, square);
    }
}

static int axis_of_rows(const Emitter *e, const Square *square) {
  return is_dynamic(e->kernel->axes[square->down_axis]) ? square->down_axis : square->across_axis;
}

static void copy_elements(Emitter *e, Point *points, int count, void *context) {
  const Square *square = context;
  for (int i = 0; i < count; i++)
    emit_store(e, &points[i], square->to, NULL, emit_load(e, &points[i], square->from, NULL));
}

// A thread's chunk is whole squares, so the copies must divide a square's side.
static void copy_plane(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Square *square = context;
  int row_axis = axis_of_rows(e, square),
      other = row_axis == square->down_axis ? square->across_axis : square->down_axis;
  LoopNest line = {bit(other), NONE, (int)min_of(axis_lanes(e, other), MAX_WAYS), copy_elements, context};
  for (StripLoop rows = begin_strips(e, start, row_axis, 1); next_strip(&rows);)
    emit_loop_nest(e, &rows.point, line);
}

void emit_transpose_kernel(Emitter *e) {
  const Kernel *kernel = e->kernel;
  Square square = {.from = kernel->reads.items[0],
                   .to = kernel->writes.items[0],
                   .across_axis = kernel->plan.operand_axis,
                   .down_axis = kernel->plan.vector_axis};
  int split_axis = config_of(kernel)->split_axis;
  restrict_to_thread(e, split_axis == square.across_axis || split_axis == square.down_axis ? axis_lanes(e, split_axis)
                                                                                           : 1);
  Point start = origin(e);
  Bits planes = loop_axes(kernel) & ~bit(square.across_axis) & ~bit(square.down_axis);
  int row_axis = axis_of_rows(e, &square), enough = axis_lanes(e, row_axis) / CYCLES_PER_LINE;
  LLVMValueRef has_enough = NULL;
  if (!config_of(kernel)->is_cold && least_size(kernel->axes[row_axis]) < enough) {
    LLVMValueRef has_few = index_below(e->ir, size_now(e, kernel->axes[row_axis]), enough);
    has_enough = LLVMBuildNot(e->ir->builder, has_few, "");
    Branch few = begin_if(e->ir, has_few);
    emit_loop_nest(e, &start, (LoopNest){planes, NONE, 1, copy_plane, &square});
    end_if(e->ir, few);
  }
  Branch more = begin_if(e->ir, has_enough);
  emit_loop_nest(e, &start, (LoopNest){planes, NONE, 1, emit_plane, &square});
  end_if(e->ir, more);
}
