// -data-parallel: a function describes a batch of all the ranks' rows, and each rank runs it on its share. As in GSPMD,
// a value is sharded along its rows, or replicated, or a partial result that an all-reduce has yet to combine.
#ifndef NNCC_TRANSFORM_DATA_PARALLEL_H
#define NNCC_TRANSFORM_DATA_PARALLEL_H

#include "graph/graph.h"

// The elements of the program's `shard`, as in nncc_abi_shard. All are 0 for a rank that is alone.
enum { SHARD_FIRST_ROW, SHARD_OTHER_ROWS, SHARD_OTHER_ROOM, SHARD_IS_IDLE, SHARD_FIELDS };

// sharding.c

// The dimension that follows the rows, or NONE.
int row_dim_of(const Shape *shape);

typedef struct {
  // By node id. A dimension of rows is really [blocks][rows][inner]. This is `inner`, or size 0 for a value without
  // rows.
  Dim *inner;
  const Node *mixer; // the first at which rows meet other than in a reduction, or NULL
} Sharding;

Sharding find_sharding(const Graph *graph);

// A gather or a scatter along the rows. Unless it is the mixer, it moves whole blocks, as nn_cat and nn_narrow do.
bool picks_rows(const Node *node);

// partition.c

// Returns a recorded program as one rank runs it. A function whose rows mix is an error if it assigns a variable or
// reduces its rows, and otherwise stays as it is.
const Program *partition(const Program *recorded);

// buckets.c

// Packs a simplified program's all-reduces into buckets, each of which starts early and is awaited late.
void form_buckets(Program *program);

#endif
