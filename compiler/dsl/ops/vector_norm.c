// Norms of any order. The elements are scaled first, so that their powers neither overflow nor underflow, and
// slopes are stated so that the gradient does not pass through that scale. A norm of 0 has the gradient 0, as in
// PyTorch.
#include "dsl/ops/moments.h"

#include <math.h>

static Node *root_or_zero(Node *sum, double order) {
  Node *is_flat = combine(OP_EQ, sum, real(order > 0 ? 0 : INFINITY)), *safe = choose(is_flat, real(1), sum);
  return choose(is_flat, real(0), order == 2 ? apply(OP_SQRT, safe) : combine(OP_POW, safe, real(1 / order)));
}

static Node *euclidean_norm(Node *x, Bits dims) {
  Node *zoom = zoom_along(x, dims), *zoomed = multiply(x, spread(zoom, x, dims));
  Node *root = root_or_zero(reduce(OP_REDUCE_SUM, square(zoomed), dims), 2), *is_flat = is_zero(root);
  Node *gain = choose(is_flat, real(0), reciprocal(choose(is_flat, real(1), root)));
  Node *differential = reduce(OP_REDUCE_SUM, times_slope(x, multiply(zoomed, spread(gain, x, dims))), dims);
  Node *textbook = root_or_zero(reduce(OP_REDUCE_SUM, square(x), dims), 2);
  return with_textbook(with_differential(divide(root, zoom), differential), textbook);
}

static Node *unscaled_norm(Node *magnitudes, Bits dims, double order) {
  Node *vanishes = is_zero(magnitudes), *powers = combine(OP_POW, choose(vanishes, real(1), magnitudes), real(order));
  return root_or_zero(reduce(OP_REDUCE_SUM, choose(vanishes, real(order > 0 ? 0 : INFINITY), powers), dims), order);
}

// The unit is the element whose power is the largest. No result depends on it, so it needs no gradient.
static Node *scaled_norm(Node *magnitudes, Bits dims, double order) {
  Node *unit = reduce(order > 0 ? OP_REDUCE_MAX : OP_REDUCE_MIN, detach(magnitudes), dims);
  Node *is_positive = combine(OP_LT, real(0), unit);
  unit = choose(both(is_positive, is_finite(unit)), unit, real(1));
  Node *ratios = divide(magnitudes, spread(unit, magnitudes, dims)), *norm = unscaled_norm(ratios, dims, order);
  Node *whole = spread(norm, ratios, dims), *is_flat = is_zero(whole), *divisor = choose(is_flat, real(1), whole);
  is_flat = either(is_flat, is_zero(ratios));
  Node *slope = combine(OP_POW, choose(is_flat, real(1), divide(ratios, divisor)), real(order - 1));
  Node *differential = reduce(OP_REDUCE_SUM, times_slope(magnitudes, choose(is_flat, real(0), slope)), dims);
  Node *value = with_differential(multiply(norm, unit), differential);
  return with_textbook(value, unscaled_norm(magnitudes, dims, order));
}

static Node *vector_norm(Node *x, Bits dims, double order) {
  if (isnan(order))
    REJECT("the order is NaN");
  if (order == 2)
    return euclidean_norm(x, dims);
  if (order == 0)
    return reduce(OP_REDUCE_SUM, to_float(cast(x, TYPE_BOOL)), dims);
  Node *magnitudes = apply(OP_ABS, x);
  if (isinf(order))
    return reduce(order > 0 ? OP_REDUCE_MAX : OP_REDUCE_MIN, magnitudes, dims);
  return order == 1 ? reduce(OP_REDUCE_SUM, magnitudes, dims) : scaled_norm(magnitudes, dims, order);
}

nn_tensor nn_vector_norm_(nn_site_ site, nn_tensor input, nn_vector_norm_options_ options) {
  Node *x = begin_with_float(site, input);
  Bits dims = dimensions_of(options.dim, &options.dims, x);
  return end_reduction(vector_norm(x, dims, options.ord), x, dims, options.keepdim);
}

nn_tensor nn_normalize_(nn_site_ site, nn_tensor input, nn_normalize_options_ options) {
  Node *x = begin_with_float(site, input);
  check_not_negative(options.eps, ".eps");
  bool is_named = options.dim != NN_ABSENT_ || has_numbers(&options.dims);
  Bits dims = dimensions_of(is_named ? options.dim : 1, &options.dims, x);
  Node *norm = vector_norm(x, dims, options.p), *eps = real(options.eps);
  Node *differential = choose(combine(OP_LE, eps, norm), norm, real(0));
  return end_call_as_is(divide(x, spread(with_differential(combine(OP_MAX, norm, eps), differential), x, dims)));
}
