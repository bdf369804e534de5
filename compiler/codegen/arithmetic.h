// Notation for formulas in IR, private to the elementwise primitives. An operation is on floats or integers
// as its operands are, and widens a scalar that meets a vector. Integers wrap; no flag lets LLVM change a result.
#ifndef NNCC_CODEGEN_ARITHMETIC_H
#define NNCC_CODEGEN_ARITHMETIC_H

#include "codegen/ir.h"

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127, F64_FRACTION_BITS = 52, F64_BIAS = 1023 };

static inline bool is_real(LLVMValueRef x) { return LLVMGetTypeKind(ir_element_type(x)) != LLVMIntegerTypeKind; }

// Scalar constants of the element type of `like`.
static inline LLVMValueRef real(LLVMValueRef like, double value) { return LLVMConstReal(ir_element_type(like), value); }
static inline LLVMValueRef integer(LLVMValueRef like, int64_t value) {
  return LLVMConstInt(ir_element_type(like), (uint64_t)value, value < 0);
}

static inline void widen_together(Ir *ir, int count, LLVMValueRef *values) {
  int lanes = 1;
  for (int i = 0; i < count; i++)
    lanes = (int)max_of(lanes, ir_lanes(values[i]));
  for (int i = 0; i < count; i++)
    values[i] = ir_splat(ir, values[i], lanes);
}

// An intrinsic whose operands and result all have one type.
static inline LLVMValueRef intrinsic(Ir *ir, const char *name, int count, LLVMValueRef *operands) {
  widen_together(ir, count, operands);
  return ir_intrinsic(ir, name, 1, (LLVMTypeRef[]){LLVMTypeOf(operands[0])}, count, operands);
}

static inline LLVMValueRef binary(Ir *ir, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildBinOp(ir->builder, opcode, ir_splat(ir, a, ir_lanes(b)), ir_splat(ir, b, ir_lanes(a)), "");
}

static inline LLVMValueRef add(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return binary(ir, is_real(a) ? LLVMFAdd : LLVMAdd, a, b);
}
static inline LLVMValueRef subtract(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return binary(ir, is_real(a) ? LLVMFSub : LLVMSub, a, b);
}
static inline LLVMValueRef multiply(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return binary(ir, is_real(a) ? LLVMFMul : LLVMMul, a, b);
}
static inline LLVMValueRef divide(Ir *ir, LLVMValueRef a, LLVMValueRef b) { return binary(ir, LLVMFDiv, a, b); }

// Rounds once, which is slow where the processor has no instruction for it.
LLVMValueRef fused_multiply_add(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);

// The same where that is fast. Elsewhere it may round twice.
static inline LLVMValueRef multiply_add(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  return (ir->intrinsics->loose_multiply_add ? ir->intrinsics->loose_multiply_add : fused_multiply_add)(ir, a, b, c);
}

static inline LLVMValueRef negate(Ir *ir, LLVMValueRef x) {
  return is_real(x) ? LLVMBuildFNeg(ir->builder, x, "") : LLVMBuildNeg(ir->builder, x, "");
}
static inline LLVMValueRef magnitude(Ir *ir, LLVMValueRef x) { return intrinsic(ir, "llvm.fabs", 1, &x); }
static inline LLVMValueRef square_root(Ir *ir, LLVMValueRef x) { return intrinsic(ir, "llvm.sqrt", 1, &x); }

// Knuth's two-sum: what the rounded sum of a and b lacks.
static inline LLVMValueRef error_of_sum(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef sum) {
  LLVMValueRef of_b = subtract(ir, sum, a), lost_of_a = subtract(ir, a, subtract(ir, sum, of_b));
  return add(ir, lost_of_a, subtract(ir, b, of_b));
}

