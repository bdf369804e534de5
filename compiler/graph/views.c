#include "graph/views.h"

Node *view_base(Node *node) {
  while (op_kind(node->op) == KIND_VIEW)
    node = node->operands[0];
  return node;
}

bool merges_dims(const Node *node) {
  Regrouping runs = {0};
  if (node->op == OP_RESHAPE)
    regroup(&node->operands[0]->shape, &node->shape, &runs);
  for (int run = 0; run < runs.count; run++)
    if (__builtin_popcount(runs.from[run]) > 1)
      return true;
  return false;
}
