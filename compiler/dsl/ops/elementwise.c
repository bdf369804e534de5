// Arithmetic, comparisons and the primitive functions, with PyTorch's types, and its gradients at kinks.
#include "dsl/compose.h"

#include <math.h>

static nn_tensor binary(nn_site_ site, const nn_operand_ *operands, Op op, Type least) {
  begin_call(site);
  Node *x[2];
  promote_operands(operands, 2, least, x);
  if (x[0]->type == TYPE_BOOL && op == OP_SUB)
    REJECT("cannot subtract booleans; use nn_ne, or nn_cast");
  if (x[0]->type == TYPE_BOOL && (op == OP_ADD || op == OP_MUL))
    return end_call(op == OP_ADD ? either(x[0], x[1]) : both(x[0], x[1]));
  return end_call(combine(op, x[0], x[1]));
}

static nn_tensor exchanged(nn_site_ site, const nn_operand_ *operands, Op op) {
  begin_call(site);
  Node *x[2];
  promote_operands(operands, 2, TYPE_BOOL, x);
  broadcast_shapes(&x[0]->shape, &x[1]->shape); // so that a message has them in the user's order
  return end_call(combine(op, x[1], x[0]));
}

nn_tensor nn_add_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_ADD, TYPE_BOOL); }
nn_tensor nn_sub_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_SUB, TYPE_BOOL); }
nn_tensor nn_mul_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_MUL, TYPE_BOOL); }
nn_tensor nn_atan2_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_ATAN2, TYPE_F32); }
nn_tensor nn_minimum_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_MIN, TYPE_BOOL); }
nn_tensor nn_maximum_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_MAX, TYPE_BOOL); }
nn_tensor nn_eq_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_EQ, TYPE_BOOL); }
nn_tensor nn_ne_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_NE, TYPE_BOOL); }
nn_tensor nn_lt_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_LT, TYPE_BOOL); }
nn_tensor nn_le_(nn_site_ site, const nn_operand_ *x) { return binary(site, x, OP_LE, TYPE_BOOL); }
nn_tensor nn_gt_(nn_site_ site, const nn_operand_ *x) { return exchanged(site, x, OP_LT); }
nn_tensor nn_ge_(nn_site_ site, const nn_operand_ *x) { return exchanged(site, x, OP_LE); }

static Node *whole_power(Node *x, int64_t exponent) {
  if (exponent <= 1)
    return exponent == 1 ? x : build_number_like(current_graph(), x, 1);
  Node *even = square(whole_power(x, exponent / 2));
  return exponent % 2 ? multiply(even, x) : even;
}

// Beyond this, the rounding errors of multiplication outgrow those of OP_POW.
enum { MAX_MULTIPLIED_EXPONENT = 4 };

static Node *constant_power(Node *x, double exponent) {
  if (fabs(exponent) == 0.5)
    return exponent > 0 ? apply(OP_SQRT, x) : reciprocal(apply(OP_SQRT, x));
  if (exponent != trunc(exponent) || fabs(exponent) > MAX_MULTIPLIED_EXPONENT)
    return combine(OP_POW, x, real(exponent));
  return whole_power(exponent < 0 ? reciprocal(x) : x, (int64_t)fabs(exponent));
}

nn_tensor nn_pow_(nn_site_ site, const nn_operand_ *operands) {
  nn_operand_ exponent = operands[1];
  if (exponent.kind == NN_IS_TENSOR_ || exponent.kind == NN_IS_DIM_)
    return binary(site, operands, OP_POW, TYPE_F32);
  begin_call(site);
  Node *x[2];
  promote_operands(operands, 2, TYPE_BOOL, x);
  if (!is_float(x[0]->type) && exponent.integer >= 0)
    return end_call(whole_power(x[0], exponent.integer));
  double power = exponent.kind == NN_IS_REAL_ ? exponent.real : (double)exponent.integer;
  return end_call(constant_power(to_float(x[0]), power));
}

