// Blocked transposition: copies a buffer from one layout to another, a square of vectors at a time.
#include "target/cpu/kernels.h"
#include "target/cpu/loops.h"
#include "target/cpu/transpose.h"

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
  emit_loop_nest(
      e, &start,
      (LoopNest){loop_axes(kernel) & ~bit(square.across_axis) & ~bit(square.down_axis), NONE, 1, emit_plane, &square});
}
