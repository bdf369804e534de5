// Calls that work along dimensions: reductions and softmax.
#include "dsl/ops/moments.h"

#include <math.h>

static nn_tensor reduction(nn_site_ site, nn_tensor input, const nn_reduce_options_ *options, Op op) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(options->dim, &options->dims, x);
  if (op == OP_REDUCE_SUM && type_bytes(x->type) == 1)
    x = cast(x, TYPE_I32);
  return end_reduction(reduce(op, x, dims), x, dims, options->keepdim);
}

nn_tensor nn_sum_(nn_site_ site, nn_tensor x, nn_reduce_options_ options) {
  return reduction(site, x, &options, OP_REDUCE_SUM);
}

nn_tensor nn_amax_(nn_site_ site, nn_tensor x, nn_reduce_options_ options) {
  return reduction(site, x, &options, OP_REDUCE_MAX);
}

nn_tensor nn_amin_(nn_site_ site, nn_tensor x, nn_reduce_options_ options) {
  return reduction(site, x, &options, OP_REDUCE_MIN);
}

nn_tensor nn_mean_(nn_site_ site, nn_tensor input, nn_reduce_options_ options) {
  begin_call(site);
  Node *x = to_float(node_of(input));
  Bits dims = dimensions_of(options.dim, &options.dims, x);
  return end_reduction(mean_along(x, dims), x, dims, options.keepdim);
}

nn_tensor nn_argmax_(nn_site_ site, nn_tensor input, nn_argmax_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(options.dim, NULL, x);
  return end_reduction(first_maximum(x, dims), x, dims, options.keepdim);
}

nn_tensor nn_argmin_(nn_site_ site, nn_tensor input, nn_argmax_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(options.dim, NULL, x);
  return end_reduction(first_extreme(OP_REDUCE_MIN, x, dims), x, dims, options.keepdim);
}

static nn_sorted extreme(nn_site_ site, nn_tensor input, int64_t dim, bool keepdim, Op op) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(dim, NULL, x);
  Node *winner = first_extreme(op, x, dims), *value = extreme_at(op, x, dims, winner);
  nn_tensor values =
      end_reduction(is_float(x->type) ? with_textbook(value, reduce(op, x, dims)) : value, x, dims, keepdim);
  return (nn_sorted){values, end_reduction(winner, x, dims, keepdim)};
}

nn_sorted nn_max_(nn_site_ site, nn_tensor x, int64_t dim, nn_extreme_options_ options) {
  return extreme(site, x, dim, options.keepdim, OP_REDUCE_MAX);
}

nn_sorted nn_min_(nn_site_ site, nn_tensor x, int64_t dim, nn_extreme_options_ options) {
  return extreme(site, x, dim, options.keepdim, OP_REDUCE_MIN);
}

// As in PyTorch, u8 stays u8.
static nn_tensor quantifier(nn_site_ site, nn_tensor input, const nn_reduce_options_ *options, Op op) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(options->dim, &options->dims, x);
  Node *holds = reduce(op, cast(x, TYPE_BOOL), dims);
  return end_reduction(x->type == TYPE_U8 ? cast(holds, TYPE_U8) : holds, x, dims, options->keepdim);
}

nn_tensor nn_any_(nn_site_ site, nn_tensor x, nn_reduce_options_ options) {
  return quantifier(site, x, &options, OP_REDUCE_MAX);
}

nn_tensor nn_all_(nn_site_ site, nn_tensor x, nn_reduce_options_ options) {
  return quantifier(site, x, &options, OP_REDUCE_MIN);
}

// An infinite maximum is no shift, since it would make NaN of itself.
nn_tensor nn_logsumexp_(nn_site_ site, nn_tensor input, nn_reduce_options_ options) {
  Node *x = begin_with_float(site, input);
  Bits dims = dimensions_of(options.dim, &options.dims, x);
  Node *peak = reduce(OP_REDUCE_MAX, detach(x), dims), *shift = choose(is_finite(peak), peak, real(0));
  return end_reduction(add(log_sum_exp(subtract(x, spread(shift, x, dims)), dims), shift), x, dims, options.keepdim);
}

