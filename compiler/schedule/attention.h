// A kernel of FORM_ATTENTION. Its axes are those of the stack, and then the four below. Its anchor's operands are
// loads, but for the mask and the factors, which may be expressions that the kernel computes for each score.
#ifndef NNCC_SCHEDULE_ATTENTION_H
#define NNCC_SCHEDULE_ATTENTION_H

#include "graph/attention.h"
#include "schedule/kernel.h"

#include <assert.h>

_Static_assert((int)GRADIENT_OPERANDS <= MAX_VALUE_OPERANDS, "a value holds all of attention's operands");

typedef struct {
  Bits stack;
  int queries, keys, width, value_width;
} AttentionAxes;

static inline AttentionAxes attention_axes(const Kernel *kernel) {
  int first = kernel->axis_count - 4;
  assert(first >= 0 && first < MAX_RANK);
  return (AttentionAxes){loop_axes(kernel) & bits_below(first), first, first + 1, first + 2, first + 3};
}

static inline const Attention *attention_of(const Kernel *kernel) { return &kernel->anchor->node->as.attention; }
static inline bool is_attention_gradient(const Kernel *kernel) {
  return kernel->anchor->node->op == OP_ATTENTION_GRADIENT;
}

static inline const Access *attention_operand(const Kernel *kernel, int operand) {
  return kernel->anchor->operands[operand]->access;
}

// NULL for a mask that hides nothing, or factors of 1.
static inline const Value *score_operand(const Kernel *kernel, int operand) {
  return has_effect(kernel->anchor->node, operand) ? kernel->anchor->operands[operand] : NULL;
}

// The part that a store holds, perhaps after casts.
static inline const Value *stored_part(Store store) {
  const Value *value = store.value;
  while (value->kind != VALUE_ATTENTION)
    value = value->operands[0];
  return value;
}

static inline bool needs_part(const Kernel *kernel, int part) {
  FOR_EACH (store, kernel->stores)
    if (stored_part(store)->node->as.attention.part == part)
      return true;
  return false;
}

// The axes along the rows and the columns of QUERY, KEY, VALUE or UPSTREAM.
static inline int row_axis_of(AttentionAxes axes, int operand) {
  return operand == KEY || operand == VALUE ? axes.keys : axes.queries;
}
static inline int column_axis_of(AttentionAxes axes, int operand) {
  return operand == QUERY || operand == KEY ? axes.width : axes.value_width;
}

#endif
