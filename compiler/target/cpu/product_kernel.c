// The loops of a matrix product or convolution around its tiles. From the outside in:
//   blocks of the summed axes
//     the axes that pick another vector operand
//       blocks of the vector axis, for which that operand is packed
//         the other axes
//           blocks of the row axis, for which the other operand is packed
//             tiles
#include "target/cpu/forms.h"

typedef struct {
  Turn turn;
  Bits sharing_axes; // along which the same block of the vector operand serves
  Lookahead next_block;
} Nest;

static const Panel *panel_along(const Emitter *e, int axis) {
  for (int side = LEFT; side <= RIGHT; side++)
    if (tactic_of(e->kernel)->panels[side] && tactic_of(e->kernel)->panels[side]->axis == axis)
      return tactic_of(e->kernel)->panels[side];
  return NULL;
}

static void pack_along(Emitter *e, int axis, const Point *start) {
  for (int side = LEFT; side <= RIGHT; side++)
    if (tactic_of(e->kernel)->panels[side] && tactic_of(e->kernel)->panels[side]->axis == axis)
      pack_panel(e, side, start);
}

static void emit_rows(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Nest *nest = context;
  const Tile *tile = &tactic_of(e->kernel)->tile;
  int64_t width = tile_width(e->processor, e->kernel, tile);
  Block block = begin_block(e, tile->row_axis);
  pack_along(e, tile->row_axis, start);
  Lookahead ahead = nest->next_block.count
                        ? nest->next_block
                        : look_past_pixel(e, start, innermost_axis(e->kernel, nest->sharing_axes, NONE));
  Backlog backlog = tactic_of(e->kernel)->defers_epilogue ? begin_backlog(e) : (Backlog){0};
  int axes[2] = {tile->row_axis, e->kernel->plan.vector_axis}, first = tactic_of(e->kernel)->goes_down_columns;
  int64_t steps[2] = {tile->rows, width};
  const Panel *streamed = first && !ahead.count ? panel_along(e, e->vector_axis) : NULL;
  for (Walk outer = begin_walk(e, start, axes[first], steps[first]); next_span(&outer);) {
    if (streamed)
      ahead = look_past_column(e, &outer.point, streamed);
    for (Walk inner = begin_walk(e, &outer.point, axes[!first], steps[!first]); next_span(&inner);) {
      Results results = sum_tile(e, &inner.point, (int)(first ? inner : outer).length, (first ? outer : inner).length,
                                 &ahead, backlog.vectors ? &backlog : NULL);
      if (backlog.vectors)
        defer_results(e, &backlog, &results);
      else
        finish_results(e, &results, nest->turn);
    }
  }
  if (backlog.vectors)
    end_backlog(e, &backlog, start);
  end_block(e, &block);
}

static void emit_columns(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Nest *nest = context;
  Block block = begin_block(e, e->kernel->plan.vector_axis);
  pack_along(e, e->kernel->plan.vector_axis, start);
  sweep(e, start, (Sweep){nest->sharing_axes, NONE, 1, emit_rows, context});
  end_block(e, &block);
}

static Bits axes_of_vector_operands(const Kernel *kernel) {
  Bits axes = 0;
  for (int side = LEFT; side <= RIGHT; side++) {
    Bits own = operand_axes(kernel, kernel->anchor->operands[side]->access);
    axes |= has_bit(own, kernel->plan.vector_axis) ? own : 0;
  }
  return axes;
}

static void emit_blocks_of_sum(Emitter *e, Bits summed, Turn turn) {
  const Kernel *kernel = e->kernel;
  if (!summed) {
    Bits untiled = outer_axes(kernel) & ~bit(tactic_of(kernel)->tile.row_axis) & ~bit(kernel->plan.vector_axis);
    Nest nest = {turn, untiled & ~axes_of_vector_operands(kernel), look_past_block(e)};
    Point start = origin(e);
    sweep(e, &start, (Sweep){untiled & ~nest.sharing_axes, NONE, 1, emit_columns, &nest});
    return;
  }
  Ir *ir = e->ir;
  int axis = outermost_axis(e->kernel, summed, NONE);
  Block block = begin_block(e, axis);
  if (tactic_of(kernel)->block[axis]) {
    Range range = range_of(e, axis);
    turn.is_first = both(ir, turn.is_first, LLVMBuildICmp(ir->builder, LLVMIntEQ, range.begin, block.whole.begin, ""));
    turn.is_last = both(ir, turn.is_last, LLVMBuildICmp(ir->builder, LLVMIntEQ, range.end, block.whole.end, ""));
  }
  emit_blocks_of_sum(e, summed & ~bit(axis), turn);
  end_block(e, &block);
}

static void aim_at_slice(Emitter *e) {
  const Buffer *shares = e->kernel->writes.items[0]->buffer;
  LLVMValueRef offset = index_times(e->ir, thread_of(e)->part, shares->bytes / tactic_of(e->kernel)->slices);
  *pointer_to(e, shares) = LLVMBuildGEP2(e->ir->builder, e->ir->i8, *pointer_to(e, shares), &offset, 1, "");
}

void emit_product_kernel(Emitter *e) {
  const Kernel *kernel = e->kernel;
  const Tile *tile = &tactic_of(kernel)->tile;
  int split_axis = tactic_of(kernel)->split_axis;
  if (tactic_of(kernel)->slice_length)
    aim_at_slice(e);
  take_share(e, tactic_of(kernel)->slice_length          ? summed_step(e->processor, kernel, split_axis)
                : split_axis == tile->row_axis           ? tile->rows
                : split_axis == kernel->plan.vector_axis ? tile_width(e->processor, kernel, tile)
                                                         : 1);
  for (int side = LEFT; side <= RIGHT; side++)
    if (tactic_of(kernel)->panels[side])
      PUSH(e->arena, e->buffers, tactic_of(kernel)->panels[side]->access.buffer);
  begin_totals(e, (int)min_of(tile->columns, 2), 1);
  emit_blocks_of_sum(e, inner_axes(kernel), (Turn){0});
  Point start = origin(e);
  finish_totals(e, &start);
}
