// Software prefetch at the scale of one register tile.
#ifndef NNCC_TARGET_CPU_TILE_PREFETCH_H
#define NNCC_TARGET_CPU_TILE_PREFETCH_H

#include "target/cpu/lookahead.h"

// Prefetches what the epilogue will read and write for this tile, except what the lookahead covers.
void prefetch_for_epilogue(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead);

// If a tile's rows are adjacent in the broadcast operand, prefetches what the next tiles will read at this term.
void prefetch_across_rows(Emitter *e, const Point *term);

#endif
