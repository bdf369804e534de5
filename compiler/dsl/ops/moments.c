#include "dsl/ops/moments.h"

// The mean as a sum gives it, but exact for a constant sample, even one whose sum overflows.
static Node *pivot_along(Node *x, Bits dims) {
  Node *low = reduce(OP_REDUCE_MIN, x, dims), *high = reduce(OP_REDUCE_MAX, x, dims);
  Node *is_constant = combine(OP_EQ, low, high);
  return choose(is_constant, high, mean_along(x, dims));
}

// The offsets' own mean is the pivot's error, which is no part of the spread.
static Moments moments_of_offsets(Node *pivot, Node *offsets, Bits dims) {
  Node *excess = mean_along(offsets, dims), *power = mean_along(square(offsets), dims);
  return (Moments){pivot, excess, apply(OP_RELU, subtract(power, square(excess)))};
}

Moments moments_about(Node *x, Node *pivot, Bits dims) {
  pivot = detach(pivot);
  return moments_of_offsets(pivot, subtract(x, spread(pivot, x, dims)), dims);
}

Moments moments_along(Node *x, Bits dims) { return moments_about(x, pivot_along(x, dims), dims); }

// The variance is that within the samples plus that between them.
Moments pooled_moments(Moments samples, Bits dims) {
  Node *pivot = detach(pivot_along(samples.pivot, dims));
  Node *offsets = add(subtract(samples.pivot, spread(pivot, samples.pivot, dims)), samples.excess);
  Moments pooled = moments_of_offsets(pivot, offsets, dims);
  pooled.variance = add(pooled.variance, mean_along(samples.variance, dims));
  return pooled;
}

// The excess goes in with the bias, and so costs nothing for each element.
Node *centre(Node *x, Moments moments, Bits dims, Node *gain, Node *bias) {
  Node *shift = multiply(apply(OP_NEG, moments.excess), gain);
  shift = spread(bias ? add(bias, shift) : shift, x, dims);
  Node *offsets = subtract(x, spread(moments.pivot, x, dims));
  return add(multiply(offsets, spread(gain, x, dims)), shift);
}

static Node *step_toward_one(Node *size) {
  Node *is_large = combine(OP_LT, real(0x1p24), size), *is_small = combine(OP_LT, size, real(0x1p-24));
  Node *down = real(0x1p-48), *up = real(0x1p48), *unless_large = choose(is_small, up, real(1));
  return choose(is_large, down, unless_large);
}

// Two steps bring any size to between 2^-30 and 2^32. Then the square of its last place is normal, and no sum of
// squares overflows.
Node *zoom_at_size(Node *size) {
  Node *first = step_toward_one(size);
  return multiply(first, step_toward_one(multiply(size, first)));
}

Node *zoom_along(Node *x, Bits dims) { return zoom_at_size(reduce(OP_REDUCE_MAX, apply(OP_ABS, detach(x)), dims)); }
