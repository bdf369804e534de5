// The activations that are composed of several primitives, with PyTorch's gradients at their kinks.
#include "dsl/layers/layers.h"
#include "dsl/ops/indices.h"
#include "dsl/ops/special.h"

#include <math.h>

nn_tensor nn_leaky_relu_(nn_site_ site, nn_tensor input, double slope) {
  Node *x = begin_with_float(site, input);
  if (!isfinite(slope))
    REJECT("the slope must be finite, but is %g", slope);
  Node *positive = combine(OP_LT, real(0), x);
  return end_call(choose(positive, x, scale(x, slope)));
}

// x times a gate from 0 to 1. The slope is stated, so that the gradient is one multiplication.
static nn_tensor end_gated(Node *x, Node *gate, Node *gate_slope) {
  Node *value = multiply(x, gate);
  return end_call(with_slope(value, x, add(multiply(x, gate_slope), gate)));
}

static Node *sigmoid_slope(Node *sigmoid) { return multiply(sigmoid, subtract(real(1), sigmoid)); }

nn_tensor nn_silu_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *gate = apply(OP_SIGMOID, x);
  return end_gated(x, gate, sigmoid_slope(gate));
}

nn_tensor nn_softplus_(nn_site_ site, nn_tensor input, nn_softplus_options_ options) {
  Node *x = begin_with_float(site, input);
  if (options.beta == 0 || !isfinite(options.beta))
    REJECT(".beta must be finite and not 0, but is %g", options.beta);
  check_between(options.threshold, -INFINITY, INFINITY, ".threshold");
  Node *scaled = scale(x, options.beta), *smooth = scale(softplus(scaled), 1 / options.beta);
  if (options.threshold >= 20) // from where softplus is the identity in f32
    return end_call(smooth);
  return end_call(choose(combine(OP_LT, real(options.threshold), scaled), x, smooth));
}

static nn_tensor exact_gelu(Node *x) {
  Node *gate = normal_cdf(x);
  return end_gated(x, gate, normal_density(x));
}

// (1 + tanh u) / 2 is sigmoid(2u), which costs less and keeps its digits in the left tail.
static nn_tensor approximate_gelu(Node *x) {
  double linear = 2 * M_2_SQRTPI * M_SQRT1_2, cubic = 0.044715 * linear;
  Node *bend = multiply(scale(x, cubic), x), *gate = apply(OP_SIGMOID, multiply(x, add(bend, real(linear))));
  Node *steepening = multiply(scale(x, 3 * cubic), x), *inner_slope = add(steepening, real(linear));
  return end_gated(x, gate, multiply(sigmoid_slope(gate), inner_slope));
}

nn_tensor nn_gelu_(nn_site_ site, nn_tensor input, nn_gelu_options_ options) {
  Node *x = begin_with_float(site, input);
  return CHOICE_OF(options.approximate, ".approximate", "none", "tanh") ? approximate_gelu(x) : exact_gelu(x);
}

// With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2), which needs one exponential and no logarithm.
nn_tensor nn_mish_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input);
  Node *bounded = choose(combine(OP_LT, real(20), x), real(20), x); // from where the gate is 1, and before n overflows
  Node *e = apply(OP_EXP, bounded), *n = multiply(e, add(e, real(2))), *total = add(n, real(2));
  Node *gate = divide(n, total), *rise = scale(multiply(e, add(e, real(1))), 4);
  Node *slope = add(multiply(bounded, divide(rise, square(total))), gate);
  return end_call(with_slope(multiply(x, gate), x, slope));
}

nn_tensor nn_logsigmoid_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *excess = softplus_excess(x);
  Node *value = subtract(combine(OP_MIN, x, real(0)), excess);
  return end_call(with_slope(value, x, apply(OP_SIGMOID, apply(OP_NEG, x))));
}

// The quotient rule would subtract two terms that are nearly equal where x is large.
nn_tensor nn_softsign_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *total = add(apply(OP_ABS, x), real(1)), *value = divide(x, total);
  return end_call(with_slope(value, x, square(reciprocal(total))));
}

nn_tensor nn_glu_(nn_site_ site, nn_tensor input, nn_glu_options_ options) {
  Node *x = begin_with_float(site, input);
  int dim = dimension_of(options.dim, x);
  Dim half = missing_factor(x->shape.dims[dim], fixed_dim(2));
  if (half.size == 0)
    REJECT("dimension %d of %s must be even, to be cut in half", dim, text_of(x));
  Node *gate = apply(OP_SIGMOID, narrow(x, dim, half, half));
  return end_call(multiply(narrow(x, dim, fixed_dim(0), half), gate));
}

// Exponential linear units

// gain * x above 0, and else gain * alpha * expm1(rate * x). The side that is not chosen must not overflow, since its
// slope is multiplied by 0; the minimum shows that to the search for poles.
static nn_tensor end_elu(Node *x, double alpha, double gain, double rate) {
  if (!isfinite(alpha))
    REJECT(".alpha must be finite, but is %g", alpha);
  Node *positive = combine(OP_LT, real(0), x), *differential = choose(positive, real(0), x);
  Node *exponent = scale(with_differential(combine(OP_MIN, x, real(0)), differential), rate);
  Node *left = scale(apply(OP_EXPM1, exponent), alpha * gain);
  return end_call(choose(positive, scale(x, gain), left));
}

