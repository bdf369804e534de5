// Online softmax: a long row's maximum, and the sum of its exponentials, come from one pass over it.
//
//   before:  pass 1: m = max of x;   pass 2: s = sum of exp(x - m)
//   after:   pass 1: m = max of x, and s, which is rescaled whenever a larger x turns up
//
// So a cross-entropy reads its logits once for the loss, and once more for the gradient.
#include "schedule/kernel.h"

enum { MIN_ROW_LENGTH = 2048 }; // a shorter row is still in the first-level cache for its second pass

static bool computes(const Value *value, Op op) { return value->kind == VALUE_COMPUTE && value->node->op == op; }

static bool reduces_rows(const Value *value, Op op) {
  return value->kind == VALUE_REDUCE && value->level == LEVEL_ROW && value->node->op == op;
}

// The subtraction x - m of such a sum, or NULL.
static const Value *find_shift(const Value *sum) {
  if (!reduces_rows(sum, OP_REDUCE_SUM) || !computes(sum->operands[0], OP_EXP))
    return NULL;
  const Value *shift = sum->operands[0]->operands[0];
  bool is_by_maximum = computes(shift, OP_SUB) && reduces_rows(shift->operands[1], OP_REDUCE_MAX) &&
                       shift->operands[1]->operands[0] == shift->operands[0];
  return is_by_maximum ? shift : NULL;
}

bool has_online_sum(const Kernel *kernel) {
  FOR_EACH (value, kernel->values)
    if (is_online_sum(value))
      return true;
  return false;
}

void make_sums_online(Chooser *chooser, Kernel *kernel) {
  FOR_EACH (value, kernel->values) {
    const Value *shift = find_shift(value);
    if (!shift || !choose_whether(chooser, UNTUNED, count_points(kernel, inner_axes(kernel)) >= MIN_ROW_LENGTH))
      continue;
    value->operand_count = 2;
    value->operands[0] = shift->operands[0];
    value->operands[1] = shift->operands[1];
  }
}
