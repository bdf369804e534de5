// Attention as a primitive, so that the scores of all queries and keys are never in memory. For each matrix of a stack:
//
//   scores  = scale * query key^T, masked
//   weights = exp(scores - peak) * inverse_sum       a softmax over the keys; 0 in a row whose keys are all hidden
//   output  = (weights * factors) value              the factors are dropout's
//
// OP_ATTENTION and OP_ATTENTION_GRADIENT have three results each. A node is one of them, its `part`; nodes that differ
// in nothing else become one kernel.
#ifndef NNCC_GRAPH_ATTENTION_H
#define NNCC_GRAPH_ATTENTION_H

#include "graph/graph.h"

// The operands. All have the same leading dimensions, but that a mask and factors may have 1 for any dimension.
enum {
  QUERY,   // [..., queries, width]
  KEY,     // [..., keys, width]
  VALUE,   // [..., keys, value width]
  MASK,    // [..., queries, keys]: a boolean hides a key where it is false, and a float is added to the score
  FACTORS, // [..., queries, keys]
  ATTENTION_OPERANDS,

  // Only of the gradient.
  UPSTREAM = ATTENTION_OPERANDS, // the output's gradient
  PEAK,                          // [..., queries], as are the next two
  INVERSE_SUM,
  DELTA, // the sum of upstream * output
  GRADIENT_OPERANDS,
};

// Of OP_ATTENTION. The gradient's parts are QUERY, KEY and VALUE: the operands that they are the gradients of.
enum { PART_OUTPUT, PART_PEAK, PART_INVERSE_SUM, ATTENTION_PARTS };

static inline Dim length_of(const Node *x) { return x->shape.dims[x->shape.rank - 2]; }
static inline Dim width_of(const Node *x) { return x->shape.dims[x->shape.rank - 1]; }

static inline bool is_statistic(const Node *x) { return x->op == OP_ATTENTION && x->as.attention.part != PART_OUTPUT; }

Shape shape_of_scores(const Node *query, const Node *key);
Shape shape_of_part(Op op, Node *const *operands, int part);

// A mask that hides nothing, and factors of 1, are constants.
bool has_effect(const Node *attention, int operand);

// Whether the two nodes are results of one computation.
bool are_parts_of_one(const Node *a, const Node *b);

// Of the products that the part needs, at the full batch. Scores that a causal mask hides do not count, nor does
// computing the scores again for the gradient.
int64_t count_attention_flops(const Node *node);

#endif
