// Reduction merging: a reduction of a large reduction becomes one, so that what lies between is not stored.
//
//   before:  t[n, c] = sum over w of x[n, c, w];   y[c] = sum over n of t[n, c]
//   after:   y[c] = sum over n, w of x[n, c, w]
//
// A total needs no such help: a kernel has both its rows and its totals. split_reductions.c may cut the result again,
// where that leaves little to store.
#include "graph/build.h"
#include "graph/views.h"
#include "transform/transform.h"

enum { MIN_ELEMENTS = 1 << 14 }; // of the first reduction's result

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

// The dimensions of the inner reduction's operand that either of the two reduces.
static Bits merged_dims(const Node *outer, const Node *inner) {
  Bits dims = inner->as.reduced;
  int place = 0;
  FOR_EACH_BIT (d, bits_below(inner->operands[0]->shape.rank) & ~inner->as.reduced)
    dims |= has_bit(outer->as.reduced, place++) ? bit(d) : 0;
  return dims;
}

Graph *merge_reductions(const Graph *graph, bool at_any_size) {
  Graph *merged = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const int *uses = count_uses(graph);
  const bool *has_rows = find_nodes_with_rows(graph);
  FOR_EACH (node, graph->nodes) {
    merged->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    const Node *first = op_kind(node->op) == KIND_REDUCTION ? node->operands[0] : NULL;
    bool merges = first && first->op == node->op && uses[first->id] == 1 && element_count(&node->shape) > 1 &&
                  (at_any_size || element_count(&first->shape) >= MIN_ELEMENTS) &&
                  (first->operands[0]->op == node->op || !has_rows[view_base(first->operands[0])->id]);
    rebuilt[node->id] = merges
                            ? build_reduce(merged, node->op, operands[0]->operands[0], merged_dims(node, operands[0]))
                            : graph_add_like(merged, node, operands);
  }
  remove_dead_nodes(merged);
  return merged;
}
