// LLVM never sees a 16-bit float. It would turn the work around a conversion into f16 arithmetic, which falls apart
// into scalars or flushes subnormals; and for bf16 it would call a library that gcc 12 lacks.
#include "codegen/halves.h"

#include "codegen/arithmetic.h"
#include "common/quantize.h"

enum { HALF_BITS = 16, BF16_NAN = 0x7fc0 };

LLVMValueRef half_from_bits(Ir *ir, Type type, LLVMValueRef bits) {
  if (type == TYPE_BF16)
    return from_bits(ir, shift_left(ir, convert(ir, LLVMZExt, bits, ir->i32), HALF_BITS));
  return ir->intrinsics->f16_from_bits(ir, bits);
}

LLVMValueRef half_to_bits(Ir *ir, Type type, LLVMValueRef x) {
  if (type == TYPE_BF16)
    return convert(ir, LLVMTrunc, shift_right(ir, to_bits(ir, x), HALF_BITS), ir->i16);
  return ir->intrinsics->f16_to_bits(ir, x);
}

// Some instructions for bf16 flush subnormals, so a target may have none to offer.
LLVMValueRef round_to_half(Ir *ir, Type type, LLVMValueRef x) {
  if (type == TYPE_F16)
    return half_from_bits(ir, type, half_to_bits(ir, type, x));
  if (ir->intrinsics->bf16_to_bits)
    return half_from_bits(ir, type, ir->intrinsics->bf16_to_bits(ir, x));
  LLVMValueRef bits = to_bits(ir, x), is_odd = bit_and(ir, shift_right(ir, bits, HALF_BITS), ir_i32(ir, 1));
  bits = add(ir, add(ir, bits, ir_i32(ir, INT16_MAX)), is_odd);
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
