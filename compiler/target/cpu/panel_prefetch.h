// Software prefetch of what is packed next, while the current panel is multiplied.
#ifndef NNCC_TARGET_CPU_PANEL_PREFETCH_H
#define NNCC_TARGET_CPU_PANEL_PREFETCH_H

#include "target/cpu/loops.h"

enum { TERMS_PER_PORTION = 64 }; // of a tile's sum, between two portions of the prefetches

typedef struct {
  int side;
  LLVMValueRef start;   // of the next block in the operand; NULL if nothing is prefetched
  LLVMValueRef portion; // in cache lines
  LLVMValueRef issued;  // a local that counts them
} PanelPrefetch;

// In the loop over the blocks of that side's panel, which covers `whole`. Each block's tiles run along `tiled_axes`.
PanelPrefetch begin_panel_prefetch(Emitter *e, int side, const Point *start, Range whole, Bits tiled_axes);

void prefetch_panel_portion(Emitter *e, const PanelPrefetch *next);

#endif
