// Reduction merging: a reduction of a large reduction becomes one, so that what lies between is not stored.
//
//   before:  t[n, c] = sum over w of x[n, c, w];   y[c] = sum over n of t[n, c]
//   after:   y[c] = sum over n, w of x[n, c, w]
//
// An arrangement between the two moves after them, and so does a sum's scale, such as the count that makes it a mean.
// A total needs no such help: a kernel has both its rows and its totals. split_reductions.c may cut the result again,
// where that leaves little to store.
#include "graph/build.h"
#include "graph/pieces.h"
#include "graph/views.h"
#include "transform/transform.h"

enum {
  MIN_ELEMENTS = 1 << 14, // of the first reduction's result
  MAX_BETWEEN = 4,        // nodes between the two
};

// By node id: whether it may be computed in a kernel with rows, which a reduction over other rows could not join.
static const bool *find_nodes_with_rows(const Graph *graph) {
  bool *has_rows = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    has_rows[node->id] = op_kind(node->op) == KIND_REDUCTION;
    for (int i = 0; op_kind(node->op) == KIND_ELEMENTWISE && i < node->operand_count; i++)
      has_rows[node->id] |= has_rows[view_base(node->operands[i])->id];
  }
  return has_rows;
}

// Whether the reduction could as well be applied to the node's first operand.
static bool commutes(Op reduction, const Node *node) {
  if (node->op == OP_ARRANGE)
    return varying_dims(node) == wide_dims(&node->shape);
  return reduction == OP_REDUCE_SUM && (node->op == OP_MUL || node->op == OP_DIV) && !varying_dims(node->operands[1]);
}

// The reduction that this one continues, or NULL.
static const Node *first_reduction(const Node *node, const int *uses) {
  const Node *x = node->operands[0];
  for (int passed = 0; passed < MAX_BETWEEN && uses[x->id] == 1 && commutes(node->op, x); passed++)
    x = x->operands[0];
  return x->op == node->op && uses[x->id] == 1 ? x : NULL;
}

// The dimensions of the first reduction's operand that either of the two reduces.
static Bits merged_dims(const Node *first, Bits reduced) {
  Bits dims = first->as.reduced;
  int place = 0;
  FOR_EACH_BIT (d, bits_below(first->operands[0]->shape.rank) & ~first->as.reduced)
    dims |= has_bit(reduced, place++) ? bit(d) : 0;
  return dims;
}

static Node *reduce_at_once(Graph *graph, Op op, const Node *x, Bits reduced) {
  if (x->op == op)
    return build_reduce(graph, op, x->operands[0], merged_dims(x, reduced));
  Shape shape = shape_without(&x->shape, reduced);
  if (x->op != OP_ARRANGE) {
    Node *scale = graph_add_like(graph, x->operands[1], x->operands[1]->operands); // a constant or a broadcast
    scale->shape = shape;
    return build_binary(graph, x->op, reduce_at_once(graph, op, x->operands[0], reduced), scale);
  }
  int8_t source_dim[MAX_RANK] = {0};
  Bits sources = 0;
  FOR_EACH_BIT (d, reduced & wide_dims(&x->shape))
    sources |= bit(x->as.source_dim[d]);
  FOR_EACH_BIT (d, ~reduced & wide_dims(&x->shape))
    source_dim[dim_among_results(d, reduced)] = (int8_t)dim_among_results(x->as.source_dim[d], sources);
  return build_arrange(graph, reduce_at_once(graph, op, x->operands[0], sources), &shape, source_dim);
}

Graph *merge_reductions(Graph *graph, bool at_any_size) {
  Graph *merged = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const int *uses = count_uses(graph);
  const bool *has_rows = find_nodes_with_rows(graph);
  bool merges_any = false;
  FOR_EACH (node, graph->nodes) {
    merged->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    const Node *first = op_kind(node->op) == KIND_REDUCTION ? first_reduction(node, uses) : NULL;
    bool merges = first && element_count(&node->shape) > 1 &&
                  (at_any_size || element_count(&first->shape) >= MIN_ELEMENTS) &&
                  (first_reduction(first, uses) || !has_rows[view_base(first->operands[0])->id]);
    merges_any |= merges;
    rebuilt[node->id] = merges ? reduce_at_once(merged, node->op, operands[0], node->as.reduced)
                               : graph_add_like(merged, node, operands);
  }
  return merges_any ? simplify_graph(merged) : graph;
}
