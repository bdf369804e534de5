#include "target/cpu/aarch64/intrinsics.h"

#include "codegen/emitter.h"

enum { NEON_LANES = 4 };

// The instructions take whole vectors.
static LLVMValueRef widened(Ir *ir, LLVMValueRef x) {
  return ir_lanes(x) == 1 ? ir_splat(ir, x, NEON_LANES) : take_lanes(ir, x, NEON_LANES, 0, 1);
}

static LLVMValueRef convert_vector(Ir *ir, LLVMValueRef x, const char *name) {
  return take_lanes(ir, ir_intrinsic(ir, name, 0, NULL, 1, (LLVMValueRef[]){widened(ir, x)}), ir_lanes(x), 0, 1);
}

static LLVMValueRef f16_from_bits(Ir *ir, LLVMValueRef bits) { // fcvtl
  return convert_vector(ir, bits, "llvm.aarch64.neon.vcvthf2fp");
}

static LLVMValueRef f16_to_bits(Ir *ir, LLVMValueRef x) { // fcvtn
  return convert_vector(ir, x, "llvm.aarch64.neon.vcvtfp2hf");
}

// LLVM's own conversion from a vector of i64 rounds twice.
const Intrinsics neon_intrinsics = {.f16_from_bits = f16_from_bits, .f16_to_bits = f16_to_bits};

// bfdot
LLVMValueRef neon_add_bf16_pairs(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum) {
  LLVMTypeRef types[] = {ir_vector(ir->f32, NEON_LANES),
                         ir_vector(LLVMBFloatTypeInContext(ir->context), 2 * NEON_LANES)};
  LLVMValueRef operands[3] = {widened(ir, sum)};
  operands[1] = LLVMBuildBitCast(ir->builder, widened(ir, left), types[1], "");
  operands[2] = LLVMBuildBitCast(ir->builder, widened(ir, right), types[1], "");
  LLVMValueRef sums = ir_intrinsic(ir, "llvm.aarch64.neon.bfdot", COUNT_OF(types), types, COUNT_OF(operands), operands);
  return take_lanes(ir, sums, ir_lanes(sum), 0, 1);
}
