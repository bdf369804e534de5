// Means and variances that keep their digits when the spread is far below the offset, or its square outside f32's
// range.
#ifndef NNCC_DSL_OPS_MOMENTS_H
#define NNCC_DSL_OPS_MOMENTS_H

#include "dsl/compose.h"

// The mean is pivot + excess, which one f32 would round. No result depends on the pivot, so it has no gradient.
typedef struct {
  Node *pivot, *excess;
  Node *variance; // biased
} Moments;

// In two passes. A constant sample has the variance 0 exactly.
Moments moments_along(Node *x, Bits dims);

// About a pivot that the caller chooses. Digits cancel if it is many deviations from the mean.
Moments moments_about(Node *x, Node *pivot, Bits dims);

// Those of the union of samples of one size.
Moments pooled_moments(Moments samples, Bits dims);

// (x - mean) * gain + bias, with a gain and a bias for each sample. The bias may be NULL.
Node *centre(Node *x, Moments moments, Bits dims, Node *gain, Node *bias);

// A power of two for each sample, usually 1, by which it can be multiplied so that its squares stay in range.
Node *zoom_along(Node *x, Bits dims);
Node *zoom_at_size(Node *size); // the same, from the largest magnitude

#endif
