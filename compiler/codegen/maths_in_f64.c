// Sines, powers, angles and remainders of f32, worked out in f64.
#include "codegen/maths_steps.h"
#include "codegen/polynomials.h"

// Arm flushes before it rounds, and so would lose a result that falls short of the least float by the polynomial's
// error.
static LLVMValueRef to_f32(Ir *ir, LLVMValueRef x) {
  return convert(ir, LLVMFPTrunc, add(ir, x, real(x, FLT_MIN * 0x1p-31)), ir->f32);
}

typedef struct {
  LLVMValueRef rest; // an f64, at most a little over 1/2 in size
  LLVMValueRef odd;  // n's last bit, in the place of an f64's sign
} HalfTurns;

// x = (n + rest) pi, for every finite x: its size chooses the bits of 1 / pi that matter.
static HalfTurns count_half_turns(Ir *ir, LLVMValueRef x) {
  LLVMValueRef a = convert(ir, LLVMFPExt, x, ir->f64);
  LLVMValueRef high = real(a, inverse_pi[0].high), low = real(a, inverse_pi[0].low);
  for (int i = 1; i < COUNT_OF(inverse_pi); i++) {
    LLVMValueRef reaches = compare_to(ir, a, LLVMRealOGE, inverse_pi[i].from);
    high = choose(ir, reaches, real(a, inverse_pi[i].high), high);
    low = choose(ir, reaches, real(a, inverse_pi[i].low), low);
  }
  Rounded n = round_product(ir, a, high, 0);
  LLVMValueRef rest = fused_multiply_add(ir, a, low, fused_multiply_add(ir, a, high, negate(ir, n.value)));
  return (HalfTurns){rest, shift_left(ir, n.bits, 63)};
}

static LLVMValueRef sin_of_half_turns(Ir *ir, HalfTurns angle) {
  LLVMValueRef f = angle.rest, sine = multiply(ir, f, POLYNOMIAL(ir, multiply(ir, f, f), sin_f64_terms));
  return to_f32(ir, flip_sign(ir, sine, angle.odd));
}

static LLVMValueRef sine(Ir *ir, LLVMValueRef x) { return sin_of_half_turns(ir, count_half_turns(ir, x)); }

static LLVMValueRef cosine(Ir *ir, LLVMValueRef x) {
  HalfTurns angle = count_half_turns(ir, x);
  angle.rest = subtract(ir, real(angle.rest, 0.5), magnitude(ir, angle.rest));
  return sin_of_half_turns(ir, angle);
}

// Of an f32 that is not negative.
static LLVMValueRef log2_in_f64(Ir *ir, LLVMValueRef x) {
  Reduced parts = reduce_for_log(ir, x);
  LLVMValueRef k = multiply(ir, convert(ir, LLVMSIToFP, parts.step, ir->f32), real(x, 1 / STEP_PER_DOUBLING));
  LLVMValueRef m = convert(ir, LLVMFPExt, parts.mantissa, ir->f64);
  LLVMValueRef s = divide(ir, subtract(ir, m, real(m, 1)), add(ir, m, real(m, 1)));
  return multiply_add(ir, s, POLYNOMIAL(ir, multiply(ir, s, s), log2_f64_terms),
                      convert(ir, LLVMFPExt, with_log_edges(ir, x, k), ir->f64));
}

// Of an f64, rounded to an f32.
static LLVMValueRef exp2_in_f64(Ir *ir, LLVMValueRef x) {
  const double beyond_f32 = 200;
  x = at_most(ir, at_least(ir, x, -beyond_f32), beyond_f32);
  Rounded n = round_product(ir, x, real(x, 1), F64_BIAS);
  LLVMValueRef result =
      multiply(ir, POLYNOMIAL(ir, subtract(ir, x, n.value), exp2_f64_terms), power_of_two(ir, n.bits));
  return to_f32(ir, result);
}

// The exponent multiplies the logarithm's error.
static LLVMValueRef power(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  return exp2_in_f64(ir, multiply(ir, log2_in_f64(ir, x), convert(ir, LLVMFPExt, y, ir->f64)));
}

// An infinity becomes a number so large that it acts as one beside any f32, and that gives 1 when divided by itself.
static LLVMValueRef finite_f64(Ir *ir, LLVMValueRef x) {
  return at_most(ir, convert(ir, LLVMFPExt, x, ir->f64), 0x1p400);
}

// Reflections bring the point into the first octant, and above pi / 8 it is turned back by pi / 4.
static LLVMValueRef angle_of(Ir *ir, LLVMValueRef y, LLVMValueRef x, LLVMValueRef is_left) {
  LLVMValueRef up = finite_f64(ir, y), across = finite_f64(ir, x);
  LLVMValueRef is_steep = compare_reals(ir, LLVMRealOGT, up, across), low = choose(ir, is_steep, across, up);
  LLVMValueRef high = at_least(ir, choose(ir, is_steep, up, across), 0x1p-400); // so that 0 / 0 is 0
  LLVMValueRef turns = compare_reals(ir, LLVMRealOGT, low, multiply(ir, high, real(high, M_SQRT2 - 1)));
  LLVMValueRef rise = choose(ir, turns, subtract(ir, low, high), low);
  LLVMValueRef t = divide(ir, rise, choose(ir, turns, add(ir, low, high), high)), squared = multiply(ir, t, t);
  LLVMValueRef angle = multiply_add(ir, multiply(ir, t, squared), POLYNOMIAL(ir, squared, atan_f64_terms), t);
  angle = choose(ir, turns, add(ir, angle, real(t, M_PI_4)), angle);
  angle = choose(ir, is_steep, subtract(ir, real(t, M_PI_2), angle), angle);
  angle = choose(ir, is_left, subtract(ir, real(t, M_PI), angle), angle);
  return convert(ir, LLVMFPTrunc, angle, ir->f32);
}

// Long division, with digits of 43 bits: six cover the quotient of any two f32. Each remainder has few more bits
// than an f32, so every step is exact.
static LLVMValueRef remainder_of(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  enum { DIGITS = 6, DIGIT_BITS = 43 };
  LLVMValueRef rest = convert(ir, LLVMFPExt, x, ir->f64), divisor = finite_f64(ir, y);
  LLVMValueRef inverse = divide(ir, real(divisor, 1), divisor);
  for (int place = (DIGITS - 1) * DIGIT_BITS; place >= 0; place -= DIGIT_BITS) {
    Rounded digit = round_product(ir, rest, multiply(ir, inverse, real(rest, ldexp(1, -place))), 0);
    rest = fused_multiply_add(ir, digit.value, multiply(ir, divisor, real(rest, -ldexp(1, place))), rest);
  }
  rest = choose(ir, compare_to(ir, rest, LLVMRealOLT, 0), add(ir, rest, divisor), rest);
  return convert(ir, LLVMFPTrunc, rest, ir->f32);
}

const WideMaths maths_in_f64 = {sine, cosine, power, angle_of, remainder_of};
