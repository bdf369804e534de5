// Calls that work along dimensions: reductions, softmax and the scan.
#include "dsl/compose.h"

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

// A constant sample has the slope 0, as in PyTorch, and not 0 / 0.
static Node *deviation(Node *variance) {
  Node *flat = combine(OP_EQ, variance, real(0));
  Node *root = apply(OP_SQRT, choose(flat, real(1), variance));
  return choose(flat, real(0), root);
}

static nn_tensor dispersion(nn_site_ site, nn_tensor input, const nn_variance_options_ *options, bool root) {
  begin_call(site);
  Node *x = to_float(node_of(input));
  Bits dims = dimensions_of(options->dim, &options->dims, x);
  if (!isfinite(options->correction))
    REJECT(".correction must be finite, but is %g", options->correction);
  Node *centred = subtract(x, spread(mean_along(x, dims), x, dims));
  Node *freedom = apply(OP_RELU, subtract(count_along(&x->shape, dims), real(options->correction)));
  Node *variance = divide(reduce(OP_REDUCE_SUM, square(centred), dims), freedom);
  return end_reduction(root ? deviation(variance) : variance, x, dims, options->keepdim);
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
