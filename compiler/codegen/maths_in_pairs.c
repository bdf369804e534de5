// Sines, powers, angles and remainders of f32, for a processor without f64. They take the steps and the polynomials of
// maths_in_f64.c, in double-word arithmetic: a number is the sum of two f32, which hold about 47 bits.
#include "codegen/maths_steps.h"
#include "codegen/polynomials.h"

typedef struct {
  LLVMValueRef high, low;
} Pair;

static Pair exactly(LLVMValueRef x) { return (Pair){x, real(x, 0)}; }
static Pair constant(Ir *ir, double x) {
  return (Pair){LLVMConstReal(ir->f32, x), LLVMConstReal(ir->f32, x - (float)x)};
}
static Pair negated(Ir *ir, Pair x) { return (Pair){negate(ir, x.high), negate(ir, x.low)}; }

static Pair either(Ir *ir, LLVMValueRef condition, Pair if_true, Pair if_false) {
  return (Pair){choose(ir, condition, if_true.high, if_false.high), choose(ir, condition, if_true.low, if_false.low)};
}

// The high word of the result is the sum, rounded.
static Pair sum(Ir *ir, Pair a, Pair b) {
  LLVMValueRef leading = add(ir, a.high, b.high);
  LLVMValueRef rest = add(ir, error_of_sum(ir, a.high, b.high, leading), add(ir, a.low, b.low));
  LLVMValueRef high = add(ir, leading, rest);
  return (Pair){high, subtract(ir, rest, subtract(ir, high, leading))};
}

static Pair product(Ir *ir, Pair a, Pair b) {
  LLVMValueRef high = multiply(ir, a.high, b.high), low = fused_multiply_add(ir, a.high, b.high, negate(ir, high));
  return (Pair){high, multiply_add(ir, a.high, b.low, multiply_add(ir, a.low, b.high, low))};
}

static Pair ratio(Ir *ir, Pair a, Pair b) {
  LLVMValueRef high = divide(ir, a.high, b.high), less = negate(ir, high);
  LLVMValueRef rest = multiply_add(ir, less, b.low, add(ir, fused_multiply_add(ir, less, b.high, a.high), a.low));
  return (Pair){high, divide(ir, rest, b.high)};
}

#define HORNER(ir, x, terms) horner(ir, x, COUNT_OF(terms), terms)

static Pair horner(Ir *ir, Pair x, int count, const double *terms) {
  Pair first = constant(ir, terms[0]);
  return count == 1 ? first : sum(ir, first, product(ir, x, horner(ir, x, count - 1, terms + 1)));
}

static LLVMValueRef exponent_of(Ir *ir, LLVMValueRef x) { return shift_right(ir, to_bits(ir, x), F32_FRACTION_BITS); }

// x with another biased exponent.
static LLVMValueRef with_exponent(Ir *ir, LLVMValueRef x, int exponent) {
  LLVMValueRef fraction = bit_and(ir, to_bits(ir, x), ir_i32(ir, (1 << F32_FRACTION_BITS) - 1));
  return from_bits(ir, bit_or(ir, fraction, ir_i32(ir, exponent << F32_FRACTION_BITS)));
}

// Sines

#define TINY_ANGLE 0x1p-13 // its cosine rounds to 1, and its sine to itself

