// Sparse updates: a variable that moves by a sparse gradient, as an embedding does under plain SGD, is touched only in
// the rows that were looked up. Sums over that gradient, such as its norm, read only those too.
//
//   before:  g = scatter_add(zeros, ids, dy);   norm = sum(g * g);   w := w - rate * g
//   after:   rows, v = coalesce(ids, dy);       norm = sum(v * v);   w := scatter_add(w, rows, -rate * v)
//
// As the terms of a row are added up first, the result is that of the dense form. That form stays if anything else
// needs it.
#include "graph/build.h"
#include "graph/sparse.h"
#include "transform/transform.h"

enum {
  MIN_ELEMENTS = 1 << 15, // a pass over a smaller table takes less time than sorting
  MIN_ROWS_PER_INDEX = 2,
};

// The value of a variable, which an earlier update may have changed.
static bool is_stored(const Node *x) { return x->op == OP_VARIABLE || x->op == OP_SELECT; }

// Whether the node, which is not sparse, can do with the rows of that operand.
static bool takes_rows(const Node *node, int operand) {
  const Node *x = node->operands[operand];
  if (node->op == OP_REDUCE_SUM || (node->op == OP_REDUCE_MAX && x->op == OP_ABS))
    return !(wide_dims(&x->shape) & ~node->as.reduced);
  return (node->op == OP_ADD || (node->op == OP_SUB && operand == 1)) && is_stored(node->operands[1 - operand]);
}

static bool pays(const Node *x, Sparsity sparsity) {
  return element_count(&x->shape) >= MIN_ELEMENTS &&
         x->shape.dims[sparsity.dim].size >= MIN_ROWS_PER_INDEX * sparsity.indices;
}

// By node id: whether it is computed in full, or is computed from a sparse node that is.
static const bool *find_dense(const Graph *graph, const Sparsity *sparsity, bool at_any_size) {
  bool *is_dense = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = graph->nodes.items[id];
    is_dense[id] |= !sparsity[id].indices;
    for (int i = 0; i < node->operand_count; i++) {
      const Node *x = node->operands[i];
      if (sparsity[id].indices)
        is_dense[x->id] |= is_dense[id] || is_scatter(node->op);
      else
        is_dense[x->id] |= !takes_rows(node, i) || !(at_any_size || pays(x, sparsity[x->id]));
    }
  }
  FOR_EACH (node, graph->nodes)
    for (int i = 0; !is_scatter(node->op) && i < node->operand_count; i++)
      is_dense[node->id] |= sparsity[node->operands[i]->id].indices && is_dense[node->operands[i]->id];
  return is_dense;
}

static Node *apply_to_rows(Graph *graph, const Node *node, SparseRows sparse, Node *other) {
  if (op_kind(node->op) == KIND_REDUCTION) {
    Node *total = build_reduce(graph, node->op, sparse.values, bits_below(sparse.values->shape.rank));
    return build_broadcast(graph, total, &node->shape);
  }
  Node *values = node->op == OP_SUB ? build_unary(graph, OP_NEG, sparse.values) : sparse.values;
  return build_scatter(graph, OP_SCATTER_ADD, other, sparse.rows, values, sparse.index_dim);
}

Graph *sparsify_updates(const Graph *graph, bool at_any_size) {
  const Sparsity *sparsity = find_sparsity(graph);
  const bool *is_dense = find_dense(graph, sparsity, at_any_size);
  Graph *result = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    result->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    for (int i = 0; !sparsity[node->id].indices && i < node->operand_count; i++)
      if (!is_dense[node->operands[i]->id]) {
        SparseRows sparse = build_sparse_rows(result, graph, rebuilt, sparsity, node->operands[i]);
        rebuilt[node->id] = apply_to_rows(result, node, sparse, operands[node->operand_count - 1 - i]);
      }
    if (!rebuilt[node->id])
      rebuilt[node->id] = graph_add_like(result, node, operands);
  }
  remove_dead_nodes(result);
  return result;
}
