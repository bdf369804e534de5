// Steps that the maths functions share.
#ifndef NNCC_CODEGEN_MATHS_STEPS_H
#define NNCC_CODEGEN_MATHS_STEPS_H

#include "codegen/arithmetic.h"

#include <float.h>
#include <math.h>

#define POLYNOMIAL(ir, x, terms) polynomial(ir, x, COUNT_OF(terms), terms)

// Horner's rule in x^2 over pairs of terms: one more instruction than in x, and half the latency.
static inline LLVMValueRef polynomial(Ir *ir, LLVMValueRef x, int count, const double *terms) {
  if (count == 1)
    return real(x, terms[0]);
  __auto_type step = ir_element_type(x) == ir->f32 ? fused_multiply_add : multiply_add; // an f64 has digits to spare
  LLVMValueRef pair = step(ir, x, real(x, terms[1]), real(x, terms[0]));
  return count == 2 ? pair : step(ir, multiply(ir, x, x), polynomial(ir, x, count - 2, terms + 2), pair);
}

static inline int fraction_bits(Ir *ir, LLVMValueRef x) {
  return ir_element_type(x) == ir->f32 ? F32_FRACTION_BITS : F64_FRACTION_BITS;
}

typedef struct {
  LLVMValueRef value; // as a float
  LLVMValueRef bits;  // an integer whose low bits hold value + bias
} Rounded;

// The integer nearest to x * factor. Adding a number whose last place is worth 1 does the rounding.
static inline Rounded round_product(Ir *ir, LLVMValueRef x, LLVMValueRef factor, int bias) {
  LLVMValueRef shifter = real(x, ldexp(1.5, fraction_bits(ir, x)) + bias);
  LLVMValueRef shifted = fused_multiply_add(ir, x, factor, shifter);
  return (Rounded){subtract(ir, shifted, shifter), to_bits(ir, shifted)};
}

// The power of two whose biased exponent is in the low bits.
static inline LLVMValueRef power_of_two(Ir *ir, LLVMValueRef bits) {
  return from_bits(ir, shift_left(ir, bits, fraction_bits(ir, from_bits(ir, bits))));
}

static inline LLVMValueRef sign_bit(Ir *ir, LLVMValueRef x) {
  return bit_and(ir, to_bits(ir, x), ir_i32(ir, INT32_MIN));
}

static inline LLVMValueRef flip_sign(Ir *ir, LLVMValueRef x, LLVMValueRef sign) {
  return from_bits(ir, bit_xor(ir, to_bits(ir, x), sign));
}

// x * 2^n, where n has twice the bias: 2^n alone may not be a float, but each half of it is.
static inline LLVMValueRef scale(Ir *ir, LLVMValueRef x, Rounded n) {
  LLVMValueRef shorter = ir->intrinsics->scale ? ir->intrinsics->scale(ir, x, n.value) : NULL;
  if (shorter)
    return shorter;
  LLVMValueRef half = shift_right(ir, n.bits, 1);
  return multiply(ir, multiply(ir, x, power_of_two(ir, half)), power_of_two(ir, subtract(ir, n.bits, half)));
}

// What to add to the bits of a positive x to bring it into [sqrt(1/2), sqrt(2)): -k << 23, to divide by 2^k.
static inline LLVMValueRef step_toward_one(Ir *ir, LLVMValueRef x) {
  const int32_t below_sqrt2 = 0x3fb504f2;
  LLVMValueRef distance = subtract(ir, ir_i32(ir, below_sqrt2), to_bits(ir, x));
  return bit_and(ir, distance, ir_i32(ir, -(1 << F32_FRACTION_BITS)));
}

static inline LLVMValueRef take_step(Ir *ir, LLVMValueRef x, LLVMValueRef step) {
  return from_bits(ir, add(ir, to_bits(ir, x), step));
}

// x = 2^k m, where the step is as above.
typedef struct {
  LLVMValueRef step, mantissa;
} Reduced;

static inline Reduced reduce_for_log(Ir *ir, LLVMValueRef x) {
  if (!ir->intrinsics->keeps_denormals) {
    LLVMValueRef step = step_toward_one(ir, x);
    return (Reduced){step, take_step(ir, x, step)};
  }
  LLVMValueRef is_denormal = compare_to(ir, x, LLVMRealOLT, FLT_MIN);
  x = choose(ir, is_denormal, multiply(ir, x, real(x, 0x1p24)), x);
  LLVMValueRef step = step_toward_one(ir, x);
  LLVMValueRef first_step = choose(ir, is_denormal, ir_i32(ir, 24 << F32_FRACTION_BITS), ir_i32(ir, 0));
  return (Reduced){add(ir, first_step, step), take_step(ir, x, step)};
}

// A step as a float is k times this.
#define STEP_PER_DOUBLING (-0x1p23)

// `ordinary` where x is positive and finite; elsewhere log(x), which is infinite or NaN.
static inline LLVMValueRef with_log_edges(Ir *ir, LLVMValueRef x, LLVMValueRef ordinary) {
  LLVMValueRef shorter = ir->intrinsics->with_log_edges ? ir->intrinsics->with_log_edges(ir, x, ordinary) : NULL;
  if (shorter)
    return shorter;
  double least = ir->intrinsics->keeps_denormals ? FLT_TRUE_MIN : FLT_MIN;
  LLVMValueRef result = choose(ir, compare_to(ir, x, LLVMRealOLT, least), real(x, -INFINITY), ordinary);
  result = choose(ir, compare_to(ir, x, LLVMRealOGT, FLT_MAX), x, result);
  return nan_where(ir, compare_to(ir, x, LLVMRealULT, 0), result);
}

// The functions that need more digits than an f32 has on the way. Each takes and gives f32.
typedef struct {
  LLVMValueRef (*sin)(Ir *ir, LLVMValueRef size); // of a number that is not negative
  LLVMValueRef (*cos)(Ir *ir, LLVMValueRef size);
  LLVMValueRef (*pow)(Ir *ir, LLVMValueRef size, LLVMValueRef y);
  LLVMValueRef (*atan2)(Ir *ir, LLVMValueRef up, LLVMValueRef across, LLVMValueRef is_left); // of two such numbers
  LLVMValueRef (*fmod)(Ir *ir, LLVMValueRef size, LLVMValueRef divisor);
} WideMaths;

extern const WideMaths maths_in_f64, maths_in_pairs;

#endif
