// Packs a product's operands into panels, and finds each tile's part of a panel.
#ifndef NNCC_TARGET_CPU_PACKING_H
#define NNCC_TARGET_CPU_PACKING_H

#include "target/cpu/config.h"

// Fills the panel of that side with the current block.
void pack_panel(Emitter *e, int side, const Point *start);

// The address in the panel of the tile that starts at `corner`.
LLVMValueRef packed_tile(Emitter *e, const Panel *panel, const Point *corner);

// From here on, loads and stores through the panel's access go to that tile.
void select_packed_tile(Emitter *e, const Panel *panel, const Point *corner);

#endif
