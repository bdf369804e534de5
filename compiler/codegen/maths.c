// Each function reduces its argument to a short interval, evaluates a polynomial there, and undoes the reduction.
// A float becomes an integer only by way of its bits, so no input can make poison. For two steps an instruction set
// may have a shorter form, with the same result.
#include "codegen/maths.h"

#include "codegen/arithmetic.h"
#include "codegen/polynomials.h"

#include <float.h>
#include <math.h>

#define POLYNOMIAL(ir, x, terms) polynomial(ir, x, COUNT_OF(terms), terms)

// Horner's rule in x^2 over pairs of terms: one more instruction than in x, and half the latency.
static LLVMValueRef polynomial(Ir *ir, LLVMValueRef x, int count, const double *terms) {
  if (count == 1)
    return real(x, terms[0]);
  LLVMValueRef pair = multiply_add(ir, x, real(x, terms[1]), real(x, terms[0]));
  return count == 2 ? pair : multiply_add(ir, multiply(ir, x, x), polynomial(ir, x, count - 2, terms + 2), pair);
}

static int fraction_bits(Ir *ir, LLVMValueRef x) {
  return ir_element_type(x) == ir->f32 ? F32_FRACTION_BITS : F64_FRACTION_BITS;
}

typedef struct {
  LLVMValueRef value; // as a float
  LLVMValueRef bits;  // an integer whose low bits hold value + bias
} Rounded;

// The integer nearest to x * factor. Adding a number whose last place is worth 1 does the rounding.
static Rounded round_product(Ir *ir, LLVMValueRef x, LLVMValueRef factor, int bias) {
  LLVMValueRef shifter = real(x, ldexp(1.5, fraction_bits(ir, x)) + bias);
  LLVMValueRef shifted = multiply_add(ir, x, factor, shifter);
  return (Rounded){subtract(ir, shifted, shifter), to_bits(ir, shifted)};
}

// The power of two whose biased exponent is in the low bits.
static LLVMValueRef power_of_two(Ir *ir, LLVMValueRef bits) {
  return from_bits(ir, shift_left(ir, bits, fraction_bits(ir, from_bits(ir, bits))));
}

static LLVMValueRef sign_bit(Ir *ir, LLVMValueRef x) { return bit_and(ir, to_bits(ir, x), ir_i32(ir, INT32_MIN)); }

static LLVMValueRef flip_sign(Ir *ir, LLVMValueRef x, LLVMValueRef sign) {
  return from_bits(ir, bit_xor(ir, to_bits(ir, x), sign));
}

// x * 2^n, where n has twice the bias: 2^n alone may not be a float, but each half of it is.
static LLVMValueRef scale(Ir *ir, LLVMValueRef x, Rounded n) {
  LLVMValueRef shorter = ir->intrinsics->scale ? ir->intrinsics->scale(ir, x, n.value) : NULL;
  if (shorter)
    return shorter;
  LLVMValueRef half = shift_right(ir, n.bits, 1);
  return multiply(ir, multiply(ir, x, power_of_two(ir, half)), power_of_two(ir, subtract(ir, n.bits, half)));
}

// x - n log(2), with log(2) in two parts.
static LLVMValueRef less_doublings(Ir *ir, LLVMValueRef x, Rounded n) {
  LLVMValueRef r = multiply_add(ir, n.value, real(x, -(float)M_LN2), x);
  return multiply_add(ir, n.value, real(x, (float)M_LN2 - M_LN2), r);
}

// exp(x) = 2^n exp(r), where x = n log(2) + r.
static LLVMValueRef exp_of_moderate(Ir *ir, LLVMValueRef x) {
  Rounded n = round_product(ir, x, real(x, M_LOG2E), 2 * F32_BIAS);
  return scale(ir, POLYNOMIAL(ir, less_doublings(ir, x, n), exp_terms), n);
}

LLVMValueRef emit_exp(Ir *ir, LLVMValueRef x) {
  const double underflows = -105, overflows = 89;
  return exp_of_moderate(ir, at_most(ir, at_least(ir, x, underflows), overflows));
}

// expm1(x) = 2 (h p + h - 1/2), where p = expm1(r) and h = 2^(n - 1), as 2^n may not be a float. Near zero h is 1/2, so
// nothing cancels.
LLVMValueRef emit_expm1(Ir *ir, LLVMValueRef x) {
  const double saturates = -20, overflows = 89, is_its_own = 0x1p-25;
  LLVMValueRef a = at_most(ir, at_least(ir, x, saturates), overflows);
  Rounded n = round_product(ir, a, real(x, M_LOG2E), F32_BIAS - 1);
  LLVMValueRef r = less_doublings(ir, a, n), h = power_of_two(ir, n.bits);
  LLVMValueRef p = multiply_add(ir, multiply(ir, r, r), POLYNOMIAL(ir, r, expm1_terms), r);
  LLVMValueRef half = multiply_add(ir, h, p, subtract(ir, h, real(x, 0.5)));
  LLVMValueRef size = magnitude(ir, x), own = multiply_add(ir, x, size, x); // rounds to x, but flushes a denormal
  return choose(ir, compare_to(ir, size, LLVMRealOLT, is_its_own), own, add(ir, half, half));
}

