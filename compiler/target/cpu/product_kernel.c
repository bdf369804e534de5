// The loop nest of a matrix product or convolution, around its microkernel. From the outside in, with BLIS's names:
//
//   cache blocks of the summed axes (KC)
//     the axes that select another vector operand, such as a batch of matrices
//       cache blocks of the vector axis (NC): pack the vector operand
//         the other untiled axes, which reuse that panel
//           cache blocks of the row axis (MC): pack the row operand
//             register tiles (MR by NR): microkernel, then epilogue
#include "codegen/arithmetic.h"
#include "target/cpu/kernels.h"
#include "target/cpu/loop_order.h"
#include "target/cpu/loops.h"
#include "target/cpu/microkernel.h"
#include "target/cpu/packing.h"

enum { MAX_TOTAL_WAYS = 2 }; // accumulators for each total, such as a loss, in the epilogue

typedef struct {
  BlockPosition position;
  Bits reuse_axes; // along which one block of the vector operand is reused
  int last_axis;   // of the innermost loop around the tiles
  Lookahead next_block;
  PanelPrefetch next_columns;
} OuterLoops;

static Bits tile_axes(const Kernel *kernel) {
  return bit(config_of(kernel)->tile.row_axis) | bit(kernel->plan.vector_axis);
}

static const Panel *panel_along(const Emitter *e, int axis) {
  for (int side = LEFT; side <= RIGHT; side++)
    if (config_of(e->kernel)->panels[side] && config_of(e->kernel)->panels[side]->axis == axis)
      return config_of(e->kernel)->panels[side];
  return NULL;
}

// Packs the current block of the operand that is cut along the axis, if there is one.
static PanelPrefetch pack_along(Emitter *e, int axis, const Point *start, const Block *block, Bits tiled_axes) {
  PanelPrefetch next = {0};
  for (int side = LEFT; side <= RIGHT; side++)
    if (config_of(e->kernel)->panels[side] && config_of(e->kernel)->panels[side]->axis == axis) {
      pack_panel(e, side, start);
      next = begin_panel_prefetch(e, side, start, block->whole, tiled_axes | tile_axes(e->kernel));
    }
  return next;
}

static StripLoop begin_tiles(Emitter *e, const Point *start, bool goes_down) {
  const Tile *tile = &config_of(e->kernel)->tile;
  int axis = goes_down ? tile->row_axis : e->kernel->plan.vector_axis, count = goes_down ? tile->rows : tile->columns;
  StripLoop strips = begin_strips(e, start, axis, goes_down ? tile->rows : tile_width(e->processor, e->kernel, tile));
  strips.tail_step = strips.tail_reach = strips.step / count * count_in_tail_tile(e->kernel, axis, count);
  return strips;
}

static void emit_row_blocks(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const OuterLoops *loops = context;
  const Tile *tile = &config_of(e->kernel)->tile;
  Block block = begin_block(e, tile->row_axis);
  PanelPrefetch next_rows = pack_along(e, tile->row_axis, start, &block, 0);
  Lookahead ahead = loops->next_block.count ? loops->next_block : look_ahead_to_next_pixel(e, start, loops->last_axis);
  SpilledTile pending = config_of(e->kernel)->pipelines_epilogue ? begin_pipelined_epilogue(e) : (SpilledTile){0};
  bool first = config_of(e->kernel)->goes_down_columns; // the outer loop is then the one across
  const Panel *streamed = first && !ahead.count ? panel_along(e, e->vector_axis) : NULL;
  for (StripLoop outer = begin_tiles(e, start, !first); next_strip(&outer);) {
    if (streamed)
      ahead = look_ahead_to_next_column(e, &outer.point, streamed);
    else if (!first && !e->kernel->derived_count)
      ahead = look_ahead_to_next_rows(e, &outer.point);
    ahead.panel = next_rows.start ? next_rows : loops->next_columns;
    for (StripLoop inner = begin_tiles(e, &outer.point, first); next_strip(&inner);) {
      TileSums results = sum_tile(e, &inner.point, (int)(first ? inner : outer).length, (first ? outer : inner).length,
                                  &ahead, pending.vectors ? &pending : NULL);
      if (pending.vectors)
        defer_results(e, &pending, &results);
      else
        finish_results(e, &results, loops->position);
    }
  }
  if (pending.vectors)
    end_pipelined_epilogue(e, &pending, start);
  end_block(e, &block);
}

