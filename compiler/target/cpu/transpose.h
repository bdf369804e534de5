// Transposes a square of elements through registers.
#ifndef NNCC_TARGET_CPU_TRANSPOSE_H
#define NNCC_TARGET_CPU_TRANSPOSE_H

#include "codegen/emitter.h"

// Up to a vector's width each way: `across` elements are contiguous in the source, and `down` in the destination.
typedef struct {
  const Access *from, *to;
  int across_axis, down_axis, across, down;
  Point corner;
  LLVMValueRef lines[MAX_LANES]; // the destination's vectors
} Square;

void transpose_square(Emitter *e, Square *square);

#endif
