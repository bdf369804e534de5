#include "graph/views.h"

Node *view_base(Node *node) {
  while (op_kind(node->op) == KIND_VIEW)
    node = node->operands[0];
  return node;
}

bool find_reshape_runs(const Node *reshape, Regrouping *runs) {
  Shape sides[] = {reshape->operands[0]->shape, reshape->shape};
  for (int side = 0; reshape->as.keeps_gaps && side < COUNT_OF(sides); side++)
    for (int d = 0; d < sides[side].rank; d++)
      sides[side].dims[d].formula = NULL;
  return find_runs(&sides[0], &sides[1], runs);
}

Bits varying_dims(const Node *node) {
  Bits dims = node->op == OP_CONSTANT ? 0 : wide_dims(&node->shape);
  for (int d = 0; node->op == OP_ARRANGE && d < node->shape.rank; d++)
    if (node->as.source_dim[d] == NONE)
      dims &= ~bit(d);
  return dims;
}

bool merges_dims(const Node *node) {
  Regrouping runs = {0};
  if (node->op == OP_RESHAPE)
    find_reshape_runs(node, &runs);
  for (int run = 0; run < runs.count; run++)
    if (__builtin_popcount(runs.from[run]) > 1)
      return true;
  return false;
}
