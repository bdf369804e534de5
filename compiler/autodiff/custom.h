// Gradients that a model gives itself. Each is recorded once, from a placeholder for the upstream gradient, and
// those nodes are repeated whenever a real one arrives.
#ifndef NNCC_AUTODIFF_CUSTOM_H
#define NNCC_AUTODIFF_CUSTOM_H

#include "graph/graph.h"

// The attribute of an OP_DETACH, whose gradient goes to these inputs in place of its operand.
struct CustomGradient {
  int count;
  Node **inputs;
  Node **gradients;  // one for each input, or NULL where it gets none
  Node *placeholder; // the recording's first node, right after the OP_DETACH
  int end;           // the id after the recording's last
};

static inline const CustomGradient *custom_gradient_of(const Node *node) {
  return node->op == OP_DETACH ? node->as.custom : NULL;
}

// Appends a copy of each node from `first` up to `end` that depends on one with a stand-in, custom gradients included.
// `copies` goes by id from `first`. It holds the stand-ins, and gets the new nodes.
void copy_dependents(Graph *graph, int first, int end, Node **copies);

// The inputs' gradients for this upstream one, in an array from `arena`.
Node **apply_custom_gradient(Graph *graph, Arena *arena, const CustomGradient *custom, Node *upstream);

#endif
