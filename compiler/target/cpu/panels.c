// Packs a block of a product's operand into its panel, as f32, and finds each tile's part of it.
#include "target/cpu/forms.h"

LLVMValueRef packed_tile(Emitter *e, const Panel *panel, const Point *corner) {
  Ir *ir = e->ir;
  LLVMValueRef along = LLVMBuildSub(ir->builder, index_at(e, corner, panel->axis), range_of(e, panel->axis).begin, "");
  LLVMValueRef start = index_times(ir, along, panel->terms);
  return LLVMBuildGEP2(ir->builder, ir->f32, ir_offset_bytes(ir, thread_of(e)->workspace, panel->offset), &start, 1,
                       "");
}

void aim_at_tile(Emitter *e, const Panel *panel, const Point *corner) {
  Ir *ir = e->ir;
  // An access adds each index times its stride, so those of the tile's first element are taken off here.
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

// The source is read in order, and each piece goes to its tile.
static void copy_term(Emitter *e, Point *term, int count, void *context) {
  (void)count;
  const Packing *packing = context;
  const Panel *panel = packing->panel;
  int lanes = lanes_for(e->processor, panel->width);
  for (Walk tile = begin_walk(e, term, panel->axis, panel->width); next_span(&tile);) {
    aim_at_tile(e, panel, &tile.point);
    for (int64_t at = 0; at < tile.length; at += lanes) {
      Point point = vector_at(e, &tile.point, panel->axis, at, tile.length - at);
      point.lanes = lanes;
      point.count = (int)min_of(point.count, lanes);
      emit_store(e, &point, &panel->access, NULL, emit_load(e, &point, packing->source, NULL));
    }
  }
}

static void turn_terms(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Packing *packing = context;
  const Panel *panel = packing->panel;
  int summed = panel->turned, lanes = axis_lanes(e, panel->axis);
  for (Walk tile = begin_walk(e, start, panel->axis, panel->width); next_span(&tile);) {
    aim_at_tile(e, panel, &tile.point);
    for (int64_t at = 0; at < tile.length; at += lanes) {
      Point corner = moved(e, &tile.point, panel->axis, at);
      for (Walk terms = begin_walk(e, &corner, summed, axis_lanes(e, summed)); next_span(&terms);)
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
  Packing packing = {tactic_of(kernel)->panels[side], kernel->anchor->operands[side]->access};
  if (packing.panel->turned != NONE)
    sweep(e, start, (Sweep){inner_axes(kernel) & ~bit(packing.panel->turned), NONE, 1, turn_terms, &packing});
  else
    sweep(e, start, (Sweep){inner_axes(kernel), NONE, 1, copy_term, &packing});
}
