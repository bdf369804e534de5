// Does a large reduction to a short vector in two stages. The first keeps one more dimension, so it has many rows to
// share among threads, and each reads one stretch of memory. Short sums also lose less accuracy.
#include "graph/build.h"
#include "transform/transform.h"

enum {
  MIN_ELEMENTS = 1 << 14,
  FEW_RESULTS = 4096,
  MIN_TERMS = 16, // for each result of the first stage
};

// An image lies with its first dimension after the channels outermost. Anything else is likely to be row-major.
static int dim_to_keep(const Shape *shape, Bits reduced) {
  Bits kept = wide_dims(shape) & ~reduced, after_kept = reduced & ~bits_below(last_bit(kept) + 1);
  return __builtin_ctz(after_kept ? after_kept : reduced);
}

static Node *in_stages(Graph *graph, const Node *node, Node *x, bool at_any_size) {
  Bits reduced = node->as.reduced & wide_dims(&x->shape);
  if (__builtin_popcount(reduced) < 2)
    return NULL;
  int dim = dim_to_keep(&x->shape, reduced);
  int64_t elements = element_count(&x->shape), results = element_count(&node->shape);
  bool pays = elements >= MIN_ELEMENTS && __builtin_popcount(wide_dims(&node->shape)) == 1 && results < FEW_RESULTS &&
              elements / results / x->shape.dims[dim].size >= MIN_TERMS;
  if (!pays && !at_any_size)
    return NULL;
  Node *rows = build_reduce(graph, node->op, x, node->as.reduced & ~bit(dim));
  return build_reduce(graph, node->op, rows, bit(__builtin_popcount(bits_below(dim) & ~node->as.reduced)));
}

Graph *split_reductions(const Graph *graph, bool at_any_size) {
  Graph *staged = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    staged->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    Node *result = op_kind(node->op) == KIND_REDUCTION ? in_stages(staged, node, operands[0], at_any_size) : NULL;
    rebuilt[node->id] = result ? result : graph_add_like(staged, node, operands);
  }
  return staged;
}
