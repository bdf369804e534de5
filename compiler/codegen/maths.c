// Each function reduces its argument to a short interval, evaluates a polynomial there, and undoes the reduction.
// A float becomes an integer only by way of its bits, so no input can make poison. For two steps an instruction set
// may have a shorter form, with the same result.
#include "codegen/maths.h"

#include "codegen/maths_steps.h"
#include "codegen/polynomials.h"

// x - n log(2), with log(2) in two parts.
static LLVMValueRef less_doublings(Ir *ir, LLVMValueRef x, Rounded n) {
  LLVMValueRef r = fused_multiply_add(ir, n.value, real(x, -(float)M_LN2), x);
  return fused_multiply_add(ir, n.value, real(x, (float)M_LN2 - M_LN2), r);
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
  LLVMValueRef p = fused_multiply_add(ir, multiply(ir, r, r), POLYNOMIAL(ir, r, expm1_terms), r);
  LLVMValueRef half = fused_multiply_add(ir, h, p, subtract(ir, h, real(x, 0.5)));
  LLVMValueRef size = magnitude(ir, x), own = fused_multiply_add(ir, x, size, x); // rounds to x, but flushes a denormal
  return choose(ir, compare_to(ir, size, LLVMRealOLT, is_its_own), own, add(ir, half, half));
}

// log(2^k (1 + f))
static LLVMValueRef log_of_parts(Ir *ir, LLVMValueRef step, LLVMValueRef f) {
  LLVMValueRef leading =
      fused_multiply_add(ir, convert(ir, LLVMSIToFP, step, ir->f32), real(f, M_LN2 / STEP_PER_DOUBLING), f);
  return fused_multiply_add(ir, multiply(ir, f, f), POLYNOMIAL(ir, f, log_terms), leading);
}

LLVMValueRef emit_log_of_positive(Ir *ir, LLVMValueRef x) {
  Reduced parts = reduce_for_log(ir, x);
  return log_of_parts(ir, parts.step, subtract(ir, parts.mantissa, real(x, 1)));
}

LLVMValueRef emit_log(Ir *ir, LLVMValueRef x) { return with_log_edges(ir, x, emit_log_of_positive(ir, x)); }

// Only k comes from the rounded 1 + x: f = x / 2^k - (1 - 1 / 2^k) keeps the bits of x that the sum loses.
LLVMValueRef emit_log1p(Ir *ir, LLVMValueRef x) {
  LLVMValueRef sum = add(ir, x, real(x, 1)), step = step_toward_one(ir, sum);
  LLVMValueRef four_scaled = take_step(ir, real(x, 4), step); // 1 / 2^k itself may be below the least float
  LLVMValueRef f =
      subtract(ir, take_step(ir, x, step), fused_multiply_add(ir, four_scaled, real(x, -0.25), real(x, 1)));
  return with_log_edges(ir, sum, log_of_parts(ir, step, f));
}

// tanh(a) = (1 - e) / (1 + e), where e = exp(-2a) = s (1 - 2p) and s is a power of two. Near zero s is 1, so the
// numerator is exactly 2p and nothing cancels.
LLVMValueRef emit_tanh(Ir *ir, LLVMValueRef x) {
  const double saturates = 10;
  LLVMValueRef a = at_most(ir, magnitude(ir, x), saturates), half = real(x, 0.5);
  Rounded n = round_product(ir, a, real(x, -2 * M_LOG2E), F32_BIAS);
  LLVMValueRef r = fused_multiply_add(ir, n.value, real(x, M_LN2 / 2), a), s = power_of_two(ir, n.bits);
  LLVMValueRef p = fused_multiply_add(ir, multiply(ir, r, r), POLYNOMIAL(ir, r, tanh_terms), r);
  LLVMValueRef numerator = fused_multiply_add(ir, s, p, fused_multiply_add(ir, s, real(x, -0.5), half));
  LLVMValueRef denominator = fused_multiply_add(ir, negate(ir, s), p, fused_multiply_add(ir, s, half, half));
  return flip_sign(ir, divide(ir, numerator, denominator), sign_bit(ir, x));
}

LLVMValueRef emit_erf(Ir *ir, LLVMValueRef x) {
  const double saturates = 4;
  LLVMValueRef a = at_most(ir, magnitude(ir, x), saturates), one = real(x, 1);
  LLVMValueRef near = fused_multiply_add(ir, a, POLYNOMIAL(ir, multiply(ir, a, a), erf_near_terms), a);
  LLVMValueRef far = subtract(ir, one, exp_of_moderate(ir, POLYNOMIAL(ir, subtract(ir, a, one), erf_far_terms)));
  return flip_sign(ir, choose(ir, compare_to(ir, a, LLVMRealOLT, 1), near, far), sign_bit(ir, x));
}

// cos(2 pi t) = sin(2 pi (|t - 1/2| - 1/4)), and both subtractions are exact.
LLVMValueRef emit_cos_of_turns(Ir *ir, LLVMValueRef t) {
  LLVMValueRef folded = subtract(ir, magnitude(ir, subtract(ir, t, real(t, 0.5))), real(t, 0.25));
  return multiply(ir, folded, POLYNOMIAL(ir, multiply(ir, folded, folded), sin_turns_terms));
}

static const WideMaths *wide(const Ir *ir) { return ir->intrinsics->lacks_f64 ? &maths_in_pairs : &maths_in_f64; }

LLVMValueRef emit_sin(Ir *ir, LLVMValueRef x) {
  return flip_sign(ir, wide(ir)->sin(ir, magnitude(ir, x)), sign_bit(ir, x));
}

LLVMValueRef emit_cos(Ir *ir, LLVMValueRef x) { return wide(ir)->cos(ir, magnitude(ir, x)); }

static LLVMValueRef is_whole(Ir *ir, LLVMValueRef x) { // as an infinity is
  return compare_reals(ir, LLVMRealOEQ, intrinsic(ir, "llvm.trunc", 1, &x), x);
}

LLVMValueRef emit_pow(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  LLVMValueRef a = magnitude(ir, x);
  LLVMValueRef result = wide(ir)->pow(ir, a, y);

  LLVMValueRef whole = is_whole(ir, y), odd = bit_xor(ir, whole, is_whole(ir, multiply(ir, y, real(y, 0.5))));
  LLVMValueRef unit_base = compare_to(ir, choose(ir, whole, a, x), LLVMRealOEQ, 1);
  result = choose(ir, bit_or(ir, unit_base, compare_to(ir, y, LLVMRealOEQ, 0)), real(x, 1), result);
  result = flip_sign(ir, result, choose(ir, bit_and(ir, whole, odd), sign_bit(ir, x), ir_i32(ir, 0)));

  LLVMValueRef negative = bit_and(ir, compare_to(ir, x, LLVMRealOLT, 0), compare_to(ir, x, LLVMRealOGT, -INFINITY));
  return nan_where(ir, bit_and(ir, negative, LLVMBuildNot(ir->builder, whole, "")), result);
}

LLVMValueRef emit_atan2(Ir *ir, LLVMValueRef y, LLVMValueRef x) {
  LLVMValueRef is_left = compare_integers(ir, LLVMIntSLT, to_bits(ir, x), ir_i32(ir, 0));
  return flip_sign(ir, wide(ir)->atan2(ir, magnitude(ir, y), magnitude(ir, x), is_left), sign_bit(ir, y));
}

LLVMValueRef emit_fmod(Ir *ir, LLVMValueRef x, LLVMValueRef y) {
  return flip_sign(ir, wide(ir)->fmod(ir, magnitude(ir, x), magnitude(ir, y)), sign_bit(ir, x));
}