// Each pass corrects the pivot of the one before, so even a spread of one last place keeps its digits.
static Moments refined_moments(Node *zoomed, Node *first_pivot, Bits dims) {
  Moments rough = moments_about(zoomed, first_pivot, dims);
  return moments_about(zoomed, add(rough.pivot, rough.excess), dims);
}

// Only for combining batches, which takes the sum of squares and the mean of each.
static Node *textbook_variance(Node *x, Bits dims, Node *freedom, Moments zoomed, Node *zoom) {
  Node *mean = mean_along(x, dims), *squares = reduce(OP_REDUCE_SUM, square(subtract(x, spread(mean, x, dims))), dims);
  Node *accurate_mean = divide(add(zoomed.pivot, zoomed.excess), zoom);
  Node *accurate_squares = divide(divide(multiply(zoomed.variance, count_along(&x->shape, dims)), zoom), zoom);
  note_of(mean)->accurate = accurate_mean;
  note_of(squares)->accurate = accurate_squares;
  return divide(squares, freedom);
}

// The variance, or with `root` the deviation. The slope is stated, since the chain rule would pass through the square
// of the zoom. A constant sample's is 0, as in PyTorch, and not 0 / 0.
static Node *dispersion_along(Node *x, Bits dims, double correction, bool root) {
  Node *zoom = zoom_along(x, dims), *zoomed = multiply(x, spread(zoom, x, dims));
  Moments moments = refined_moments(zoomed, multiply(reduce(OP_REDUCE_MAX, x, dims), zoom), dims);
  Node *count = count_along(&x->shape, dims), *freedom = apply(OP_RELU, subtract(count, real(correction)));
  Node *variance = multiply(moments.variance, divide(count, freedom));
  Node *textbook = textbook_variance(x, dims, freedom, moments, zoom);
  if (!root) {
    Node *slope = centre(zoomed, moments, dims, divide(divide(real(2), freedom), zoom), NULL);
    Node *differential = reduce(OP_REDUCE_SUM, times_slope(x, slope), dims);
    return with_textbook(with_differential(divide(divide(variance, zoom), zoom), differential), textbook);
  }
  Node *flat = combine(OP_EQ, variance, real(0)), *deviation = apply(OP_SQRT, choose(flat, real(1), variance));
  Node *slope = centre(zoomed, moments, dims, reciprocal(multiply(deviation, freedom)), NULL);
  Node *differential = reduce(OP_REDUCE_SUM, times_slope(x, slope), dims);
  Node *value = with_differential(divide(deviation, zoom), differential);
  Node *is_constant = is_zero(textbook), *positive = apply(OP_SQRT, choose(is_constant, real(1), textbook));
  textbook = choose(is_constant, real(0), positive);
  return with_textbook(choose(flat, real(0), value), textbook);
}

static nn_tensor dispersion(nn_site_ site, nn_tensor input, const nn_variance_options_ *options, bool root) {
  begin_call(site);
  Node *x = to_float(node_of(input));
  Bits dims = dimensions_of(options->dim, &options->dims, x);
  if (!isfinite(options->correction))
    REJECT(".correction must be finite, but is %g", options->correction);
  return end_reduction(dispersion_along(x, dims, options->correction, root), x, dims, options->keepdim);
}

nn_tensor nn_var_(nn_site_ site, nn_tensor x, nn_variance_options_ options) {
  return dispersion(site, x, &options, false);
}

nn_tensor nn_std_(nn_site_ site, nn_tensor x, nn_variance_options_ options) {
  return dispersion(site, x, &options, true);
}

nn_tensor nn_softmax_(nn_site_ site, nn_tensor input, int64_t dim) {
  begin_call(site);
  Node *x = to_float(node_of(input));
  return end_call_as_is(softmax(x, dimensions_of(dim, NULL, x), false));
}

nn_tensor nn_log_softmax_(nn_site_ site, nn_tensor input, int64_t dim) {
  begin_call(site);
  Node *x = to_float(node_of(input));
  Bits dims = dimensions_of(dim, NULL, x);
  Node *shifted = shift_by_maximum(x, dims);
  return end_call_as_is(subtract(shifted, spread(log_sum_exp(shifted, dims), x, dims)));
}