// What to add to the bits of a positive x to bring it into [sqrt(1/2), sqrt(2)): -k << 23, to divide by 2^k.
static LLVMValueRef step_toward_one(Ir *ir, LLVMValueRef x) {
  const int32_t below_sqrt2 = 0x3fb504f2;
  LLVMValueRef distance = subtract(ir, ir_i32(ir, below_sqrt2), to_bits(ir, x));
  return bit_and(ir, distance, ir_i32(ir, -(1 << F32_FRACTION_BITS)));
}

static LLVMValueRef take_step(Ir *ir, LLVMValueRef x, LLVMValueRef step) {
  return from_bits(ir, add(ir, to_bits(ir, x), step));
}

// A step as a float is k times this.
#define STEP_PER_DOUBLING (-0x1p23)

// `ordinary` where x is positive and finite; elsewhere log(x), which is infinite or NaN.
static LLVMValueRef with_log_edges(Ir *ir, LLVMValueRef x, LLVMValueRef ordinary) {
  LLVMValueRef shorter = ir->intrinsics->with_log_edges ? ir->intrinsics->with_log_edges(ir, x, ordinary) : NULL;
  if (shorter)
    return shorter;
  LLVMValueRef result = choose(ir, compare_to(ir, x, LLVMRealOLT, FLT_MIN), real(x, -INFINITY), ordinary);
  result = choose(ir, compare_to(ir, x, LLVMRealOGT, FLT_MAX), x, result);
  return nan_where(ir, compare_to(ir, x, LLVMRealULT, 0), result);
}

// log(2^k (1 + f))
static LLVMValueRef log_of_parts(Ir *ir, LLVMValueRef step, LLVMValueRef f) {
  LLVMValueRef leading =
      multiply_add(ir, convert(ir, LLVMSIToFP, step, ir->f32), real(f, M_LN2 / STEP_PER_DOUBLING), f);
  return multiply_add(ir, multiply(ir, f, f), POLYNOMIAL(ir, f, log_terms), leading);
}

LLVMValueRef emit_log_of_positive(Ir *ir, LLVMValueRef x) {
  LLVMValueRef step = step_toward_one(ir, x);
  return log_of_parts(ir, step, subtract(ir, take_step(ir, x, step), real(x, 1)));
}

LLVMValueRef emit_log(Ir *ir, LLVMValueRef x) { return with_log_edges(ir, x, emit_log_of_positive(ir, x)); }

// Only k comes from the rounded 1 + x: f = x / 2^k - (1 - 1 / 2^k) keeps the bits of x that the sum loses.
LLVMValueRef emit_log1p(Ir *ir, LLVMValueRef x) {
  LLVMValueRef sum = add(ir, x, real(x, 1)), step = step_toward_one(ir, sum);
  LLVMValueRef four_scaled = take_step(ir, real(x, 4), step); // 1 / 2^k itself may be below the least float
  LLVMValueRef f = subtract(ir, take_step(ir, x, step), multiply_add(ir, four_scaled, real(x, -0.25), real(x, 1)));
  return with_log_edges(ir, sum, log_of_parts(ir, step, f));
}

// tanh(a) = (1 - e) / (1 + e), where e = exp(-2a) = s (1 - 2p) and s is a power of two. Near zero s is 1, so the
// numerator is exactly 2p and nothing cancels.
LLVMValueRef emit_tanh(Ir *ir, LLVMValueRef x) {
  const double saturates = 10;
  LLVMValueRef a = at_most(ir, magnitude(ir, x), saturates), half = real(x, 0.5);
  Rounded n = round_product(ir, a, real(x, -2 * M_LOG2E), F32_BIAS);
  LLVMValueRef r = multiply_add(ir, n.value, real(x, M_LN2 / 2), a), s = power_of_two(ir, n.bits);
  LLVMValueRef p = multiply_add(ir, multiply(ir, r, r), POLYNOMIAL(ir, r, tanh_terms), r);
  LLVMValueRef numerator = multiply_add(ir, s, p, multiply_add(ir, s, real(x, -0.5), half));
  LLVMValueRef denominator = multiply_add(ir, negate(ir, s), p, multiply_add(ir, s, half, half));
  return flip_sign(ir, divide(ir, numerator, denominator), sign_bit(ir, x));
}

