#include "target/cpu/x86/intrinsics.h"

#include "codegen/emitter.h"

enum { ZMM_LANES = 16, ROUND_AS_MXCSR = 4 };

// An x86 vector register has at least 16 bytes, so a shorter vector is widened for the instruction.
static LLVMValueRef convert_vector(Ir *ir, LLVMValueRef x, LLVMTypeRef to, const char *text) {
  int lanes = ir_lanes(x), least_in = to == ir->f32 ? 8 : 4, least_out = to == ir->f32 ? 4 : 8;
  x = lanes == 1 ? ir_splat(ir, x, least_in) : take_lanes(ir, x, (int)max_of(lanes, least_in), 0, 1);
  LLVMTypeRef type = ir_vector(to, (int)max_of(lanes, least_out));
  return take_lanes(ir, ir_assembly(ir, type, text, "=v,v", ASSEMBLY_PURE, 1, &x), lanes, 0, 1);
}

static LLVMValueRef f16_from_bits(Ir *ir, LLVMValueRef bits) {
  return convert_vector(ir, bits, ir->f32, "vcvtph2ps $1, $0");
}
static LLVMValueRef f16_to_bits(Ir *ir, LLVMValueRef x) {
  return convert_vector(ir, x, ir->i16, "vcvtps2ph $$0, $1, $0");
}

static LLVMValueRef every_lane(Ir *ir) { return LLVMConstAllOnes(ir->i16); }
static LLVMValueRef current_rounding(Ir *ir) { return ir_i32(ir, ROUND_AS_MXCSR); }

static LLVMValueRef scale(Ir *ir, LLVMValueRef x, LLVMValueRef n) {
  if (ir_lanes(x) != ZMM_LANES)
    return NULL;
  return ir_intrinsic(ir, "llvm.x86.avx512.mask.scalef.ps.512", 0, NULL, 5,
                      (LLVMValueRef[]){x, n, x, every_lane(ir), current_rounding(ir)});
}

static LLVMValueRef with_log_edges(Ir *ir, LLVMValueRef x, LLVMValueRef ordinary) {
  if (ir_lanes(x) != ZMM_LANES)
    return NULL;
  // A digit for each class of x, from the left: positive, negative, +inf, -inf, one, zero, and two kinds of NaN.
  // 0 keeps `ordinary`; 3 gives NaN, 4 gives -inf and 5 gives +inf.
  LLVMValueRef table = ir_splat(ir, ir_i32(ir, 0x03530433), ZMM_LANES);
  return ir_intrinsic(ir, "llvm.x86.avx512.mask.fixupimm.ps.512", 0, NULL, 6,
                      (LLVMValueRef[]){ordinary, x, table, ir_i32(ir, 0), every_lane(ir), current_rounding(ir)});
}

const Intrinsics avx2_intrinsics = {.f16_from_bits = f16_from_bits, .f16_to_bits = f16_to_bits};

const Intrinsics avx512_intrinsics = {.f16_from_bits = f16_from_bits,
                                      .f16_to_bits = f16_to_bits,
                                      .scale = scale,
                                      .with_log_edges = with_log_edges,
                                      .converts_i64_vectors = true};

// vdpbf16ps
LLVMValueRef avx512_add_bf16_pairs(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum) {
  LLVMTypeRef type = ir_vector(LLVMBFloatTypeInContext(ir->context), 2 * ir_lanes(sum));
  LLVMValueRef operands[3] = {sum};
  operands[1] = LLVMBuildBitCast(ir->builder, left, type, "");
  operands[2] = LLVMBuildBitCast(ir->builder, right, type, "");
  const char *name = arena_format(ir->arena, "llvm.x86.avx512bf16.dpbf16ps.%d", 32 * ir_lanes(sum));
  return ir_intrinsic(ir, name, 0, NULL, COUNT_OF(operands), operands);
}
