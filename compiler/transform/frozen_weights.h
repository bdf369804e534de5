// -frozen: frozen weights in 16 or 8 bits. The first pass decides what the program means, so the reference interpreter
// runs its result. The second is one of the compiler's.
#ifndef NNCC_TRANSFORM_FROZEN_WEIGHTS_H
#define NNCC_TRANSFORM_FROZEN_WEIGHTS_H

#include "graph/graph.h"

// Gives that storage to the frozen weights of a recorded program, and returns how many there are.
int choose_frozen_weights(Program *program, Type storage);

// By the variable's index: whether some function assigns it.
const bool *find_assigned(const Program *program);

// Returns a program that reads and initializes those weights as they are stored.
const Program *narrow_weights(const Program *recorded);

// A view, or a loop's element of a sequence, such as one layer's weight in a stack of them.
static inline bool is_part(const Node *node) { return op_kind(node->op) == KIND_VIEW || node->op == OP_ELEMENT; }

// Whether the node has its first operand's elements.
static inline bool only_moves(const Node *node) {
  return is_part(node) || node->op == OP_COPY || node->op == OP_DETACH ||
         (node->op == OP_CAST && node->type == TYPE_F32 && is_float(node->operands[0]->type));
}

// So many of the node's first operands may be weights: both of a product's, or a gather's table.
static inline int count_weight_operands(const Node *node) { return node->op == OP_PRODUCT ? 2 : node->op == OP_GATHER; }

// The dimension of a product's LEFT, RIGHT or RESULT that has the label, or NONE.
static inline int dim_with_label(const Node *product, int tensor, int label) {
  for (int d = 0; d < product_shape(product, tensor)->rank; d++)
    if (product->as.product.labels[tensor][d] == label)
      return d;
  return NONE;
}

#endif