LLVMValueRef emit_erf(Ir *ir, LLVMValueRef x) {
  const double saturates = 4;
  LLVMValueRef a = at_most(ir, magnitude(ir, x), saturates), one = real(x, 1);
  LLVMValueRef near = multiply_add(ir, a, POLYNOMIAL(ir, multiply(ir, a, a), erf_near_terms), a);
  LLVMValueRef far = subtract(ir, one, exp_of_moderate(ir, POLYNOMIAL(ir, subtract(ir, a, one), erf_far_terms)));
  return flip_sign(ir, choose(ir, compare_to(ir, a, LLVMRealOLT, 1), near, far), sign_bit(ir, x));
}

typedef struct {
  LLVMValueRef rest; // an f64, at most a little over 1/2 in size
  LLVMValueRef odd;  // n's last bit, in the place of an f64's sign
} HalfTurns;

// |x| = (n + rest) pi, for every finite x: its size chooses the bits of 1 / pi that matter.
static HalfTurns count_half_turns(Ir *ir, LLVMValueRef x) {
  LLVMValueRef a = convert(ir, LLVMFPExt, magnitude(ir, x), ir->f64);
  LLVMValueRef high = real(a, inverse_pi[0].high), low = real(a, inverse_pi[0].low);
  for (int i = 1; i < COUNT_OF(inverse_pi); i++) {
    LLVMValueRef reaches = compare_to(ir, a, LLVMRealOGE, inverse_pi[i].from);
    high = choose(ir, reaches, real(a, inverse_pi[i].high), high);
    low = choose(ir, reaches, real(a, inverse_pi[i].low), low);
  }
  Rounded n = round_product(ir, a, high, 0);
  LLVMValueRef rest = multiply_add(ir, a, low, multiply_add(ir, a, high, negate(ir, n.value)));
  return (HalfTurns){rest, shift_left(ir, n.bits, 63)};
}

static LLVMValueRef sin_of_half_turns(Ir *ir, HalfTurns angle) {
  LLVMValueRef f = angle.rest, sine = multiply(ir, f, POLYNOMIAL(ir, multiply(ir, f, f), sin_f64_terms));
  return convert(ir, LLVMFPTrunc, flip_sign(ir, sine, angle.odd), ir->f32);
}

LLVMValueRef emit_sin(Ir *ir, LLVMValueRef x) {
  return flip_sign(ir, sin_of_half_turns(ir, count_half_turns(ir, x)), sign_bit(ir, x));
}

LLVMValueRef emit_cos(Ir *ir, LLVMValueRef x) {
  HalfTurns angle = count_half_turns(ir, x);
  angle.rest = subtract(ir, real(angle.rest, 0.5), magnitude(ir, angle.rest));
  return sin_of_half_turns(ir, angle);
}

// cos(2 pi t) = sin(2 pi (|t - 1/2| - 1/4)), and both subtractions are exact.
LLVMValueRef emit_cos_of_turns(Ir *ir, LLVMValueRef t) {
  LLVMValueRef folded = subtract(ir, magnitude(ir, subtract(ir, t, real(t, 0.5))), real(t, 0.25));
  return multiply(ir, folded, POLYNOMIAL(ir, multiply(ir, folded, folded), sin_turns_terms));
}

// Of an f32 that is not negative.
static LLVMValueRef log2_in_f64(Ir *ir, LLVMValueRef x) {
  LLVMValueRef step = step_toward_one(ir, x);
  LLVMValueRef k = multiply(ir, convert(ir, LLVMSIToFP, step, ir->f32), real(x, 1 / STEP_PER_DOUBLING));
  LLVMValueRef m = convert(ir, LLVMFPExt, take_step(ir, x, step), ir->f64);
  LLVMValueRef s = divide(ir, subtract(ir, m, real(m, 1)), add(ir, m, real(m, 1)));
  return multiply_add(ir, s, POLYNOMIAL(ir, multiply(ir, s, s), log2_f64_terms),
                      convert(ir, LLVMFPExt, with_log_edges(ir, x, k), ir->f64));
}

// Of an f64, rounded to an f32.
static LLVMValueRef exp2_in_f64(Ir *ir, LLVMValueRef x) {
  const double beyond_f32 = 200;
  x = at_most(ir, at_least(ir, x, -beyond_f32), beyond_f32);
  Rounded n = round_product(ir, x, real(x, 1), F64_BIAS);
  LLVMValueRef power = multiply(ir, POLYNOMIAL(ir, subtract(ir, x, n.value), exp2_f64_terms), power_of_two(ir, n.bits));
  return convert(ir, LLVMFPTrunc, power, ir->f32);
}

