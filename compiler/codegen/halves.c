// LLVM never sees a 16-bit float. It would turn the work around a conversion into f16 arithmetic, which falls apart
// into scalars or flushes subnormals; and for bf16 it would call a library that gcc 12 lacks.
#include "codegen/halves.h"

#include "codegen/arithmetic.h"
#include "common/quantize.h"

enum { HALF_BITS = 16, BF16_NAN = 0x7fc0 };

// For an instruction set without conversions. A subnormal f16 goes by way of its count of 2^-24, so that no f32 is one.
enum { F16_FRACTION_BITS = 10, F16_BIAS = 15, F16_INFINITY = 0x7c00, F16_NAN = 0x7e00, F16_SIGN = 0x8000 };
enum { DROPPED_BITS = F32_FRACTION_BITS - F16_FRACTION_BITS, REBIAS = (F32_BIAS - F16_BIAS) << F32_FRACTION_BITS };

static LLVMValueRef widen_f16(Ir *ir, LLVMValueRef bits) {
  bits = convert(ir, LLVMZExt, bits, ir->i32);
  LLVMValueRef sign = bit_and(ir, bits, ir_i32(ir, F16_SIGN)), size = bit_xor(ir, bits, sign);
  LLVMValueRef is_finite = compare_integers(ir, LLVMIntSLT, size, ir_i32(ir, F16_INFINITY));
  LLVMValueRef rebias = choose(ir, is_finite, ir_i32(ir, REBIAS), ir_i32(ir, 2L * REBIAS));
  LLVMValueRef normal = add(ir, shift_left(ir, size, DROPPED_BITS), rebias);
  LLVMValueRef subnormal = multiply(ir, convert(ir, LLVMSIToFP, size, ir->f32), LLVMConstReal(ir->f32, 0x1p-24));
  LLVMValueRef is_subnormal = compare_integers(ir, LLVMIntSLT, size, ir_i32(ir, 1 << F16_FRACTION_BITS));
  return from_bits(
      ir, bit_or(ir, choose(ir, is_subnormal, to_bits(ir, subnormal), normal), shift_left(ir, sign, HALF_BITS)));
}

// To nearest, with ties to even. The low bits that are rounded away are left as they come.
static LLVMValueRef round_off(Ir *ir, LLVMValueRef bits, int places) {
  LLVMValueRef is_odd = bit_and(ir, shift_right(ir, bits, places), ir_i32(ir, 1));
  return add(ir, add(ir, bits, ir_i32(ir, (1 << (places - 1)) - 1)), is_odd);
}

static LLVMValueRef narrow_to_f16(Ir *ir, LLVMValueRef x) {
  LLVMValueRef size = at_most(ir, magnitude(ir, x), 0x1p16), shifter = real(x, 0.5); // whose last place is 2^-24
  LLVMValueRef normal = round_off(ir, subtract(ir, to_bits(ir, size), ir_i32(ir, REBIAS)), DROPPED_BITS);
  LLVMValueRef subnormal = subtract(ir, to_bits(ir, add(ir, size, shifter)), to_bits(ir, shifter));
  LLVMValueRef bits =
      choose(ir, compare_to(ir, size, LLVMRealOLT, 0x1p-14), subnormal, shift_right(ir, normal, DROPPED_BITS));
  LLVMValueRef sign = bit_and(ir, shift_right(ir, to_bits(ir, x), HALF_BITS), ir_i32(ir, F16_SIGN));
  return convert(ir, LLVMTrunc, bit_or(ir, choose(ir, is_nan(ir, x), ir_i32(ir, F16_NAN), bits), sign), ir->i16);
}

LLVMValueRef half_from_bits(Ir *ir, Type type, LLVMValueRef bits) {
  if (type == TYPE_BF16)
    return from_bits(ir, shift_left(ir, convert(ir, LLVMZExt, bits, ir->i32), HALF_BITS));
  return (ir->intrinsics->f16_from_bits ? ir->intrinsics->f16_from_bits : widen_f16)(ir, bits);
}

LLVMValueRef half_to_bits(Ir *ir, Type type, LLVMValueRef x) {
  if (type == TYPE_BF16)
    return convert(ir, LLVMTrunc, shift_right(ir, to_bits(ir, x), HALF_BITS), ir->i16);
  return (ir->intrinsics->f16_to_bits ? ir->intrinsics->f16_to_bits : narrow_to_f16)(ir, x);
}

// Some instructions for bf16 flush subnormals, so a target may have none to offer.
LLVMValueRef round_to_half(Ir *ir, Type type, LLVMValueRef x) {
  if (type == TYPE_F16)
    return half_from_bits(ir, type, half_to_bits(ir, type, x));
  if (ir->intrinsics->bf16_to_bits)
    return half_from_bits(ir, type, ir->intrinsics->bf16_to_bits(ir, x));
  LLVMValueRef bits = round_off(ir, to_bits(ir, x), HALF_BITS);
  bits = choose(ir, is_nan(ir, x), ir_i32(ir, BF16_NAN << HALF_BITS), bits);
  return from_bits(ir, bit_and(ir, bits, ir_i32(ir, -(1 << HALF_BITS))));
}

LLVMValueRef round_to_narrow(Ir *ir, Type type, LLVMValueRef x) {
  if (is_half(type))
    return round_to_half(ir, type, x);
  x = at_most(ir, at_least(ir, choose(ir, is_nan(ir, x), real(x, 0), x), -MAX_QUANTIZED), MAX_QUANTIZED);
  LLVMValueRef whole = real(x, 0x1.8p23); // the sum has no fraction bits
  return subtract(ir, add(ir, x, whole), whole);
}

LLVMValueRef narrow_from_bits(Ir *ir, Type type, LLVMValueRef bits) {
  if (is_half(type))
    return half_from_bits(ir, type, bits);
  return convert(ir, LLVMSIToFP, convert(ir, LLVMSExt, bits, ir->i32), ir->f32);
}

LLVMValueRef narrow_to_bits(Ir *ir, Type type, LLVMValueRef x) {
  if (is_half(type))
    return half_to_bits(ir, type, x);
  return convert(ir, LLVMTrunc, convert(ir, LLVMFPToSI, x, ir->i32), ir->i8);
}
