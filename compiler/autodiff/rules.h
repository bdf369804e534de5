// The reverse rule, or vector-Jacobian product, of each primitive.
#ifndef NNCC_AUTODIFF_RULES_H
#define NNCC_AUTODIFF_RULES_H

#include "graph/graph.h"

// One node on the way back.
typedef struct {
  Graph *graph;
  Node *node;
  Node *result;        // the node, or its 16-bit rounding if that is kept for a product anyway
  Node *upstream;      // the gradient of its result; f32 even if that is not
  Node *shared;        // work that serves several operands; NULL until a rule needs it
  int pieces_passed;   // of a concatenation,
  int64_t piece_start; // and their total size
} Reversal;

// Whether a gradient flows from the node to that operand.
bool passes_gradient(const Node *node, int operand);

// Builds what the node contributes to the gradient of such an operand. Operands come in order.
Node *reverse_rule(Reversal *reversal, int operand);

#endif
