// Chooses the IR for each elementwise primitive. Where LLVM's own operation would fall apart into scalars, or
// take more instructions than our rules need (saturating casts, minimum and maximum), it is spelled out here.
#include "codegen/elementwise.h"

#include "codegen/arithmetic.h"
#include "codegen/halves.h"
#include "codegen/maths.h"
#include "codegen/random.h"

#include <assert.h>
#include <math.h>

static bool is_signed(Type type) { return type == TYPE_I32 || type == TYPE_I64; }

// Some instruction sets convert only scalars between floats and 64-bit integers.
static bool converts_i64(const Ir *ir, LLVMValueRef x) {
  return ir->intrinsics->converts_i64_vectors || ir_lanes(x) == 1;
}

// Goes through an f64, which first must be exact: low bits that it cannot hold shrink to one that says "not zero".
static LLVMValueRef i64_to_real_by_halves(Ir *ir, LLVMValueRef x) {
  LLVMValueRef spare = ir_i64(ir, (1 << (63 - F64_FRACTION_BITS)) - 1);
  LLVMValueRef sticky = bit_or(ir, x, add(ir, bit_and(ir, x, spare), spare));
  const int64_t exact = INT64_C(1) << F64_FRACTION_BITS;
  LLVMValueRef fits = compare_integers(ir, LLVMIntULT, add(ir, x, ir_i64(ir, exact)), ir_i64(ir, 2 * exact));
  x = choose(ir, fits, x, bit_and(ir, sticky, LLVMConstNot(spare)));
  LLVMValueRef high = convert(ir, LLVMSIToFP, convert(ir, LLVMTrunc, shift_right(ir, x, 32), ir->i32), ir->f64);
  LLVMValueRef low = convert(ir, LLVMUIToFP, convert(ir, LLVMTrunc, x, ir->i32), ir->f64);
  return convert(ir, LLVMFPTrunc, multiply_add(ir, high, real(high, 0x1p32), low), ir->f32);
}

// For an x that fits. Both halves are exact in an f64.
static LLVMValueRef real_to_i64_by_halves(Ir *ir, LLVMValueRef x) {
  LLVMValueRef whole = convert(ir, LLVMFPExt, intrinsic(ir, "llvm.trunc", 1, &x), ir->f64);
  LLVMValueRef high = intrinsic(ir, "llvm.floor", 1, (LLVMValueRef[]){multiply(ir, whole, real(whole, 0x1p-32))});
  LLVMValueRef low = multiply_add(ir, high, real(whole, -0x1p32), whole);
  LLVMValueRef high_bits = convert(ir, LLVMZExt, convert(ir, LLVMFPToSI, high, ir->i32), ir->i64);
  LLVMValueRef low_bits = bit_and(ir, to_bits(ir, add(ir, low, real(low, 0x1p52))), ir_i64(ir, UINT32_MAX));
  return bit_or(ir, shift_left(ir, high_bits, 32), low_bits);
}

// For an x that fits. The C library would work this out in f64.
static LLVMValueRef real_to_i64_in_f32(Ir *ir, LLVMValueRef x) {
  LLVMValueRef size = magnitude(ir, x), high = convert(ir, LLVMFPToUI, multiply(ir, size, real(x, 0x1p-32)), ir->i32);
  LLVMValueRef rest = multiply_add(ir, convert(ir, LLVMUIToFP, high, ir->f32), real(x, -0x1p32), size);
  LLVMValueRef low = convert(ir, LLVMZExt, convert(ir, LLVMFPToUI, rest, ir->i32), ir->i64);
  LLVMValueRef whole = bit_or(ir, shift_left(ir, convert(ir, LLVMZExt, high, ir->i64), 32), low);
  return choose(ir, compare_to(ir, x, LLVMRealOLT, 0), negate(ir, whole), whole);
}

static LLVMValueRef real_to_i64(Ir *ir, LLVMValueRef x) {
  if (ir->intrinsics->lacks_f64)
    return real_to_i64_in_f32(ir, x);
  return converts_i64(ir, x) ? convert(ir, LLVMFPToSI, x, ir->i64) : real_to_i64_by_halves(ir, x);
}

// LLVM's conversion gives poison out of range, so only what fits reaches it.
static LLVMValueRef real_to_signed(Ir *ir, LLVMValueRef x, Type type) {
  int64_t greatest = type == TYPE_I32 ? INT32_MAX : INT64_MAX;
  double limit = (double)greatest + 1;
  LLVMValueRef fitting = choose(ir, compare_to(ir, x, LLVMRealOLT, limit), at_least(ir, x, -limit), real(x, 0));
  LLVMValueRef result = type == TYPE_I32 ? convert(ir, LLVMFPToSI, fitting, ir->i32) : real_to_i64(ir, fitting);
  return choose(ir, compare_to(ir, x, LLVMRealOGE, limit), integer(result, greatest), result);
}

