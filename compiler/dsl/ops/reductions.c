// Calls that work along dimensions: reductions, softmax and the scan.
#include "dsl/ops/moments.h"

#include <math.h>

static nn_tensor end_reduction(Node *result, const Node *x, Bits dims, bool keepdim) {
  Shape kept = x->shape;
  FOR_EACH_BIT (d, dims)
    kept.dims[d] = fixed_dim(1);
  return end_call_as_is(keepdim ? build_spread(current_graph(), result, &kept, dims) : result);
}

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

static Node *with_textbook(Node *x, Node *textbook) {
  note_of(x)->textbook = textbook;
  return x;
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

nn_tensor nn_linear_scan_(nn_site_ site, const nn_operand_ *operands, nn_scan_options_ options) {
  begin_call(site);
  Node *x[2];
  promote_operands(operands, 2, TYPE_F32, x);
  Shape shape = broadcast_shapes(&x[0]->shape, &x[1]->shape);
  if (shape.rank == 0)
    REJECT("there is no dimension to scan: both operands are scalars");
  for (int i = 0; i < 2; i++)
    x[i] = build_broadcast(current_graph(), x[i], &shape);
  return end_call_as_is(build_scan(current_graph(), x[0], x[1], options.reverse));
}
