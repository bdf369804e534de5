// Products, for the layers that are built on them.
#ifndef NNCC_DSL_OPS_PRODUCTS_H
#define NNCC_DSL_OPS_PRODUCTS_H

#include "dsl/layers/layers.h"

// A product's tensor in the making.
typedef struct {
  Shape shape;
  int8_t labels[MAX_RANK];
} Labelled;

static inline void append(Labelled *tensor, int label, Dim dim) {
  tensor->labels[tensor->shape.rank] = (int8_t)label;
  tensor->shape.dims[tensor->shape.rank++] = dim;
}

// The operands are reshaped to their labelled shapes.
Node *contract(Node *left, Node *right, const Labelled tensors[3], Product product);

// The leading dimensions of a product of two stacks of matrices.
Shape common_stack(const Node *a, const Node *b);

// These two round their operands as the current region has it, and leave the result as it is.
Node *matrix_product(Node *a, Node *b); // as nn_matmul
Node *project(Node *x, Slot *matrix);   // x times the matrix's transpose

#endif
