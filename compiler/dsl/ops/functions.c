// Elementary functions that are composed of the primitive ones. Each keeps its digits near its zeros, and overflows
// only if its result does.
#include "dsl/ops/moments.h"

#include <math.h>

nn_tensor nn_tan_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *sine = apply(OP_SIN, x), *value = divide(sine, apply(OP_COS, x));
  return end_call(with_slope(value, x, add(square(value), real(1))));
}

// 1 - x^2, with its digits near 1 and -1.
static Node *complement_of_square(Node *x) {
  Node *below = subtract(real(1), x);
  return multiply(below, add(x, real(1)));
}

nn_tensor nn_asin_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *cosine = apply(OP_SQRT, complement_of_square(x));
  Node *value = combine(OP_ATAN2, x, cosine);
  return end_call(with_pole(with_slope(value, x, reciprocal(cosine))));
}

nn_tensor nn_acos_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *sine = apply(OP_SQRT, complement_of_square(x));
  Node *value = combine(OP_ATAN2, sine, x);
  return end_call(with_pole(with_slope(value, x, divide(real(-1), sine))));
}

nn_tensor nn_atan_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input);
  return end_call(combine(OP_ATAN2, x, real(1)));
}

// Hyperbolic functions

// -y where x is negative. Unlike abs and sign, this leaves an odd or even function all its derivatives at 0.
static Node *mirrored(Node *y, Node *x) {
  Node *is_negative = combine(OP_LT, x, real(0));
  return choose(is_negative, apply(OP_NEG, y), y);
}

typedef struct {
  Node *sinh, *cosh;
} Hyperbolic;

// From the half angle, since exp(x) overflows before they do: sinh = 2 s c and cosh = 1 + 2 s^2.
static Hyperbolic hyperbolic(Node *x) {
  Node *rise = apply(OP_EXPM1, scale(mirrored(x, x), 0.5)), *up = add(rise, real(1)), *down = reciprocal(up);
  Node *twice_s = multiply(rise, add(down, real(1))), *s = scale(twice_s, 0.5);
  Node *sinh = mirrored(multiply(s, add(up, down)), x);
  return (Hyperbolic){sinh, add(multiply(s, twice_s), real(1))};
}

nn_tensor nn_sinh_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input);
  Hyperbolic of_x = hyperbolic(x);
  return end_call(with_pole(with_slope(of_x.sinh, x, of_x.cosh)));
}

nn_tensor nn_cosh_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input);
  Hyperbolic of_x = hyperbolic(x);
  return end_call(with_pole(with_slope(of_x.cosh, x, of_x.sinh)));
}

// log1p(excess), for a 1 + excess that tends to 2x. That may overflow, so a large x takes log(x) + log(2).
static Node *area_of(Node *x, Node *excess) {
  Node *is_large = combine(OP_LT, real(0x1p40), x), *area = apply(OP_LOG1P, choose(is_large, x, excess));
  return choose(is_large, add(area, real(M_LN2)), area);
}

nn_tensor nn_asinh_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *size = mirrored(x, x), *root = apply(OP_SQRT, add(square(x), real(1)));
  Node *excess = add(multiply(size, divide(size, add(root, real(1)))), size);
  Node *value = mirrored(area_of(size, excess), x);
  return end_call(with_slope(value, x, reciprocal(root)));
}

nn_tensor nn_acosh_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *above = subtract(x, real(1));
  Node *root = apply(OP_SQRT, multiply(above, add(x, real(1)))), *area = area_of(x, add(above, root));
  Node *value = choose(combine(OP_LT, x, real(1)), real(NAN), area);
  return end_call(with_pole(with_slope(value, x, reciprocal(root))));
}

nn_tensor nn_atanh_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *size = mirrored(x, x), *ratio = divide(size, subtract(real(1), size));
  Node *value = mirrored(scale(apply(OP_LOG1P, scale(ratio, 2)), 0.5), x);
  return end_call(with_pole(with_slope(value, x, reciprocal(complement_of_square(x)))));
}

// Other bases

// A whole power of the base gives exactly its exponent, on which floor(log2(x)) relies.
static nn_tensor end_logarithm(Node *x, double base, double factor) {
  Node *y = scale(apply(OP_LOG, x), factor), *whole = apply(OP_ROUND, y);
  Node *is_power = combine(OP_EQ, combine(OP_POW, real(base), whole), x);
  return end_call(with_differential(choose(is_power, whole, y), y));
}

nn_tensor nn_log2_(nn_site_ site, nn_tensor x) { return end_logarithm(begin_with_float(site, x), 2, M_LOG2E); }
nn_tensor nn_log10_(nn_site_ site, nn_tensor x) { return end_logarithm(begin_with_float(site, x), 10, M_LOG10E); }

nn_tensor nn_exp2_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input);
  return end_call(combine(OP_POW, real(2), x));
}

// Functions of several operands

static nn_tensor end_with_slopes(Node *value, Node *const *x, Node *const *slopes) {
  Node *first = times_slope(x[0], slopes[0]);
  return end_call(with_differential(value, add(first, times_slope(x[1], slopes[1]))));
}

// The sides are scaled by a power of two, so that their squares stay in range. The origin has the gradient 0.
nn_tensor nn_hypot_(nn_site_ site, const nn_operand_ *operands) {
  Node *x[2], *sides[2], *slopes[2];
  begin_with_floats(site, operands, 2, x);
  Node *size = apply(OP_ABS, x[0]), *is_endless = is_infinite(x[0]);
  size = combine(OP_MAX, size, apply(OP_ABS, x[1]));
  is_endless = either(is_endless, is_infinite(x[1])); // even beside NaN
  Node *zoom = zoom_at_size(size), *is_origin = is_zero(size), *squares = real(0);
  for (int i = 0; i < 2; i++) {
    sides[i] = multiply(x[i], zoom);
    squares = add(square(sides[i]), squares);
  }
  Node *root = apply(OP_SQRT, choose(is_origin, real(1), squares));
  for (int i = 0; i < 2; i++)
    slopes[i] = divide(sides[i], root);
  Node *value = choose(is_origin, size, divide(root, zoom));
  return end_with_slopes(choose(is_endless, real(INFINITY), value), x, slopes);
}

// Two equal infinities count as a tie.
nn_tensor nn_logaddexp_(nn_site_ site, const nn_operand_ *operands) {
  Node *x[2];
  begin_with_floats(site, operands, 2, x);
  Node *is_tie = combine(OP_EQ, x[0], x[1]), *lead = subtract(x[0], x[1]);
  lead = choose(both(is_tie, is_infinite(x[0])), real(0), lead);
  Node *excess = softplus_excess(lead), *value = add(combine(OP_MAX, x[0], x[1]), excess);
  Node *share = apply(OP_SIGMOID, lead);
  return end_with_slopes(value, x, (Node *[]){share, apply(OP_SIGMOID, apply(OP_NEG, lead))});
}

// From the nearer end, so that the weights 0 and 1 give the ends exactly.
nn_tensor nn_lerp_(nn_site_ site, const nn_operand_ *operands) {
  Node *x[3];
  begin_with_floats(site, operands, 3, x);
  Node *start = x[0], *end = x[1], *weight = x[2], *is_near = combine(OP_LT, apply(OP_ABS, weight), real(0.5));
  Node *share = choose(is_near, weight, subtract(weight, real(1))), *step = multiply(share, subtract(end, start));
  return end_call(add(step, choose(is_near, start, end)));
}