// Payne and Hanek's reduction: x / pi modulo 2, in units of 2^-63. The exponent picks the 96 bits of 1 / pi that
// matter.
static LLVMValueRef count_half_turns(Ir *ir, LLVMValueRef x) {
  enum { WORDS = 3, GREATEST_EXPONENT = 2 * F32_BIAS };
  x = at_least(ir, x, TINY_ANGLE);
  LLVMValueRef shift = subtract(ir, ir_i32(ir, GREATEST_EXPONENT), exponent_of(ir, x)), words[WORDS + 1];
  for (int i = 0; i <= WORDS; i++) {
    words[i] = ir_i32(ir, inverse_pi_words[i]);
    for (int skipped = 1; skipped + WORDS < COUNT_OF(inverse_pi_words); skipped++)
      words[i] = choose(ir, compare_integers(ir, LLVMIntSGE, shift, ir_i32(ir, 32L * skipped)),
                        ir_i32(ir, inverse_pi_words[skipped + i]), words[i]);
  }
  LLVMValueRef mantissa = convert(ir, LLVMZExt, to_bits(ir, with_exponent(ir, x, 1)), ir->i64), terms[WORDS];
  for (int i = 0; i < WORDS; i++) {
    LLVMValueRef word = intrinsic(ir, "llvm.fshr", 3, (LLVMValueRef[]){words[i + 1], words[i], shift});
    terms[i] = multiply(ir, mantissa, convert(ir, LLVMZExt, word, ir->i64));
  }
  return add(ir, add(ir, shift_left(ir, terms[2], 32), terms[1]), shift_right(ir, terms[0], 32));
}

static LLVMValueRef as_fraction(Ir *ir, LLVMValueRef bits, int64_t mask, double unit) {
  LLVMValueRef whole = bit_and(ir, convert(ir, LLVMTrunc, bits, ir->i32), ir_i32(ir, mask));
  return multiply(ir, convert(ir, LLVMSIToFP, whole, ir->f32), LLVMConstReal(ir->f32, unit));
}

// Of x and so many quarter turns more.
static LLVMValueRef sine_after(Ir *ir, LLVMValueRef x, int64_t quarters) {
  const int64_t quarter = INT64_C(1) << 62;
  LLVMValueRef turns = add(ir, count_half_turns(ir, x), ir_i64(ir, quarters * quarter)),
               rest = shift_left(ir, turns, 1);
  LLVMValueRef odd = convert(ir, LLVMTrunc, shift_right(ir, add(ir, turns, ir_i64(ir, quarter)), 32), ir->i32);
  Pair f = sum(ir, exactly(as_fraction(ir, shift_right(ir, rest, 32), -0x100, 0x1p-32)),
               exactly(as_fraction(ir, shift_right(ir, rest, 16), 0xffffff, 0x1p-48)));
  f = sum(ir, f, exactly(as_fraction(ir, rest, 0xffff, 0x1p-64)));
  Pair sine = product(ir, f, HORNER(ir, product(ir, f, f), sin_f64_terms));
  LLVMValueRef result = flip_sign(ir, add(ir, sine.high, sine.low), bit_and(ir, odd, ir_i32(ir, INT32_MIN)));
  return nan_where(ir, compare_to(ir, x, LLVMRealUGT, FLT_MAX), result);
}

static LLVMValueRef sine(Ir *ir, LLVMValueRef x) {
  LLVMValueRef own = multiply_add(ir, multiply(ir, x, x), multiply(ir, x, real(x, -1.0 / 6)), x); // flushes a denormal
  return choose(ir, compare_to(ir, x, LLVMRealOLT, TINY_ANGLE), own, sine_after(ir, x, 0));
}

static LLVMValueRef cosine(Ir *ir, LLVMValueRef x) { return sine_after(ir, x, 1); }

// Powers

static LLVMValueRef power(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  const double beyond_f32 = 200;
  LLVMValueRef step = step_toward_one(ir, x), m = take_step(ir, x, step);
  LLVMValueRef k = multiply(ir, convert(ir, LLVMSIToFP, step, ir->f32), real(x, 1 / STEP_PER_DOUBLING));
  Pair s = ratio(ir, exactly(subtract(ir, m, real(m, 1))), sum(ir, exactly(m), constant(ir, 1)));
  Pair log = sum(ir, exactly(k), product(ir, s, HORNER(ir, product(ir, s, s), log2_f64_terms)));
  Pair t = product(ir, (Pair){with_log_edges(ir, x, log.high), log.low}, exactly(y));
  t.low = choose(ir, compare_to(ir, magnitude(ir, t.high), LLVMRealOLT, beyond_f32), t.low, real(x, 0));
  t.high = at_most(ir, at_least(ir, t.high, -beyond_f32), beyond_f32);
  Rounded n = round_product(ir, t.high, real(x, 1), 2 * F32_BIAS);
  Pair r = sum(ir, exactly(subtract(ir, t.high, n.value)), exactly(t.low));
  return scale(ir, HORNER(ir, r, exp2_f64_terms).high, n);
}