static void emit_column_blocks(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  OuterLoops *loops = context;
  Block block = begin_block(e, e->kernel->plan.vector_axis);
  loops->next_columns = pack_along(e, e->kernel->plan.vector_axis, start, &block, loops->reuse_axes);
  emit_loop_nest(e, start, (LoopNest){loops->reuse_axes, NONE, 1, emit_row_blocks, context});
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

static void emit_blocks_of_sum(Emitter *e, Bits summed, BlockPosition position) {
  const Kernel *kernel = e->kernel;
  if (!summed) {
    Bits untiled = outer_axes(kernel) & ~tile_axes(kernel);
    Bits reuse_axes = untiled & ~axes_of_vector_operands(kernel);
    OuterLoops loops = {position,
                        reuse_axes,
                        innermost_axis(kernel, reuse_axes ? reuse_axes : untiled, NONE),
                        look_ahead_to_next_block(e),
                        {0}};
    Point start = origin(e);
    emit_loop_nest(e, &start, (LoopNest){untiled & ~loops.reuse_axes, NONE, 1, emit_column_blocks, &loops});
    return;
  }
  Ir *ir = e->ir;
  int axis = outermost_axis(e->kernel, summed, NONE);
  Block block = begin_block(e, axis);
  if (config_of(kernel)->block[axis]) {
    Range range = range_of(e, axis);
    position.is_first =
        both(ir, position.is_first, LLVMBuildICmp(ir->builder, LLVMIntEQ, range.begin, block.whole.begin, ""));
    position.is_last =
        both(ir, position.is_last, LLVMBuildICmp(ir->builder, LLVMIntEQ, range.end, block.whole.end, ""));
  }
  emit_blocks_of_sum(e, summed & ~bit(axis), position);
  end_block(e, &block);
}

void select_partial_sums(Emitter *e) {
  if (!config_of(e->kernel)->split_k_length)
    return;
  const Buffer *partial_sums = e->kernel->writes.items[0]->buffer;
  LLVMValueRef offset = index_times(e->ir, thread_of(e)->part, partial_sums->bytes / config_of(e->kernel)->fixed_parts);
  *pointer_to(e, partial_sums) = LLVMBuildGEP2(e->ir->builder, e->ir->i8, *pointer_to(e, partial_sums), &offset, 1, "");
}

static void emit_product(Emitter *e, const Kernel *kernel) {
  e->kernel = kernel;
  e->vector_axis = kernel->plan.vector_axis;
  e->lanes = axis_lanes(e, e->vector_axis);
  const Tile *tile = &config_of(kernel)->tile;
  int split_axis = config_of(kernel)->split_axis;
  select_partial_sums(e);
  restrict_to_thread(e, config_of(kernel)->split_k_length        ? summed_step(e->processor, kernel, split_axis)
                        : split_axis == tile->row_axis           ? tile->rows
                        : split_axis == kernel->plan.vector_axis ? tile_width(e->processor, kernel, tile)
                                                                 : 1);
  int buffer_count = e->buffers.count;
  for (int side = LEFT; side <= RIGHT; side++)
    if (config_of(kernel)->panels[side])
      PUSH(e->arena, e->buffers, config_of(kernel)->panels[side]->access.buffer);
  begin_totals(e, (int)min_of(tile->columns, MAX_TOTAL_WAYS), 1);
  emit_blocks_of_sum(e, inner_axes(kernel), (BlockPosition){0});
  Point start = origin(e);
  finish_totals(e, &start);
  e->buffers.count = buffer_count;
}

void emit_product_kernel(Emitter *e) {
  const Kernel *kernel = e->kernel, *one_row = config_of(kernel)->one_row;
  LLVMValueRef has_more_rows = NULL;
  if (one_row) {
    int few = config_of(kernel)->few_rows;
    Kernel on_same_buffers = *one_row;
    LLVMValueRef rows = ir_index(e->ir, 1);
    FOR_EACH_BIT (axis, loop_axes(kernel) & ~loop_axes(one_row)) {
      rows = multiply(e->ir, rows, size_now(e, kernel->axes[axis]));
      on_same_buffers.axes[axis] = few > 1 ? kernel->axes[axis] : one_row->axes[axis];
    }
    LLVMValueRef has_few_rows = index_below(e->ir, rows, few + 1);
    has_more_rows = LLVMBuildNot(e->ir->builder, has_few_rows, "");
    Thread unrestricted = *thread_of(e);
    Branch one = begin_if(e->ir, has_few_rows);
    on_same_buffers.reads = kernel->reads;
    on_same_buffers.writes = kernel->writes;
    on_same_buffers.rebinding = kernel->rebinding;
    emit_product(e, &on_same_buffers);
    end_if(e->ir, one);
    *thread_of(e) = unrestricted;
  }
  Branch more = begin_if(e->ir, has_more_rows);
  emit_product(e, kernel);
  end_if(e->ir, more);
}