nn_tensor nn_elu_(nn_site_ site, nn_tensor x, nn_elu_options_ options) {
  return end_elu(begin_with_float(site, x), options.alpha, 1, 1);
}

nn_tensor nn_selu_(nn_site_ site, nn_tensor x) {
  return end_elu(begin_with_float(site, x), 1.6732632423543772848, 1.0507009873554804934, 1);
}

nn_tensor nn_celu_(nn_site_ site, nn_tensor input, nn_elu_options_ options) {
  Node *x = begin_with_float(site, input);
  if (options.alpha == 0)
    REJECT(".alpha cannot be 0");
  return end_elu(x, options.alpha, 1, 1 / options.alpha);
}

// Piecewise ones. Unlike nn_clamp, they are flat at their bounds.

static Node *bounded_by(Node *x, double low, double high) {
  return combine(OP_MIN, combine(OP_MAX, x, real(low)), real(high));
}

static Node *lies_between(Node *x, double low, double high) {
  Node *is_above = combine(OP_LT, real(low), x);
  return both(is_above, combine(OP_LT, x, real(high)));
}

// As in PyTorch, the bounds of integers lose their fractions.
static Node *bounded_integers(Node *x, double low, double high) {
  double least = (double)lowest_integer(x->type), most = (double)highest_integer(x->type);
  if (low >= most + 1 || high < least)
    REJECT("%s has no value from %g to %g", type_name(x->type), low, high);
  x = low > least ? combine(OP_MAX, x, number(x->type, low)) : x;
  return high < most ? combine(OP_MIN, x, number(x->type, high)) : x;
}

// The gradient is in terms of the result, so that the operand can die early.
nn_tensor nn_hardtanh_(nn_site_ site, nn_tensor input, double low, double high) {
  Node *x = begin_with_number(site, input);
  if (!(low <= high))
    REJECT("the minimum must be at most the maximum, but they are %g and %g", low, high);
  if (!is_float(x->type))
    return end_call(bounded_integers(x, low, high));
  Node *y = bounded_by(x, low, high);
  return end_call(with_differential(y, choose(lies_between(y, low, high), x, real(0))));
}

nn_tensor nn_relu6_(nn_site_ site, nn_tensor x) { return nn_hardtanh_(site, x, 0, 6); }

// Adding first keeps the digits near -3.
static Node *hard_gate(Node *x) { return scale(bounded_by(add(x, real(3)), 0, 6), 1.0 / 6); }

nn_tensor nn_hardsigmoid_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *value = hard_gate(x), *is_rising = lies_between(x, -3, 3);
  return end_call(with_differential(value, choose(is_rising, scale(x, 1.0 / 6), real(0))));
}

nn_tensor nn_hardswish_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *value = multiply(x, hard_gate(x));
  Node *slope = scale(add(x, real(1.5)), 1.0 / 3);
  slope = choose(combine(OP_LE, real(3), x), real(1), slope);
  return end_call(with_slope(value, x, choose(combine(OP_LE, x, real(-3)), real(0), slope)));
}

// PReLU

static void check_slope_count(const Node *x, Dim count) {
  if (!same_dim(count, fixed_dim(1)) && (x->shape.rank < 2 || !same_dim(count, x->shape.dims[1])))
    REJECT("there must be one slope, or one for each channel in dimension 1 of %s, but there are %s", text_of(x),
           text_of_dim(count));
}

static nn_tensor end_prelu(Node *x, Node *weight) {
  Node *slope = same_dim(count_in_dims(&weight->shape, all_dims(weight)), fixed_dim(1)) ? reshape(weight, &(Shape){0})
                                                                                        : spread_along(weight, x, 1);
  Node *positive = combine(OP_LT, real(0), x);
  return end_call(choose(positive, x, multiply(choose(positive, real(0), x), slope)));
}

nn_tensor nn_prelu_(nn_site_ site, const char *name, nn_tensor input, nn_prelu_options_ options) {
  Node *x = begin_with_float(site, input);
  Shape shape = {1, {fixed_dim(checked_size(options.num_parameters, ".num_parameters"))}};
  check_slope_count(x, shape.dims[0]);
  if (!isfinite((float)options.init))
    REJECT(".init must be finite, but is %g", options.init);
  return end_prelu(x, read_slot(filled_variable(name, "weight", &shape, ROLE_PARAMETER, options.init)));
}

nn_tensor nn_functional_prelu_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *x = to_float(node_of_tensor_operand(operands[0])), *weight = checked_float(node_of_tensor_operand(operands[1]));
  if (weight->shape.rank > 1)
    REJECT("the weight must be a scalar or a vector, but has the shape %s", text_of(weight));
  check_slope_count(x, count_in_dims(&weight->shape, all_dims(weight)));
  return end_prelu(x, weight);
}