static LLVMValueRef real_to_u8(Ir *ir, LLVMValueRef x) {
  LLVMValueRef fitting = at_most(ir, choose(ir, compare_to(ir, x, LLVMRealOGT, 0), x, real(x, 0)), UINT8_MAX);
  return convert(ir, LLVMTrunc, convert(ir, LLVMFPToSI, fitting, ir->i32), ir->i8);
}

static LLVMValueRef integer_to_real(Ir *ir, LLVMValueRef x, Type type) {
  if (type == TYPE_I64 && !converts_i64(ir, x))
    return i64_to_real_by_halves(ir, x);
  return convert(ir, is_signed(type) ? LLVMSIToFP : LLVMUIToFP, x, ir->f32);
}

static LLVMValueRef cast(Ir *ir, LLVMValueRef x, Type from, Type to) {
  if (from == to || arithmetic_type(from) == to)
    return x;
  if (is_narrow(to))
    return round_to_narrow(ir, to, cast(ir, x, from, TYPE_F32));
  if (to == TYPE_BOOL)
    return emit_binary(ir, OP_NE, from, x, LLVMConstNull(ir_type(ir, from)));
  if (is_float(to))
    return integer_to_real(ir, x, from);
  if (is_float(from))
    return is_signed(to) ? real_to_signed(ir, x, to) : real_to_u8(ir, x);
  return LLVMBuildIntCast2(ir->builder, x, ir_vector(ir_type(ir, to), ir_lanes(x)), is_signed(from), "");
}

// The first selection is often one instruction, which keeps a NaN in `a`. The test for the other NaN folds away if
// that operand is a constant, and is off the critical path if `a` is a running result.
static LLVMValueRef real_extreme(Ir *ir, LLVMRealPredicate beats, LLVMValueRef a, LLVMValueRef b) {
  if (LLVMIsConstant(a) && !LLVMIsConstant(b))
    return real_extreme(ir, beats, b, a);
  return nan_where(ir, is_nan(ir, b), choose(ir, compare_reals(ir, beats, b, a), b, a));
}

static LLVMValueRef minimum(Ir *ir, Type type, LLVMValueRef a, LLVMValueRef b) {
  if (is_float(type))
    return real_extreme(ir, LLVMRealOLT, a, b);
  return intrinsic(ir, is_signed(type) ? "llvm.smin" : "llvm.umin", 2, (LLVMValueRef[]){a, b});
}

static LLVMValueRef maximum(Ir *ir, Type type, LLVMValueRef a, LLVMValueRef b) {
  if (is_float(type))
    return real_extreme(ir, LLVMRealOGT, a, b);
  return intrinsic(ir, is_signed(type) ? "llvm.smax" : "llvm.umax", 2, (LLVMValueRef[]){a, b});
}

static LLVMValueRef absolute(Ir *ir, Type type, LLVMValueRef x) {
  if (is_float(type))
    return magnitude(ir, x);
  return is_signed(type) ? maximum(ir, type, x, negate(ir, x)) : x;
}

// The processor flushes denormals, a GPU even in an absolute value. So here they are counted in units of the least
// one, 2^-149.
static LLVMValueRef rescale(Ir *ir, LLVMValueRef x, LLVMValueRef factor) {
  const double least_normal = 0x1p23; // in those units
  LLVMValueRef fraction = bit_and(ir, to_bits(ir, x), ir_i32(ir, (1 << F32_FRACTION_BITS) - 1));
  LLVMValueRef size = magnitude(ir, x), is_denormal = compare_to(ir, size, LLVMRealOLT, 0x1p-126);
  LLVMValueRef units = convert(ir, LLVMSIToFP, fraction, ir->f32), gain = magnitude(ir, factor);
  LLVMValueRef grown = multiply(ir, multiply(ir, multiply(ir, units, real(x, 0x1p-24)), gain), real(x, 0x1p-125));
  LLVMValueRef as_normal = to_bits(ir, choose(ir, is_denormal, grown, multiply(ir, size, gain)));

  LLVMValueRef a = choose(ir, is_denormal, units, multiply(ir, size, real(x, 0x1p75)));
  LLVMValueRef b = choose(ir, is_denormal, gain, multiply(ir, gain, real(x, 0x1p74)));
  LLVMValueRef rounded = fused_multiply_add(ir, a, b, real(x, least_normal));
  LLVMValueRef as_denormal = subtract(ir, to_bits(ir, rounded), to_bits(ir, real(x, least_normal)));
  LLVMValueRef sign = bit_and(ir, bit_xor(ir, to_bits(ir, x), to_bits(ir, factor)), ir_i32(ir, INT32_MIN));
  LLVMValueRef is_small = compare_to(ir, rounded, LLVMRealOLE, 2 * least_normal);
  return from_bits(ir, bit_or(ir, choose(ir, is_small, as_denormal, as_normal), sign));
}

