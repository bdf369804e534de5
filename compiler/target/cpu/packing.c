// Packing: copies a cache block of an operand into the order in which the microkernel reads it, and converts it to f32.
//
//   before:  b[k, n], where a tile's terms are a whole row of b apart
//   after:   panel[n / width, k, n % width], where they are contiguous
#include "target/cpu/packing.h"

#include "target/cpu/loops.h"
#include "target/cpu/transpose.h"

LLVMValueRef packed_tile(Emitter *e, const Panel *panel, const Point *corner) {
  Ir *ir = e->ir;
  LLVMValueRef along = LLVMBuildSub(ir->builder, index_at(e, corner, panel->axis), range_of(e, panel->axis).begin, "");
  LLVMValueRef start = index_times(ir, along, panel->terms);
  return LLVMBuildGEP2(ir->builder, ir->f32, ir_offset_bytes(ir, thread_of(e)->workspace, panel->offset), &start, 1,
                       "");
}

void select_packed_tile(Emitter *e, const Panel *panel, const Point *corner) {
  Ir *ir = e->ir;
  // An access adds each index times its stride, so subtract the offset of the tile's first element here.
  LLVMValueRef skipped = index_at(e, corner, panel->axis);
  FOR_EACH_BIT (axis, inner_axes(e->kernel))
    skipped = index_add(ir, skipped, index_times(ir, range_of(e, axis).begin, panel->access.stride[axis]));
  LLVMValueRef back = LLVMBuildNeg(ir->builder, skipped, "");
  *pointer_to(e, panel->access.buffer) =
      LLVMBuildGEP2(ir->builder, ir->f32, packed_tile(e, panel, corner), &back, 1, "");
}

typedef struct {
  const Panel *panel;
  const Access *source;
} Packing;

// Reads one term of the source in order, and writes each piece of it to its tile.
static void copy_term(Emitter *e, Point *term, int count, void *context) {
  (void)count;
  const Packing *packing = context;
  const Panel *panel = packing->panel;
  int lanes = lanes_for(e->processor, panel->width);
  for (StripLoop tile = begin_strips(e, term, panel->axis, panel->width); next_strip(&tile);) {
    select_packed_tile(e, panel, &tile.point);
    for (int64_t at = 0; at < tile.length; at += lanes) {
      Point point = vector_at(e, &tile.point, panel->axis, at, tile.length - at);
      point.lanes = lanes;
      point.count = (int)min_of(point.count, lanes);
      emit_store(e, &point, &panel->access, NULL, emit_load(e, &point, packing->source, NULL));
    }
  }
}

// For a source that is contiguous along the sum.
static void transpose_terms(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Packing *packing = context;
  const Panel *panel = packing->panel;
  int summed = panel->transposed_axis, lanes = axis_lanes(e, panel->axis);
  for (StripLoop tile = begin_strips(e, start, panel->axis, panel->width); next_strip(&tile);) {
    select_packed_tile(e, panel, &tile.point);
    for (int64_t at = 0; at < tile.length; at += lanes) {
      Point corner = moved(e, &tile.point, panel->axis, at);
      for (StripLoop terms = begin_strips(e, &corner, summed, axis_lanes(e, summed)); next_strip(&terms);)
        transpose_square(e, &(Square){.from = packing->source,
                                      .to = &panel->access,
                                      .across_axis = summed,
                                      .down_axis = panel->axis,
                                      .across = (int)terms.length,
                                      .down = (int)min_of(tile.length - at, lanes),
                                      .corner = terms.point});
    }
  }
}

void pack_panel(Emitter *e, int side, const Point *start) {
  const Kernel *kernel = e->kernel;
  Packing packing = {config_of(kernel)->panels[side], kernel->anchor->operands[side]->access};
  if (packing.panel->transposed_axis != NONE)
    emit_loop_nest(
        e, start,
        (LoopNest){inner_axes(kernel) & ~bit(packing.panel->transposed_axis), NONE, 1, transpose_terms, &packing});
  else
    emit_loop_nest(e, start, (LoopNest){inner_axes(kernel), NONE, 1, copy_term, &packing});
}
