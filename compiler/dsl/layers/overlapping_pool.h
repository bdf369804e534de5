// A max pool whose windows overlap, or hang over the edge.
#ifndef NNCC_DSL_LAYERS_OVERLAPPING_POOL_H
#define NNCC_DSL_LAYERS_OVERLAPPING_POOL_H

#include "dsl/layers/windows.h"

typedef struct {
  int first_dim, axis_count;
  Axis axes[MAX_AXES];
} Pool;

// Where each tap of each window reads, as an i32 vector. A tap outside the input repeats the nearest of its window's
// that is inside, which changes neither the maximum nor which element is the first to reach it.
Node *tap_places(const Node *x, Axis axis);

bool can_pool_in_place(const Node *x, const Pool *pool);
Node *overlapping_max_pool(Node *x, const Pool *pool);

#endif
