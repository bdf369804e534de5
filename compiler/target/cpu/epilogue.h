// What happens to a tile's sums after the microkernel.
#ifndef NNCC_TARGET_CPU_EPILOGUE_H
#define NNCC_TARGET_CPU_EPILOGUE_H

#include "target/cpu/config.h"

// The sums of one tile, in registers.
typedef struct {
  Point corner;
  int rows, columns;
  int64_t length; // along the vector axis
  LLVMValueRef vectors[MAX_TILE_ROWS][MAX_TILE_COLUMNS];
} TileSums;

// Whether this is the first, and the last, cache block of the sum. Both are NULL if there is only one.
typedef struct {
  LLVMValueRef is_first, is_last;
} BlockPosition;

// Adds the sums to those of earlier blocks. In the last block it runs the epilogue, and otherwise it stores them.
void finish_results(Emitter *e, TileSums *results, BlockPosition position);

// A tile's sums on the stack. The values are locals. Only a pipelined epilogue has the last three.
typedef struct {
  int columns;
  int64_t length;
  LLVMValueRef vectors, rows, first_row, first_column;
} SpilledTile;

// A pipelined epilogue. One tile is pending at a time, and at first it has no rows.
SpilledTile begin_pipelined_epilogue(Emitter *e);
void finish_pending_row(Emitter *e, const SpilledTile *pending, const Point *start, LLVMValueRef row);
void defer_results(Emitter *e, const SpilledTile *pending, TileSums *results); // makes this tile the pending one
void end_pipelined_epilogue(Emitter *e, const SpilledTile *pending, const Point *start); // finishes the last tile

#endif