// Vectors have no integer division, but an f64 quotient of 32-bit numbers never rounds across a whole number.
static LLVMValueRef divide_integers(Ir *ir, Type type, LLVMValueRef a, LLVMValueRef b) {
  if (type == TYPE_I64 || ir->intrinsics->lacks_f64 || LLVMIsConstant(b)) // LLVM multiplies for a constant divisor
    return binary(ir, is_signed(type) ? LLVMSDiv : LLVMUDiv, a, b);
  LLVMOpcode widen = is_signed(type) ? LLVMSIToFP : LLVMUIToFP;
  LLVMValueRef dividend = convert(ir, widen, a, ir->f64),
               real_quotient = divide(ir, dividend, convert(ir, widen, b, ir->f64));
  return cast(ir, convert(ir, LLVMFPToSI, real_quotient, ir->i32), TYPE_I32, type);
}

// A processor may trap on a divisor of 0 or -1, and an unused lane may hold either. They give a * b instead.
static LLVMValueRef quotient(Ir *ir, Type type, LLVMValueRef a, LLVMValueRef b) {
  b = LLVMIsConstant(b) ? b : LLVMBuildFreeze(ir->builder, b, "");
  LLVMValueRef may_trap = compare_integers(ir, LLVMIntEQ, b, integer(b, 0));
  if (is_signed(type))
    may_trap = bit_or(ir, may_trap, compare_integers(ir, LLVMIntEQ, b, integer(b, -1)));
  LLVMValueRef ordinary = divide_integers(ir, type, a, choose(ir, may_trap, integer(b, 1), b));
  return choose(ir, may_trap, multiply(ir, a, b), ordinary);
}

static LLVMValueRef compare(Ir *ir, Op op, Type type, LLVMValueRef a, LLVMValueRef b) {
  static const struct {
    LLVMRealPredicate on_reals;
    LLVMIntPredicate on_signed, on_unsigned;
  } predicates[] = {[OP_EQ] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
                    [OP_NE] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
                    [OP_LT] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
                    [OP_LE] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE}};
  if (is_float(type))
    return compare_reals(ir, predicates[op].on_reals, a, b);
  return compare_integers(ir, is_signed(type) ? predicates[op].on_signed : predicates[op].on_unsigned, a, b);
}

LLVMValueRef emit_binary(Ir *ir, Op op, Type type, LLVMValueRef a, LLVMValueRef b) {
  if (is_comparison(op))
    return compare(ir, op, type, a, b);
  switch (op) {
  case OP_ADD: return add(ir, a, b);
  case OP_SUB: return subtract(ir, a, b);
  case OP_MUL: return multiply(ir, a, b);
  case OP_DIV: return divide(ir, a, b);
  case OP_POW: return emit_pow(ir, a, b);
  case OP_ATAN2: return emit_atan2(ir, a, b);
  case OP_FMOD: return emit_fmod(ir, a, b);
  case OP_QUOTIENT: return quotient(ir, type, a, b);
  case OP_RESCALE: return rescale(ir, a, b);
  case OP_MIN: return minimum(ir, type, a, b);
  case OP_MAX: return maximum(ir, type, a, b);
  default: assert(false && "not an elementwise primitive, or one that is lowered before code generation");
  }
  __builtin_unreachable();
}

LLVMValueRef emit_fma(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) { return multiply_add(ir, a, b, c); }

LLVMValueRef emit_elementwise(Ir *ir, const Node *node, const LLVMValueRef *operands) {
  LLVMValueRef x = operands[0];
  Type type = node->operands[0]->type;
  switch (node->op) {
  case OP_NEG: return negate(ir, x);
  case OP_ABS: return absolute(ir, type, x);
  case OP_RELU: return maximum(ir, type, x, LLVMConstNull(ir_type(ir, type)));
  case OP_SQRT: return square_root(ir, x);
  case OP_FLOOR: return intrinsic(ir, "llvm.floor", 1, &x);
  case OP_ROUND: return intrinsic(ir, "llvm.rint", 1, &x); // rounding is to nearest
  case OP_EXP: return emit_exp(ir, x);
  case OP_EXPM1: return emit_expm1(ir, x);
  case OP_LOG: return emit_log(ir, x);
  case OP_LOG1P: return emit_log1p(ir, x);
  case OP_SIN: return emit_sin(ir, x);
  case OP_COS: return emit_cos(ir, x);
  case OP_TANH: return emit_tanh(ir, x);
  case OP_ERF: return emit_erf(ir, x);
  case OP_CAST: return cast(ir, x, type, node->type);
  case OP_COPY: return x;
  case OP_SELECT: return choose(ir, x, operands[1], operands[2]);
  case OP_FMA: return (node->as.is_contracted ? multiply_add : fused_multiply_add)(ir, x, operands[1], operands[2]);
  case OP_UNIFORM:
  case OP_FINE_UNIFORM:
  case OP_NORMAL:
    return emit_random(ir, node->op, ir_i64(ir, (int64_t)node->as.random.stream), ir_i64(ir, node->as.random.draw),
                       operands);
  default: return emit_binary(ir, node->op, type, x, operands[node->operand_count - 1]);
  }
}
