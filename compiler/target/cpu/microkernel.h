// The innermost loops of a product, which sum one register tile.
#ifndef NNCC_TARGET_CPU_MICROKERNEL_H
#define NNCC_TARGET_CPU_MICROKERNEL_H

#include "target/cpu/epilogue.h"
#include "target/cpu/lookahead.h"

// Sums a tile of `rows` by `length` results over the current cache block. Meanwhile it runs the epilogue of the pending
// tile, unless that is NULL.
TileSums sum_tile(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead,
                  const SpilledTile *pending);

#endif