static inline LLVMValueRef bit_and(Ir *ir, LLVMValueRef a, LLVMValueRef b) { return binary(ir, LLVMAnd, a, b); }
static inline LLVMValueRef bit_or(Ir *ir, LLVMValueRef a, LLVMValueRef b) { return binary(ir, LLVMOr, a, b); }
static inline LLVMValueRef bit_xor(Ir *ir, LLVMValueRef a, LLVMValueRef b) { return binary(ir, LLVMXor, a, b); }
static inline LLVMValueRef shift_left(Ir *ir, LLVMValueRef x, int places) {
  return binary(ir, LLVMShl, x, integer(x, places));
}
static inline LLVMValueRef shift_right(Ir *ir, LLVMValueRef x, int places) { // brings in zeros
  return binary(ir, LLVMLShr, x, integer(x, places));
}

static inline LLVMValueRef convert(Ir *ir, LLVMOpcode opcode, LLVMValueRef x, LLVMTypeRef element) {
  return LLVMBuildCast(ir->builder, opcode, x, ir_vector(element, ir_lanes(x)), "");
}
static inline LLVMValueRef to_bits(Ir *ir, LLVMValueRef x) {
  return convert(ir, LLVMBitCast, x, ir_element_type(x) == ir->f32 ? ir->i32 : ir->i64);
}
static inline LLVMValueRef from_bits(Ir *ir, LLVMValueRef x) {
  return convert(ir, LLVMBitCast, x, ir_element_type(x) == ir->i32 ? ir->f32 : ir->f64);
}

static inline LLVMValueRef compare_reals(Ir *ir, LLVMRealPredicate predicate, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildFCmp(ir->builder, predicate, ir_splat(ir, a, ir_lanes(b)), ir_splat(ir, b, ir_lanes(a)), "");
}
static inline LLVMValueRef compare_integers(Ir *ir, LLVMIntPredicate predicate, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildICmp(ir->builder, predicate, ir_splat(ir, a, ir_lanes(b)), ir_splat(ir, b, ir_lanes(a)), "");
}
static inline LLVMValueRef compare_to(Ir *ir, LLVMValueRef x, LLVMRealPredicate predicate, double value) {
  return compare_reals(ir, predicate, x, real(x, value));
}
static inline LLVMValueRef is_nan(Ir *ir, LLVMValueRef x) { return compare_to(ir, x, LLVMRealUNO, 0); }

static inline LLVMValueRef choose(Ir *ir, LLVMValueRef condition, LLVMValueRef if_true, LLVMValueRef if_false) {
  LLVMValueRef operands[] = {condition, if_true, if_false};
  widen_together(ir, COUNT_OF(operands), operands);
  return LLVMBuildSelect(ir->builder, operands[0], operands[1], operands[2], "");
}

// By a mask, since LLVM would branch on a condition that all lanes share. NULL is true.
static inline LLVMValueRef zero_unless(Ir *ir, LLVMValueRef condition, LLVMValueRef x) {
  if (!condition)
    return x;
  LLVMValueRef bits = LLVMBuildBitCast(ir->builder, x, ir_vector(ir->i32, ir_lanes(x)), "");
  return LLVMBuildBitCast(ir->builder, bit_and(ir, bits, convert(ir, LLVMSExt, condition, ir->i32)), LLVMTypeOf(x), "");
}

// This NaN has every bit set, so that without mask registers the selection is an "or".
static inline LLVMValueRef nan_where(Ir *ir, LLVMValueRef condition, LLVMValueRef x) {
  return choose(ir, condition, from_bits(ir, ir_i32(ir, -1)), x);
}

// These keep a NaN in x, and are one instruction on most processors.
static inline LLVMValueRef at_least(Ir *ir, LLVMValueRef x, double low) {
  return choose(ir, compare_to(ir, x, LLVMRealOLT, low), real(x, low), x);
}
static inline LLVMValueRef at_most(Ir *ir, LLVMValueRef x, double high) {
  return choose(ir, compare_to(ir, x, LLVMRealOGT, high), real(x, high), x);
}

#endif
