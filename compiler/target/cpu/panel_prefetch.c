// Packing only copies, so it would wait for memory with nothing else to do.
//
//   before:  for each block b:  pack b, from memory;  for each tile:  sum
//   after:   for each block b:  pack b, from L2;      for each tile, every 64 terms:  prefetch a few lines of b + 1
#include "target/cpu/panel_prefetch.h"

#include "codegen/arithmetic.h"
#include "target/cpu/loop_order.h"
#include "target/cpu/loops.h"
#include "target/cpu/prefetch.h"

// A larger block, as a fraction of L2, would be evicted before it is packed.
static const double MAX_BLOCK_FRACTION = 0.5;

static const Access *operand(const Emitter *e, int side) { return e->kernel->anchor->operands[side]->access; }

static int contiguous_axis(const Panel *panel) {
  return panel->transposed_axis == NONE ? panel->axis : panel->transposed_axis;
}

// In cache lines along the contiguous axis, where the block may start inside one, and in elements along the others.
static int64_t extent_along(const Emitter *e, int side, int axis) {
  int64_t length = block_length(e->kernel, config_of(e->kernel), axis), line = core_of(e->processor)->line_bytes;
  int64_t bytes = length * type_bytes(operand(e, side)->buffer->type);
  return axis == contiguous_axis(config_of(e->kernel)->panels[side]) ? divide_up(bytes, line) + (bytes % line != 0)
                                                                     : length;
}

static Bits block_axes(const Emitter *e, int side) {
  return inner_axes(e->kernel) | bit(config_of(e->kernel)->panels[side]->axis);
}

static int64_t count_lines(const Emitter *e, int side) {
  int64_t lines = 1;
  FOR_EACH_BIT (axis, block_axes(e, side))
    lines *= extent_along(e, side, axis);
  return lines;
}

static LLVMValueRef count_portions(Emitter *e, Bits tiled_axes) {
  const Kernel *kernel = e->kernel;
  const Tile *tile = &config_of(kernel)->tile;
  int innermost = innermost_axis(kernel, inner_axes(kernel), NONE);
  LLVMValueRef portions = ir_index(e->ir, 1);
  FOR_EACH_BIT (axis, tiled_axes | inner_axes(kernel)) {
    int64_t step = axis == tile->row_axis   ? tile->rows
                   : axis == e->vector_axis ? tile_width(e->processor, kernel, tile)
                   : axis == innermost      ? TERMS_PER_PORTION
                                            : 1;
    portions = multiply(e->ir, portions, count_strips(e, axis, step));
  }
  return index_max(e->ir, portions, ir_index(e->ir, 1));
}

// After the last block along the panel's axis comes the first one, in the next block of the sum.
static Point next_block(Emitter *e, const Panel *panel, const Point *start, Range whole) {
  Ir *ir = e->ir;
  Point next = *start;
  LLVMValueRef end = range_of(e, panel->axis).end,
               wraps = LLVMBuildNot(ir->builder, index_less(ir, end, whole.end), "");
  next.index[panel->axis] = choose(ir, wraps, whole.begin, end);
  int order[MAX_AXES], blocked = NONE;
  for (int i = 0, count = order_summed_axes(e->kernel, order); i < count; i++) {
    next.index[order[i]] = range_of(e, order[i]).begin;
    blocked = config_of(e->kernel)->block[order[i]] ? order[i] : blocked;
  }
  if (blocked != NONE)
    next.index[blocked] = choose(ir, wraps, range_of(e, blocked).end, next.index[blocked]);
  return next;
}

PanelPrefetch begin_panel_prefetch(Emitter *e, int side, const Point *start, Range whole, Bits tiled_axes) {
  Ir *ir = e->ir;
  const KernelConfig *config = config_of(e->kernel);
  const Microarchitecture *core = core_of(e->processor);
  const Panel *panel = config->panels[side];
  int64_t lines = count_lines(e, side);
  if (e->kernel->derived_count || !inner_axes(e->kernel) || !(config->block[panel->axis] || config->partial) ||
      !is_likely_uncached(e, operand(e, side)) ||
      (double)(lines * core->line_bytes) > MAX_BLOCK_FRACTION * core->l2_bytes)
    return (PanelPrefetch){0};
  Point next = next_block(e, panel, start, whole);
  LLVMValueRef portions = count_portions(e, tiled_axes);
  LLVMValueRef portion = binary(ir, LLVMUDiv, index_plus(ir, portions, lines - 1), portions);
  return (PanelPrefetch){side, address_of(e, &next, operand(e, side)),
                         index_min(ir, portion, ir_index(ir, core->prefetches_in_flight)),
                         ir_zeroed_local(ir, ir->index)};
}

void prefetch_panel_portion(Emitter *e, const PanelPrefetch *next) {
  Ir *ir = e->ir;
  const Access *access = operand(e, next->side);
  int contiguous = contiguous_axis(config_of(e->kernel)->panels[next->side]);
  LLVMValueRef first = ir_read_local(ir, next->issued), end = index_add(ir, first, next->portion);
  LLVMBuildStore(ir->builder, end, next->issued);
  Loop lines = begin_loop(ir, first, index_min(ir, end, ir_index(ir, count_lines(e, next->side))), 1);
  LLVMValueRef rest = lines.index, offset = ir_index(ir, 0);
  for (Bits axes = block_axes(e, next->side); axes;) {
    int axis = innermost_axis(e->kernel, axes, contiguous);
    int64_t extent = extent_along(e, next->side, axis);
    int64_t pitch = axis == contiguous ? core_of(e->processor)->line_bytes
                                       : access->stride[axis] * type_bytes(access->buffer->type);
    axes &= ~bit(axis);
    offset = index_add(ir, offset, index_times(ir, axes ? index_modulo(ir, rest, extent) : rest, pitch));
    rest = index_over(ir, rest, extent);
  }
  prefetch(ir, LLVMBuildGEP2(ir->builder, ir->i8, next->start, &offset, 1, ""), 0, INTO_L1);
  end_loop(ir, &lines);
}
