// The parts of a tiled product on tensor cores.
#ifndef NNCC_TARGET_NVPTX_TENSOR_PRODUCT_H
#define NNCC_TARGET_NVPTX_TENSOR_PRODUCT_H

#include "target/nvptx/panels.h"

// tensor_copies.c: from the operands to the panels

// The address of the cell `mine` + `further`, which have no bit in common, in the stage that starts at `stage`.
LLVMValueRef staged_cell(const Worker *w, const Panel *panel, LLVMValueRef stage, Cell mine, Cell further);

// One piece of a panel that a thread copies in every round. All of this is the same in each.
typedef struct {
  const Panel *panel;
  Cell mine, further;
  LLVMValueRef is_needed; // a small panel leaves some threads without
  Point point;
  LLVMValueRef exists;
  LLVMValueRef from, bytes; // before the round's terms move it; a valid address even if there are no bytes
  LLVMValueRef local;       // holds the piece on its way, unless cp.async copies it
} Copy;

typedef LIST(Copy) CopyList;

// Empties the range if the block's tile lies past the rows of the call.
CopyList plan_copies(const Worker *w, const SharedPanel operands[2], const Tile *tile, TermRange *terms);

// The stage is ready for this thread once it has ended the copies, and has waited for those of cp.async.
void begin_copies(const Worker *w, CopyList copies, LLVMValueRef first_term, LLVMValueRef stage);
void end_copies(const Worker *w, CopyList copies, LLVMValueRef stage);

// tensor_epilogue.c

void finish_tensor_tile(const Worker *w, const SharedPanel operands[2], const Tile *tile);

#endif
