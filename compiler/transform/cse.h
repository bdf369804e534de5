// Common subexpression elimination (CSE), by hash consing: each node is looked up as it is built.
//
//   before:  a = exp(x);   b = exp(x);   y = a + b
//   after:   a = exp(x);   y = a + a
#ifndef NNCC_TRANSFORM_CSE_H
#define NNCC_TRANSFORM_CSE_H

#include "graph/graph.h"
#include "support/map.h"

// Empty when all but `arena` is zero.
typedef struct {
  Arena *arena;
  Map numbers;
  NodeList nodes; // by number
  uint64_t *key;  // reused by each look-up
  int key_capacity;
} NodeTable;

// The first node that was added with the same operation, type, shape, operands and attributes. That may be `node`.
Node *find_or_add_node(NodeTable *table, Node *node);

#endif
