// LLVM never sees a 16-bit float. It would turn the work around a conversion into f16 arithmetic, which falls apart
// into scalars or flushes subnormals; and for bf16 it would call a library that gcc 12 lacks.
#include "codegen/halves.h"

#include "codegen/arithmetic.h"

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
