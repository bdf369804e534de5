// A fused multiply-add, where the instruction set has none. Both forms have the exact product, and so lose nothing when
// the sum cancels. Otherwise they may be off by a little more than one rounding.
#include "codegen/arithmetic.h"

static LLVMValueRef through_f64(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  LLVMValueRef wide[] = {a, b, c};
  for (int i = 0; i < COUNT_OF(wide); i++)
    wide[i] = convert(ir, LLVMFPExt, wide[i], ir->f64);
  return convert(ir, LLVMFPTrunc, add(ir, multiply(ir, wide[0], wide[1]), wide[2]), ir->f32);
}

// Veltkamp's split: the leading 26 bits.
static LLVMValueRef leading_half(Ir *ir, LLVMValueRef x) {
  LLVMValueRef scaled = multiply(ir, x, real(x, 0x1p27 + 1));
  return subtract(ir, scaled, subtract(ir, scaled, x));
}

// Dekker's product.
static LLVMValueRef by_halves(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  LLVMValueRef left[2] = {leading_half(ir, a)}, right[2] = {leading_half(ir, b)};
  left[1] = subtract(ir, a, left[0]);
  right[1] = subtract(ir, b, right[0]);
  LLVMValueRef product = multiply(ir, a, b), error = negate(ir, product);
  for (int i = 0; i < 4; i++)
    error = add(ir, error, multiply(ir, left[i / 2], right[i % 2]));
  return add(ir, add(ir, product, c), error);
}

LLVMValueRef fused_multiply_add(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  if (!ir->intrinsics->loose_multiply_add)
    return intrinsic(ir, "llvm.fma", 3, (LLVMValueRef[]){a, b, c});
  return (ir_element_type(a) == ir->f32 ? through_f64 : by_halves)(ir, a, b, c);
}
