// A loop in the graph. Its body is not a graph of its own: it is the nodes of the function that depend on the loop's
// index. So what is invariant is outside the loop from the start, and most passes need no case for loops.
//
//   t   = loop(first)              the index; a loop inside another has that one as a second operand
//   h   = carry(initial, t)        `initial` in the first iteration, and then what the one before gave to `next`
//   x   = element(xs, t)           xs[t]
//   y   = tanh(h + x)
//   n   = next(y, h)
//   end = end_loop(t, n, ...)      the whole body comes before this
//   out = final(h, end)            what the last iteration gave to `next`
//   ys  = stack(y, end)            ys[t] = y
//
// Only `final` and `stack` take a value out of a loop.
#ifndef NNCC_GRAPH_LOOPS_H
#define NNCC_GRAPH_LOOPS_H

#include "graph/graph.h"

static inline Node *outer_loop(const Node *loop) { return loop->operand_count > 1 ? loop->operands[1] : NULL; }
static inline bool is_loop_result(const Node *node) { return node->op == OP_FINAL || node->op == OP_STACK; }

// An assignment and a loop's `next` overwrite a variable or a carry with their first operand.
static inline bool overwrites(const Node *node) { return node->op == OP_ASSIGN || node->op == OP_NEXT; }

static inline bool is_old_value(const Node *old, const Node *overwriter) {
  return overwriter->op == OP_NEXT ? old == overwriter->operands[1]
                                   : old->op == OP_VARIABLE && old->as.variable == overwriter->as.variable;
}

// The loop that a carry, an element, a next, an end or a result belongs to.
Node *loop_of(const Node *node);

// Whether `inner` is `outer` or lies inside it. NULL stands for the function, which holds every loop.
bool encloses(const Node *outer, const Node *inner);

// How often the loop's body runs in a call, at the full sizes; 1 for NULL.
int64_t count_iterations(const Node *loop);

// The arrays go by node id.
typedef struct {
  Node **loop;    // the innermost loop whose body holds the node, or NULL
  Node **partner; // the end of a loop, and the next of a carry
} Nesting;

Nesting find_loops(Arena *arena, const Graph *graph);

// The shape of a stack of such values, and that of an element of such a sequence.
Shape stacked_shape(const Node *loop, const Shape *element);
static inline Shape element_shape(const Shape *sequence) { return shape_without(sequence, bit(0)); }

// `outer` may be NULL. With `reverse`, the index runs down to 0.
Node *build_loop(Graph *graph, Dim count, bool reverse, Node *outer);
Node *build_carry(Graph *graph, Node *initial, Node *loop);
Node *build_element(Graph *graph, Node *sequence, Node *loop);

// Gives each carry its value for the next iteration, and ends the loop.
Node *build_end_loop(Graph *graph, Node *loop, int count, Node *const *carries, Node *const *values);
Node *build_final(Graph *graph, Node *carry, Node *end);
Node *build_stack(Graph *graph, Node *value, Node *end);

// NULL, or what is wrong with a node of KIND_LOOP; and with where any node lies.
const char *check_loop_node(const Node *node);
const char *check_nesting(const Nesting *nest, const Node *node);

#endif
