// What tiled products share. In each round a block copies a panel of each operand to shared memory, with zeros for the
// terms that do not exist, and multiplies them while the next are on their way.
#ifndef NNCC_TARGET_NVPTX_PANELS_H
#define NNCC_TARGET_NVPTX_PANELS_H

#include "target/nvptx/forms.h"

// A place in a panel.
typedef struct {
  LLVMValueRef along, term;
} Cell;

// One load of each thread's, in a product by multiply-adds.
typedef struct {
  Cell cell;
  LLVMValueRef is_needed; // a small panel leaves some threads without
  LLVMValueRef local;     // holds it meanwhile
} Fetch;

typedef struct {
  const Panel *panel;
  LLVMValueRef memory;
  LLVMValueRef start; // of the block's share of the span
  LLVMValueRef mine;  // where this thread's elements start in that share; for tensor cores, its warp's
  LIST(Fetch) fetches;
} SharedPanel;

// Finds the block's and the thread's share of the result.
Tile begin_tile(const Worker *w, SharedPanel operands[2]);

typedef struct {
  LLVMValueRef first, end;
} TermRange;

TermRange terms_of_block(const Worker *w, const Tile *tile);

// Sets the indices of an element of the span, and returns whether there is one.
LLVMValueRef place_in_span(Emitter *e, Point *point, const Panel *panel, LLVMValueRef number);

// From a thread's first element along the span.
LLVMValueRef element_offset(Ir *ir, const Panel *panel, LLVMValueRef element);

#endif