// A maximum or minimum, except that x has all of the gradient where it equals the bound, and beside NaN neither has
// any.
static Node *limit(Op op, Node *x, Node *bound) {
  Node *lesser = op == OP_MAX ? bound : x, *greater = op == OP_MAX ? x : bound; // if x is within the bound
  Node *is_within = combine(OP_LE, lesser, greater), *is_beyond = combine(OP_LT, greater, lesser);
  Node *differential = choose(is_within, x, choose(is_beyond, bound, real(0)));
  return with_differential(combine(op, x, bound), differential);
}

nn_tensor nn_clamp_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *nodes[3];
  promote_operands(operands, 3, TYPE_BOOL, nodes);
  Node *x = nodes[0], *low = nodes[1], *high = nodes[2];
  if (!is_float(x->type))
    return end_call(combine(OP_MIN, combine(OP_MAX, x, low), high));
  return end_call(limit(OP_MIN, limit(OP_MAX, x, low), high));
}

nn_tensor nn_where_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *condition = node_of_tensor_operand(operands[0]), *arms[2];
  if (condition->type != TYPE_BOOL)
    REJECT("the condition must be boolean, but is %s %s; compare it, or use nn_cast", type_name(condition->type),
           text_of(condition));
  promote_operands(operands + 1, 2, TYPE_BOOL, arms);
  return end_call(choose(condition, arms[0], arms[1]));
}

nn_tensor nn_neg_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_NEG, begin_with_number(site, x))); }
nn_tensor nn_abs_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_ABS, begin_with_number(site, x))); }
nn_tensor nn_relu_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_RELU, begin_with_number(site, x))); }
nn_tensor nn_square_(nn_site_ site, nn_tensor x) { return end_call(square(begin_with_number(site, x))); }
nn_tensor nn_sqrt_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_SQRT, begin_with_float(site, x))); }
nn_tensor nn_rsqrt_(nn_site_ site, nn_tensor x) { return end_call(constant_power(begin_with_float(site, x), -0.5)); }
nn_tensor nn_exp_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_EXP, begin_with_float(site, x))); }
nn_tensor nn_expm1_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_EXPM1, begin_with_float(site, x))); }
nn_tensor nn_log_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_LOG, begin_with_float(site, x))); }
nn_tensor nn_log1p_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_LOG1P, begin_with_float(site, x))); }
nn_tensor nn_sin_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_SIN, begin_with_float(site, x))); }
nn_tensor nn_cos_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_COS, begin_with_float(site, x))); }
nn_tensor nn_tanh_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_TANH, begin_with_float(site, x))); }
nn_tensor nn_sigmoid_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_SIGMOID, begin_with_float(site, x))); }

nn_tensor nn_erf_(nn_site_ site, nn_tensor x) { return end_call(apply(OP_ERF, begin_with_float(site, x))); }
nn_tensor nn_reciprocal_(nn_site_ site, nn_tensor x) { return end_call(reciprocal(begin_with_float(site, x))); }
nn_tensor nn_isnan_(nn_site_ site, nn_tensor x) { return end_call(is_nan(begin_with_float(site, x))); }
nn_tensor nn_isfinite_(nn_site_ site, nn_tensor x) { return end_call(is_finite(begin_with_float(site, x))); }
nn_tensor nn_isinf_(nn_site_ site, nn_tensor x) { return end_call(is_infinite(begin_with_float(site, x))); }

// Its gradient is a floor's, so a parameter that only this reaches gets zeros, and decays as in PyTorch.
nn_tensor nn_sign_(nn_site_ site, nn_tensor input) {
  begin_call(site);
  Node *x = node_of(input);
  if (x->type == TYPE_BOOL)
    return end_call(x);
  Node *positive = cast(combine(OP_LT, number(x->type, 0), x), x->type);
  Node *sign = subtract(positive, cast(combine(OP_LT, x, number(x->type, 0)), x->type));
  return end_call(is_float(x->type) ? with_differential(sign, apply(OP_FLOOR, x)) : sign);
}

nn_tensor nn_cast_(nn_site_ site, nn_tensor x, nn_type type) {
  begin_call(site);
  Node *value = node_of(x);
  Type to = type_of(type);
  return end_call_as_is(cast(is_half(to) ? to_float(value) : value, to));
}

nn_tensor nn_detach_(nn_site_ site, nn_tensor x) {
  begin_call(site);
  return end_call(detach(node_of(x)));
}
