// vdpbf16ps, which adds two terms at a time. Operands keep their plain layouts, so none needs packing: a broadcast one
// has its pairs side by side, and two rows of the other are interleaved on the way into a register.
#include "target/cpu/forms.h"

LLVMValueRef load_pair(Emitter *e, const Point *point, const Access *access) {
  Ir *ir = e->ir;
  int axis = last_bit(e->kernel->plan.paired);
  if (access->stride[axis] == 1 && access->stride[point->lane_axis] == 0) {
    LLVMValueRef pair = LLVMBuildLoad2(ir->builder, ir->i32, address_of(e, point, access), "");
    LLVMSetAlignment(pair, 1);
    return ir_splat(ir, pair, point->lanes);
  }
  Point next = moved(e, point, axis, 1);
  LLVMValueRef rows[2];
  rows[0] = ir_splat(ir, load_as_stored(e, point, access, NULL), point->lanes);
  rows[1] = ir_splat(ir, load_as_stored(e, &next, access, NULL), point->lanes);
  return LLVMBuildBitCast(ir->builder, interleave(ir, rows, 2), ir_vector(ir->i32, point->lanes), "");
}

LLVMValueRef add_pairs(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum) {
  LLVMTypeRef type = ir_vector(LLVMBFloatTypeInContext(ir->context), 2 * ir_lanes(sum));
  LLVMValueRef operands[3] = {sum};
  operands[1] = LLVMBuildBitCast(ir->builder, left, type, "");
  operands[2] = LLVMBuildBitCast(ir->builder, right, type, "");
  const char *name = arena_format(ir->arena, "llvm.x86.avx512bf16.dpbf16ps.%d", 32 * ir_lanes(sum));
  return ir_intrinsic(ir, name, 0, NULL, COUNT_OF(operands), operands);
}
