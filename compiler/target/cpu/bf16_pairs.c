#include "target/cpu/bf16_pairs.h"

#include "target/cpu/shuffles.h"
#include "target/cpu/tiling.h"

LLVMValueRef load_pair(Emitter *e, const Point *point, const Access *access) {
  Ir *ir = e->ir;
  int axis = last_bit(paired_axes(e->kernel->plan));
  if (access->stride[axis] == 1 && access->stride[point->lane_axis] == 0) {
    LLVMValueRef pair = LLVMBuildLoad2(ir->builder, ir->i32, address_of(e, point, access), "");
    LLVMSetAlignment(pair, 1);
    return ir_splat(ir, pair, point->lanes);
  }
  Point next = moved(e, point, axis, 1);
  LLVMValueRef rows[2];
  rows[0] = ir_splat(ir, load_as_stored(e, point, access, NULL), point->lanes);
  rows[1] = ir_splat(ir, load_as_stored(e, &next, access, NULL), point->lanes);
  return LLVMBuildBitCast(ir->builder, zip_vectors(ir, rows, 2), ir_vector(ir->i32, point->lanes), "");
}
