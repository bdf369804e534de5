// A reshape whose elements do not stay in place becomes gathers: one to merge a run, and one to split it.
//
//   before:  y[rows*n, 8] = reshape(x[rows, n, 8])                                 with n up to 40
//   after:   y[i, c] = g[i / n * 40 + i % n, c]                                    where g is x with its gaps
//
//   before:  y[rows, n, 8] = reshape(x[rows*n, 8])
//   after:   y[r, i, c] = x[r * n + i, c]
//
// A gather along a merged run, such as a pool's, reads from g itself, so nothing is copied.
#include "transform/transform.h"

#include "graph/build.h"

// The shape with these adjacent dimensions replaced by those of `others`.
static Shape with_run_replaced(const Shape *shape, Bits run, const Shape *others) {
  Shape result = shape_without(shape, ~bits_below(__builtin_ctz(run)));
  for (int d = 0; d < others->rank; d++)
    result.dims[result.rank++] = others->dims[d];
  for (int d = last_bit(run) + 1; d < shape->rank; d++)
    result.dims[result.rank++] = shape->dims[d];
  return result;
}

// Where those elements of the merged dimension lie among the elements of the largest call.
static Node *places_with_gaps(Graph *graph, const Shape *factors, Node *merged) {
  int64_t strides[MAX_RANK];
  row_major_strides(factors, strides);
  Node *rest = merged, *place = build_number_like(graph, rest, 0);
  for (int d = factors->rank - 1; d >= 0; d--) {
    Node *index = rest;
    if (d > 0) {
      Node *size = build_broadcast(graph, build_size(graph, factors->dims[d]), &merged->shape);
      rest = build_binary(graph, OP_QUOTIENT, index, size);
      index = build_binary(graph, OP_SUB, index, build_binary(graph, OP_MUL, rest, size));
    }
    index = build_binary(graph, OP_MUL, index, build_number_like(graph, index, (double)strides[d]));
    place = build_binary(graph, OP_ADD, place, index);
  }
  return place;
}

static Shape with_run_merged(const Shape *shape, Bits run) {
  return with_run_replaced(shape, run, &(Shape){1, {count_in_dims(shape, run)}});
}

static Node *merge_with_gaps(Graph *graph, Node *x, Bits run) {
  Shape gapped = with_run_merged(&x->shape, run);
  gapped.dims[__builtin_ctz(run)].formula = NULL;
  Node *table = graph_add(graph, OP_RESHAPE, x->type, &gapped, 1, &x);
  table->as.keeps_gaps = true;
  return table;
}

static Node *merge_run(Graph *graph, Node *x, Bits run) {
  Shape factors = shape_without(&x->shape, ~run), merged = with_run_merged(&x->shape, run);
  if (regroup(&x->shape, &merged, &(Regrouping){0}))
    return build_reshape(graph, x, &merged);
  int dim = __builtin_ctz(run);
  Node *places = places_with_gaps(graph, &factors, build_position(graph, &(Shape){1, {merged.dims[dim]}}));
  return build_take(graph, merge_with_gaps(graph, x, run), dim, places);
}

// The index has the result's shape, and picks along dimension `dim` of the table.
static Node *gather_along(Graph *graph, Node *table, int dim, Node *index) {
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < table->shape.rank; d++)
    index_dim[d] = (int8_t)(d < dim ? d : d == dim ? NONE : d + index->shape.rank - table->shape.rank);
  return build_gather(graph, table, index, index_dim);
}

static Node *split_run(Graph *graph, Node *x, int dim, const Shape *factors) {
  Shape split = with_run_replaced(&x->shape, bit(dim), factors);
  if (regroup(&x->shape, &split, &(Regrouping){0}))
    return build_reshape(graph, x, &split);
  return gather_along(graph, x, dim, build_index_within(graph, &split, bits_below(factors->rank) << dim));
}

// The last run goes first, so that the others keep their places.
static Node *move_elements(Graph *graph, Node *x, const Shape *shape) {
  Shape from = shape_without(&x->shape, ~wide_dims(&x->shape)), to = shape_without(shape, ~wide_dims(shape));
  Regrouping runs;
  find_runs(&from, &to, &runs);
  x = build_reshape(graph, x, &from);
  for (int run = runs.count - 1; run >= 0; run--)
    x = merge_run(graph, x, runs.from[run]);
  for (int run = runs.count - 1; run >= 0; run--) {
    Shape factors = shape_without(&to, ~runs.to[run]);
    x = split_run(graph, x, run, &factors);
  }
  return build_reshape(graph, x, shape);
}

static bool moves_elements(const Node *node) {
  return node->op == OP_RESHAPE && !node->as.keeps_gaps &&
         !regroup(&node->operands[0]->shape, &node->shape, &(Regrouping){0});
}

// The dimensions that a gather's table merges into its picked one, if it moves elements and does no more; or none.
static Bits picked_run(const Node *node) {
  if (node->op != OP_GATHER || !moves_elements(node->operands[0]))
    return 0;
  const Shape *table = &node->operands[0]->shape, *unmerged = &node->operands[0]->operands[0]->shape;
  if (unmerged->rank <= table->rank)
    return 0;
  Bits run = bits_below(unmerged->rank - table->rank + 1) << picked_dim(node);
  Shape merged = with_run_merged(unmerged, run);
  return same_shape(&merged, table) ? run : 0;
}

static Node *gather_with_gaps(Graph *graph, const Node *node, Node *const *rebuilt) {
  Node *x = rebuilt[node->operands[0]->operands[0]->id], *index = rebuilt[node->operands[1]->id];
  Bits run = picked_run(node);
  Shape factors = shape_without(&x->shape, ~run);
  Node *size = build_size(graph, count_in_dims(&x->shape, run));
  Node *last = build_binary(graph, OP_SUB, size, build_number_like(graph, size, 1));
  index = build_binary(graph, OP_MIN, index, build_broadcast(graph, last, &index->shape));
  index = build_binary(graph, OP_MAX, index, build_number_like(graph, index, 0));
  Node *operands[] = {merge_with_gaps(graph, x, run), places_with_gaps(graph, &factors, index)};
  return graph_add_like(graph, node, operands);
}

Graph *move_reshapes(Graph *graph) {
  bool changes = false;
  FOR_EACH (node, graph->nodes)
    changes |= moves_elements(node);
  if (!changes)
    return graph;
  Graph *moved = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    moved->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    rebuilt[node->id] = picked_run(node)       ? gather_with_gaps(moved, node, rebuilt)
                        : moves_elements(node) ? move_elements(moved, operands[0], &node->shape)
                                               : graph_add_like(moved, node, operands);
  }
  return moved;
}
