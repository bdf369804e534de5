// Moving values between the lanes of vectors.
#include "codegen/elementwise.h"
#include "codegen/emitter.h"

LLVMValueRef shuffle_lanes(Ir *ir, LLVMValueRef a, LLVMValueRef b, const int *sources, int lanes) {
  LLVMValueRef mask[MAX_SHUFFLE];
  for (int lane = 0; lane < lanes; lane++)
    mask[lane] = ir_i32(ir, sources[lane]);
  return LLVMBuildShuffleVector(ir->builder, a, b, LLVMConstVector(mask, (unsigned)lanes), "");
}

LLVMValueRef take_lanes(Ir *ir, LLVMValueRef vector, int lanes, int first, int step) {
  if (lanes == ir_lanes(vector) && first == 0 && step == 1)
    return vector;
  if (lanes == 1)
    return LLVMBuildExtractElement(ir->builder, vector, ir_i32(ir, first), "");
  int sources[MAX_SHUFFLE];
  for (int lane = 0; lane < lanes; lane++)
    sources[lane] = (int)min_of(first + lane * step, ir_lanes(vector));
  return shuffle_lanes(ir, vector, LLVMConstNull(LLVMTypeOf(vector)), sources, lanes);
}

LLVMValueRef lane_numbers(LLVMTypeRef type, int lanes, int64_t step) {
  LLVMValueRef numbers[MAX_LANES];
  for (int lane = 0; lane < lanes; lane++)
    numbers[lane] = LLVMConstInt(type, (uint32_t)(lane * step), false);
  return lanes == 1 ? numbers[0] : LLVMConstVector(numbers, (unsigned)lanes);
}

LLVMValueRef reduce_lanes(Ir *ir, Op op, Type type, LLVMValueRef vector) {
  for (int half = ir_lanes(vector) / 2; half >= 1; half /= 2) {
    LLVMValueRef low = take_lanes(ir, vector, half, 0, 1);
    vector = emit_binary(ir, op, type, low, take_lanes(ir, vector, half, half, 1));
  }
  return vector;
}
