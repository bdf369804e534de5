// Reshape propagation. A reshape that splits a dimension, as pooling does, would keep the operations on either side of
// it in separate kernels. So a connected region of elementwise operations is restated in the finer shape.
//
//   before:  y[8] = relu(x[8]);            z[4] = max over t of reshape(y)[4, t=2]
//   after:   y[4, 2] = relu(reshape(x));   z[4] = max over t of y[4, t=2]
//
// The reshapes move to the region's borders, where values are in memory anyway and a reshape costs nothing.
#include "graph/build.h"
#include "transform/transform.h"

// A set in a union-find structure, with one element for each node.
typedef struct Region Region;
struct Region {
  Region *merged_into;
  const Shape *finer; // or NULL
  int gain;           // the reshapes that would vanish, minus the products that would lose their epilogues
};

static Region *find_root(Region *region) {
  while (region->merged_into) {
    if (region->merged_into->merged_into)
      region->merged_into = region->merged_into->merged_into;
    region = region->merged_into;
  }
  return region;
}

static bool is_map(const Node *node) { return op_kind(node->op) == KIND_ELEMENTWISE; }
static bool is_loop(const Node *node) { return is_map(node) || op_kind(node->op) == KIND_REDUCTION; }

static bool only_splits(const Shape *coarse, const Shape *fine) {
  Regrouping runs;
  if (!regroup(coarse, fine, &runs))
    return false;
  return runs.count == __builtin_popcount(wide_dims(coarse)) && runs.count < __builtin_popcount(wide_dims(fine));
}

static void count_border_reshape(Region *region, const Shape *coarse, const Shape *fine) {
  region = find_root(region);
  if (!region->finer && only_splits(coarse, fine))
    region->finer = fine;
  region->gain += region->finer && same_shape(region->finer, fine);
}

static Region *find_regions(const Graph *graph) {
  Region *regions = NEW_ARRAY(graph->arena, Region, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 0; is_loop(node) && i < node->operand_count; i++) {
      Region *own = find_root(&regions[node->id]), *other = find_root(&regions[node->operands[i]->id]);
      if (is_map(node->operands[i]) && own != other && is_map(node))
        own->merged_into = other;
    }
  bool *is_counted = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 0; is_loop(node) && i < node->operand_count; i++) {
      const Node *operand = node->operands[i], *source = operand->op == OP_RESHAPE ? operand->operands[0] : NULL;
      if (is_counted[operand->id])
        continue;
      is_counted[operand->id] = true;
      if (operand->op == OP_PRODUCT && is_map(node))
        find_root(&regions[node->id])->gain--;
      if (source && is_map(source))
        count_border_reshape(&regions[source->id], &source->shape, &operand->shape);
      if (source && is_map(source) && is_map(node))
        count_border_reshape(&regions[node->id], &operand->shape, &source->shape);
    }
  return regions;
}

// The finer shape of the region that holds the node, or NULL.
static const Shape *finer_shape(Region *regions, const Node *node) {
  const Region *region = find_root(&regions[node->id]);
  return is_map(node) && region->gain > 0 ? region->finer : NULL;
}

static Bits finer_dims(const Shape *coarse, const Shape *fine, Bits dims) {
  Regrouping runs;
  regroup(coarse, fine, &runs);
  Bits finer = 0;
  for (int run = 0; run < runs.count; run++)
    finer |= runs.from[run] & dims ? runs.to[run] : 0;
  return finer;
}

// Each node in the finer shape is reshaped back. Simplification then cancels the reshapes inside the region.
static Node *restate(Graph *graph, const Node *node, Node **operands, const Shape *fine) {
  const Shape *coarse = &node->operands[0]->shape;
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = build_reshape(graph, operands[i], fine);
  Node *restated;
  if (is_map(node)) {
    restated = graph_add_like(graph, node, operands);
    restated->shape = *fine;
  } else {
    restated = build_reduce(graph, node->op, operands[0], finer_dims(coarse, fine, node->as.reduced));
  }
  return build_reshape(graph, restated, &node->shape);
}

Graph *propagate_reshapes(Graph *graph) {
  Region *regions = find_regions(graph);
  bool changes = false;
  FOR_EACH (node, graph->nodes)
    changes |= finer_shape(regions, node) != NULL;
  if (!changes)
    return graph;
  Graph *refined = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    refined->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    const Shape *fine = finer_shape(regions, op_kind(node->op) == KIND_REDUCTION ? node->operands[0] : node);
    rebuilt[node->id] = fine ? restate(refined, node, operands, fine) : graph_add_like(refined, node, operands);
  }
  return simplify_graph(refined);
}
