// The gradient of a tensor's slices. Those that do not overlap are joined in one concatenation, so that splitting a
// tensor into n parts costs one pass over it on the way back, and not n.
//
//   forward:   a = x[0:2];   b = x[4:6]
//   backward:  dx = concat(da, zeros, db)      and not pad(da) + pad(db)
#ifndef NNCC_AUTODIFF_SLICES_H
#define NNCC_AUTODIFF_SLICES_H

#include "graph/graph.h"

typedef struct {
  const Node *slice;
  Node *gradient;
} SliceGradient;

typedef LIST(SliceGradient) SliceGradients;

// The slices are all of one tensor, and there is at least one. Gives their sum in its shape, and empties the list.
Node *join_slice_gradients(Graph *graph, Arena *arena, SliceGradients *parts);

#endif
