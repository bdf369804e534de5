// Joining batches lays them end to end, so the batch dimension is a series of blocks, each with a part of every row. To
// take whole blocks back out mixes no rows, whatever was computed in between.
//
//   both = f(cat(real, fake))        has cuts at 0, rows and 2 * rows
//   narrow(both, rows, rows)         is f(fake)
#ifndef NNCC_DSL_TRAINING_ROW_BLOCKS_H
#define NNCC_DSL_TRAINING_ROW_BLOCKS_H

#include "dsl/call.h"

// Where blocks end, as multiples of the row count, in rising order. Empty for a tensor that was never joined.
typedef LIST(int64_t) Cuts;

// Appends the blocks of a piece.
void join_blocks(Arena *arena, Cuts *joined, const Node *piece, Cuts cuts);

// Whether the gather takes whole blocks of its table, in order; if so, sets their cuts.
bool takes_blocks(Arena *arena, const Node *gather, Cuts table, Cuts *taken);

// Gives x the cuts of an operand. False if they fall elsewhere than those it has, or within its elements.
bool inherit_blocks(Arena *arena, const Node *x, Cuts *own, const Node *operand, Cuts cuts);

#endif