// Angles

// Of two sizes in order, which may be 0 or infinite. Small ones grow first, or the division's remainder would
// underflow.
static Pair slope(Ir *ir, LLVMValueRef low, LLVMValueRef high) {
  LLVMValueRef is_infinite = compare_to(ir, high, LLVMRealOGT, FLT_MAX), one = real(low, 1);
  LLVMValueRef zoom = choose(ir, compare_to(ir, high, LLVMRealOLT, 1), real(low, 0x1p64), one);
  low = choose(ir, is_infinite, choose(ir, compare_to(ir, low, LLVMRealOGT, FLT_MAX), one, real(low, 0)), low);
  high = choose(ir, bit_or(ir, is_infinite, compare_to(ir, high, LLVMRealOEQ, 0)), one, high);
  return ratio(ir, exactly(multiply(ir, low, zoom)), exactly(multiply(ir, high, zoom)));
}

static LLVMValueRef angle_of(Ir *ir, LLVMValueRef up, LLVMValueRef across, LLVMValueRef is_left) {
  LLVMValueRef is_steep = compare_reals(ir, LLVMRealOGT, up, across);
  Pair t = slope(ir, choose(ir, is_steep, across, up), choose(ir, is_steep, up, across));
  LLVMValueRef turns = compare_to(ir, t.high, LLVMRealOGT, M_SQRT2 - 1);
  t = either(ir, turns, ratio(ir, sum(ir, t, constant(ir, -1)), sum(ir, t, constant(ir, 1))), t);
  Pair squared = product(ir, t, t);
  Pair angle = sum(ir, t, product(ir, product(ir, t, squared), HORNER(ir, squared, atan_f64_terms)));
  angle = either(ir, turns, sum(ir, constant(ir, M_PI_4), angle), angle);
  angle = either(ir, is_steep, sum(ir, constant(ir, M_PI_2), negated(ir, angle)), angle);
  angle = either(ir, is_left, sum(ir, constant(ir, M_PI), negated(ir, angle)), angle);
  return nan_where(ir, bit_or(ir, is_nan(ir, up), is_nan(ir, across)), angle.high);
}

// Remainders

// Long division of the mantissas, with digits of 20 bits. Each remainder fits in an f32, so every step is exact.
static LLVMValueRef remainder_of(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  enum { DIGITS = 13, DIGIT_BITS = 20 };
  LLVMValueRef rest = with_exponent(ir, x, F32_BIAS), divisor = with_exponent(ir, y, F32_BIAS);
  LLVMValueRef left = subtract(ir, exponent_of(ir, x), exponent_of(ir, y)), inverse = divide(ir, real(x, 1), divisor);
  for (int i = 0; i < DIGITS; i++) {
    LLVMValueRef places = intrinsic(ir, "llvm.smin", 2, (LLVMValueRef[]){left, ir_i32(ir, DIGIT_BITS)});
    left = subtract(ir, left, places);
    rest = multiply(ir, rest, power_of_two(ir, add(ir, places, ir_i32(ir, F32_BIAS))));
    rest = fused_multiply_add(ir, round_product(ir, rest, inverse, 0).value, negate(ir, divisor), rest);
  }
  rest = choose(ir, compare_to(ir, rest, LLVMRealOLT, 0), add(ir, rest, divisor), rest);
  rest = choose(ir, compare_reals(ir, LLVMRealULT, x, y), x, multiply(ir, rest, power_of_two(ir, exponent_of(ir, y))));
  rest = choose(ir, compare_to(ir, rest, LLVMRealOLT, FLT_MIN), real(x, 0), rest);
  return nan_where(ir, bit_or(ir, compare_to(ir, x, LLVMRealUGT, FLT_MAX), compare_to(ir, y, LLVMRealULT, FLT_MIN)),
                   rest);
}

const WideMaths maths_in_pairs = {sine, cosine, power, angle_of, remainder_of};
