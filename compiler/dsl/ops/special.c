// Special functions, composed of the primitive ones and of fitted polynomials.
#include "dsl/ops/special.h"

#include "dsl/ops/polynomials.h"

#include <math.h>

static Node *polynomial(Node *x, const double *terms, int count) {
  Node *sum = real(terms[count - 1]);
  for (int i = count - 2; i >= 0; i--)
    sum = add(multiply(sum, x), real(terms[i]));
  return sum;
}

#define POLYNOMIAL(x, terms) polynomial(x, terms, COUNT_OF(terms))

static Node *bell(Node *x) { return apply(OP_EXP, scale(square(x), -0.5)); }

Node *normal_density(Node *x) { return scale(bell(x), M_2_SQRTPI * M_SQRT1_2 / 2); }

Node *normal_cdf(Node *x) {
  Node *size = combine(OP_MIN, apply(OP_ABS, x), real(16)), *s = divide(size, add(size, real(4)));
  Node *factor = add(multiply(s, POLYNOMIAL(s, normal_tail_terms)), real(0.5)), *tail = multiply(bell(x), factor);
  Node *is_left = combine(OP_LT, x, real(0)), *cdf = choose(is_left, tail, subtract(real(1), tail));
  return with_slope(cdf, x, normal_density(x));
}

// exp(-x^2). The exponential would magnify the rounding of the square, so the leading bits of x are squared apart.
static Node *gaussian(Node *x) {
  Node *high = scale(apply(OP_ROUND, scale(x, 256)), 1.0 / 256), *low = subtract(high, x);
  Node *rest = apply(OP_EXP, multiply(low, add(x, high)));
  return multiply(apply(OP_EXP, apply(OP_NEG, square(high))), rest);
}

nn_tensor nn_erfc_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *far = combine(OP_MIN, x, real(32)); // where the tail is 0, even in f64
  Node *t = reciprocal(add(far, real(2))), *factor = multiply(t, POLYNOMIAL(subtract(t, real(0.25)), erfc_terms));
  Node *tail = multiply(gaussian(far), factor), *near = subtract(real(1), apply(OP_ERF, x));
  Node *value = choose(combine(OP_LT, x, real(0.5)), near, tail);
  return end_call(with_slope(value, x, scale(apply(OP_EXP, apply(OP_NEG, square(x))), -M_2_SQRTPI)));
}

// The gamma function

enum { STIRLING_FROM = 6 }; // from here on, the asymptotic series are exact to f32

static Node *distance_to_whole(Node *x) { return subtract(x, apply(OP_ROUND, x)); }

// digamma(x) = digamma(x + 1) - 1 / x leads to the series, and digamma(x) = digamma(1 - x) - pi cot(pi x) from x < 0.
static Node *digamma(Node *x) {
  static const double series[] = {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760};
  Node *is_negative = combine(OP_LT, x, real(0)), *positive = choose(is_negative, subtract(real(1), x), x);
  Node *far = add(positive, real(STIRLING_FROM)), *inverse = reciprocal(far), *power = square(inverse);
  Node *sum = multiply(power, POLYNOMIAL(power, series));
  sum = add(scale(inverse, 0.5), sum);
  for (int k = STIRLING_FROM - 1; k >= 0; k--)
    sum = add(reciprocal(k ? add(positive, real(k)) : positive), sum);
  Node *y = subtract(apply(OP_LOG, far), sum);
  Node *angle = scale(choose(is_negative, distance_to_whole(x), real(0.5)), M_PI), *cosine = apply(OP_COS, angle);
  Node *reflected = subtract(y, scale(divide(cosine, apply(OP_SIN, angle)), M_PI));
  return choose(is_negative, choose(is_zero(angle), real(NAN), reflected), y);
}

nn_tensor nn_digamma_(nn_site_ site, nn_tensor x) { return end_call(digamma(begin_with_float(site, x))); }

static Node *stirling(Node *x) {
  static const double series[] = {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188};
  Node *inverse = reciprocal(x), *rest = multiply(inverse, POLYNOMIAL(square(inverse), series));
  Node *half_less = subtract(x, real(0.5)), *leading = multiply(half_less, subtract(apply(OP_LOG, x), real(1)));
  return add(leading, add(rest, real((log(2 * M_PI) - 1) / 2)));
}

// With x = n + f for the nearest whole n, gamma(x + 1) = x gamma(x) leads from gamma(2 + f) to gamma(x).
static Node *positive_lgamma(Node *x) {
  Node *n = apply(OP_ROUND, x), *f = subtract(x, n), *at_two = multiply(f, POLYNOMIAL(f, lgamma_terms));
  Node *product = choose(is_zero(n), x, real(1));
  for (int k = 2; k < STIRLING_FROM; k++) {
    Node *is_factor = combine(OP_LT, real(k), n);
    product = choose(is_factor, multiply(product, add(f, real(k))), product);
  }
  Node *logarithm = apply(OP_LOG, product), *above = add(at_two, logarithm);
  Node *below = subtract(subtract(at_two, apply(OP_LOG1P, f)), logarithm);
  Node *near = choose(combine(OP_LT, n, real(2)), below, above), *is_near = combine(OP_LE, n, real(STIRLING_FROM));
  return choose(is_near, near, stirling(x));
}

// |gamma(x) gamma(-x)| = pi / |x sin(pi x)|. The logarithms are taken apart, since that product may underflow.
nn_tensor nn_lgamma_(nn_site_ site, nn_tensor input) {
  Node *x = begin_with_float(site, input), *size = apply(OP_ABS, x), *y = positive_lgamma(size);
  Node *sine = apply(OP_ABS, apply(OP_SIN, scale(distance_to_whole(x), M_PI)));
  Node *divisor = apply(OP_LOG, scale(sine, M_1_PI)), *next = add(y, apply(OP_LOG, size));
  Node *reflected = choose(is_zero(sine), real(INFINITY), apply(OP_NEG, add(next, divisor)));
  Node *value = choose(combine(OP_LT, x, real(0)), reflected, y);
  value = choose(is_infinite(x), real(INFINITY), value);
  return end_call(with_pole(with_slope(value, x, digamma(x))));
}
