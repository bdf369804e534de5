#include "dsl/training/homogeneity.h"

#include "dsl/compose.h"
#include "graph/attention.h"
#include "graph/scatter.h"

// NaN stands for a power that does not exist, and a constant that is not known.
static double constant_of(Node *x) {
  x = before_views(x);
  return x->op == OP_CONSTANT && is_float(x->type) ? x->as.constant.real : NAN;
}

// Zero has any degree.
static double common_power(int count, Node *const *operands, const Degree *degrees) {
  double power = NAN;
  for (int i = 0; i < count; i++) {
    if (constant_of(operands[i]) == 0)
      continue;
    if (!isnan(power) && degrees[i].power != power)
      return NAN;
    power = degrees[i].power;
  }
  return power;
}

static double power_of_attention_gradient(const Degree *degrees) {
  for (int i = 0; i < UPSTREAM; i++)
    if (degrees[i].base)
      return NAN;
  return degrees[UPSTREAM].power;
}

static double power_for_any_base(Op op, int count, Node *const *operands, const Degree *degrees) {
  switch (op) {
  case OP_MUL:
  case OP_PRODUCT: return degrees[0].power + degrees[1].power;
  case OP_DIV: return degrees[0].power - degrees[1].power;
  case OP_GATHER: return degrees[0].power;
  case OP_SCATTER_ADD:
  case OP_SCATTER_COPY:
    return common_power(2, (Node *[]){operands[SCATTER_VALUES], operands[SCATTER_TABLE]},
                        (Degree[]){degrees[SCATTER_VALUES], degrees[SCATTER_TABLE]});
  case OP_SELECT:
  case OP_SCAN: return degrees[0].base ? NAN : common_power(count - 1, operands + 1, degrees + 1);
  case OP_ATTENTION_GRADIENT: return power_of_attention_gradient(degrees);
  case OP_NEG:
  case OP_CAST:
  case OP_COPY:
  case OP_DETACH:
  case OP_ADD:
  case OP_SUB:
  case OP_REDUCE_SUM:
  case OP_CONCAT: return common_power(count, operands, degrees);
  default: return op_kind(op) == KIND_VIEW ? degrees[0].power : NAN;
  }
}

static double power_for_positive_base(Op op, int count, Node *const *operands, const Degree *degrees) {
  switch (op) {
  case OP_SQRT: return degrees[0].power / 2;
  case OP_SORT: return 0;
  case OP_POW: return degrees[0].power * constant_of(operands[1]);
  case OP_ABS:
  case OP_RELU:
  case OP_MIN:
  case OP_MAX:
  case OP_REDUCE_MIN:
  case OP_REDUCE_MAX: return common_power(count, operands, degrees);
  default:
    return is_comparison(op) ? 0 * common_power(count, operands, degrees)
                             : power_for_any_base(op, count, operands, degrees);
  }
}

bool find_degree(Op op, Type type, int count, Node *const *operands, const Degree *degrees, Degree *result) {
  Degree degree = {0};
  for (int i = 0; i < count; i++) {
    if (degree.base && degrees[i].base && degrees[i].base != degree.base)
      return false;
    if (degrees[i].base && !degree.is_size)
      degree = degrees[i];
  }
  degree.power = (degree.is_positive ? power_for_positive_base : power_for_any_base)(op, count, operands, degrees);
  if (!isfinite(degree.power) || (degree.power != 0 && !is_float(type)))
    return false;
  *result = degree.power != 0 ? degree : (Degree){0};
  return true;
}
