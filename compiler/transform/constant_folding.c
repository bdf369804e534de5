// Constant folding: an elementwise operation on constants becomes a constant.
//
//   before:  y = x * (2 + sqrt(9))
//   after:   y = x * 5
//
// Operands and results are rounded to their types, as they would be at run time.
#include "transform/transform.h"

#include <assert.h>
#include <math.h>

static double fold_real(Op op, double a, double b, double c) {
  switch (op) {
  case OP_NEG: return -a;
  case OP_ABS: return fabs(a);
  case OP_RELU: return a < 0 ? 0 : a;
  case OP_SQRT: return sqrt(a);
  case OP_FLOOR: return floor(a);
  case OP_ROUND: return nearbyint(a);
  case OP_EXP: return exp(a);
  case OP_EXPM1: return expm1(a);
  case OP_LOG: return log(a);
  case OP_LOG1P: return log1p(a);
  case OP_SIN: return sin(a);
  case OP_COS: return cos(a);
  case OP_TANH: return tanh(a);
  case OP_ERF: return erf(a);
  case OP_ADD: return a + b;
  case OP_SUB: return a - b;
  case OP_MUL:
  case OP_RESCALE: return a * b;
  case OP_DIV: return a / b;
  case OP_POW: return pow(a, b);
  case OP_ATAN2: return atan2(a, b);
  case OP_FMOD: return fmod(a, b);
  case OP_MIN: return isnan(a) || a < b ? a : b;
  case OP_MAX: return isnan(a) || a > b ? a : b;
  default: assert(op == OP_FMA); return fma(a, b, c);
  }
}

static int64_t fold_integer(Op op, int64_t a, int64_t b) {
  uint64_t x = (uint64_t)a, y = (uint64_t)b; // these wrap around
  switch (op) {
  case OP_NEG: return (int64_t)-x;
  case OP_ABS: return a < 0 ? (int64_t)-x : a;
  case OP_RELU: return max_of(a, 0);
  case OP_ADD: return (int64_t)(x + y);
  case OP_SUB: return (int64_t)(x - y);
  case OP_MUL: return (int64_t)(x * y);
  case OP_QUOTIENT: return b == -1 ? (int64_t)-x : b ? a / b : 0;
  case OP_MIN: return min_of(a, b);
  default: assert(op == OP_MAX); return max_of(a, b);
  }
}

static bool fold_comparison(Op op, Type type, Scalar a, Scalar b) {
  bool equal = is_float(type) ? a.real == b.real : a.integer == b.integer;
  bool less = is_float(type) ? a.real < b.real : a.integer < b.integer;
  return op == OP_EQ ? equal : op == OP_NE ? !equal : less || (op == OP_LE && equal);
}

static int64_t saturate(double value, Type type) {
  int64_t low = lowest_integer(type), high = highest_integer(type);
  if (isnan(value))
    return 0;
  return value >= (double)high ? high : value <= (double)low ? low : (int64_t)value;
}

static Scalar fold_cast(Type from, Type to, Scalar value) {
  if (!is_float(from))
    return is_float(to) ? (Scalar){.real = (float)value.integer} : value;
  if (is_float(to))
    return value;
  return (Scalar){.integer = to == TYPE_BOOL ? value.real != 0 : saturate(value.real, to)};
}

Scalar fold_constants(const Node *node) {
  Scalar in[3] = {0};
  for (int i = 0; i < node->operand_count; i++)
    in[i] = as_stored(node->operands[i]->type, node->operands[i]->as.constant);
  Type from = node->operands[0]->type;
  Scalar result;
  if (node->op == OP_CAST)
    result = fold_cast(from, node->type, in[0]);
  else if (is_comparison(node->op))
    result.integer = fold_comparison(node->op, from, in[0], in[1]);
  else if (is_float(from))
    result.real = fold_real(node->op, in[0].real, in[1].real, in[2].real);
  else
    result.integer = fold_integer(node->op, in[0].integer, in[1].integer);
  return as_stored(node->type, result);
}
