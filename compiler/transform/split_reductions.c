// Reduction splitting (rfactor, in Halide and TVM): a large reduction to a short vector becomes two reductions.
//
//   before:  b[c] = sum over n, h, w of g[n, c, h, w]
//   after:   p[c, h] = sum over n, w of g[n, c, h, w];   b[c] = sum over h of p[c, h]
//
// The first has many rows to divide among threads, and each row reads contiguous memory. Short sums also lose less
// accuracy. schedule/split_k.h does the like for one kernel, after layouts are chosen.
#include "graph/build.h"
#include "graph/pieces.h"
#include "transform/transform.h"

enum {
  MIN_ELEMENTS = 1 << 14, // of the operand: a smaller one is not worth a second kernel
  ENOUGH_RESULTS = 4096,  // so many give every thread work without a split
  MIN_TERMS = 16,         // for each result of the first reduction, so that storing it costs little
};

static Node *split_in_two(Graph *graph, const Node *node, Node *x, bool at_any_size) {
  Bits reduced = node->as.reduced & wide_dims(&x->shape);
  if (__builtin_popcount(reduced) < 2)
    return NULL;
  int dim = dim_of_pieces(&x->shape, reduced);
  int64_t elements = element_count(&x->shape), results = element_count(&node->shape);
  bool pays = elements >= MIN_ELEMENTS && __builtin_popcount(wide_dims(&node->shape)) == 1 &&
              results < ENOUGH_RESULTS && elements / results / x->shape.dims[dim].size >= MIN_TERMS;
  if (!pays && !at_any_size)
    return NULL;
  Node *rows = build_reduce(graph, node->op, x, node->as.reduced & ~bit(dim));
  return build_reduce(graph, node->op, rows, bit(dim_among_results(dim, node->as.reduced)));
}

Graph *split_reductions(const Graph *graph, bool at_any_size) {
  Graph *split = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    split->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    Node *result = op_kind(node->op) == KIND_REDUCTION ? split_in_two(split, node, operands[0], at_any_size) : NULL;
    rebuilt[node->id] = result ? result : graph_add_like(split, node, operands);
  }
  return split;
}