static LLVMValueRef is_whole(Ir *ir, LLVMValueRef x) { // as an infinity is
  return compare_reals(ir, LLVMRealOEQ, intrinsic(ir, "llvm.trunc", 1, &x), x);
}

// In f64, since the exponent multiplies the logarithm's error.
LLVMValueRef emit_pow(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  LLVMValueRef a = magnitude(ir, x);
  LLVMValueRef result = exp2_in_f64(ir, multiply(ir, log2_in_f64(ir, a), convert(ir, LLVMFPExt, y, ir->f64)));

  LLVMValueRef whole = is_whole(ir, y), odd = bit_xor(ir, whole, is_whole(ir, multiply(ir, y, real(y, 0.5))));
  LLVMValueRef unit_base = compare_to(ir, choose(ir, whole, a, x), LLVMRealOEQ, 1);
  result = choose(ir, bit_or(ir, unit_base, compare_to(ir, y, LLVMRealOEQ, 0)), real(x, 1), result);
  result = flip_sign(ir, result, choose(ir, bit_and(ir, whole, odd), sign_bit(ir, x), ir_i32(ir, 0)));

  LLVMValueRef negative = bit_and(ir, compare_to(ir, x, LLVMRealOLT, 0), compare_to(ir, x, LLVMRealOGT, -INFINITY));
  return nan_where(ir, bit_and(ir, negative, LLVMBuildNot(ir->builder, whole, "")), result);
}

// An infinity becomes a number so large that it acts as one beside any f32, and that gives 1 when divided by itself.
static LLVMValueRef finite_magnitude(Ir *ir, LLVMValueRef x) {
  return at_most(ir, convert(ir, LLVMFPExt, magnitude(ir, x), ir->f64), 0x1p400);
}

// In f64. Reflections bring the point into the first octant, and above pi / 8 it is turned back by pi / 4.
LLVMValueRef emit_atan2(Ir *ir, LLVMValueRef y, LLVMValueRef x) {
  LLVMValueRef up = finite_magnitude(ir, y), across = finite_magnitude(ir, x);
  LLVMValueRef is_steep = compare_reals(ir, LLVMRealOGT, up, across), low = choose(ir, is_steep, across, up);
  LLVMValueRef high = at_least(ir, choose(ir, is_steep, up, across), 0x1p-400); // so that 0 / 0 is 0
  LLVMValueRef turns = compare_reals(ir, LLVMRealOGT, low, multiply(ir, high, real(high, M_SQRT2 - 1)));
  LLVMValueRef rise = choose(ir, turns, subtract(ir, low, high), low);
  LLVMValueRef t = divide(ir, rise, choose(ir, turns, add(ir, low, high), high)), squared = multiply(ir, t, t);
  LLVMValueRef angle = multiply_add(ir, multiply(ir, t, squared), POLYNOMIAL(ir, squared, atan_f64_terms), t);
  angle = choose(ir, turns, add(ir, angle, real(t, M_PI_4)), angle);
  angle = choose(ir, is_steep, subtract(ir, real(t, M_PI_2), angle), angle);
  LLVMValueRef is_left = compare_integers(ir, LLVMIntSLT, to_bits(ir, x), ir_i32(ir, 0));
  angle = choose(ir, is_left, subtract(ir, real(t, M_PI), angle), angle);
  return flip_sign(ir, convert(ir, LLVMFPTrunc, angle, ir->f32), sign_bit(ir, y));
}

// Long division in f64, with digits of 43 bits: six cover the quotient of any two f32. Each remainder has few more bits
// than an f32, so every step is exact.
LLVMValueRef emit_fmod(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  enum { DIGITS = 6, DIGIT_BITS = 43 };
  LLVMValueRef rest = convert(ir, LLVMFPExt, magnitude(ir, x), ir->f64), divisor = finite_magnitude(ir, y);
  LLVMValueRef inverse = divide(ir, real(divisor, 1), divisor);
  for (int place = (DIGITS - 1) * DIGIT_BITS; place >= 0; place -= DIGIT_BITS) {
    Rounded digit = round_product(ir, rest, multiply(ir, inverse, real(rest, ldexp(1, -place))), 0);
    rest = multiply_add(ir, digit.value, multiply(ir, divisor, real(rest, -ldexp(1, place))), rest);
  }
  rest = choose(ir, compare_to(ir, rest, LLVMRealOLT, 0), add(ir, rest, divisor), rest);
  return flip_sign(ir, convert(ir, LLVMFPTrunc, rest, ir->f32), sign_bit(ir, x));
}
