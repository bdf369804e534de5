// Chooses the weights that -frozen stores in fewer bits: the frozen parameters that no function assigns, and that a
// product or an embedding reads. They are rounded once, when they are set, so mixed precision does not round them
// again.
//
//   before:  w: f32;                          y = product(cast(x, bf16), cast(w, bf16))
//   after:   w: f32, stored as i8 by rows;    y = product(cast(x, bf16), w)
#include "transform/frozen_weights.h"

#include "transform/transform.h"

static bool rounds(const Node *node) { return node->op == OP_CAST && is_half(node->type); }

// The variable that a product or gather reads as that operand, or NULL.
static Variable *variable_behind(const Node *user, int operand) {
  const Node *node = user->operands[operand];
  while (only_moves(node) || (rounds(node) && user->op == OP_PRODUCT))
    node = node->operands[0];
  return node->op == OP_VARIABLE ? node->as.variable : NULL;
}

// The dimensions of a view's operand along which these of the view move.
static Bits dims_behind(const Node *view, Bits dims) {
  Bits behind = 0;
  if (view->op == OP_ARRANGE) {
    FOR_EACH_BIT (d, dims)
      behind |= bit(view->as.source_dim[d]);
  } else if (view->op == OP_RESHAPE) {
    Regrouping runs;
    regroup(&view->operands[0]->shape, &view->shape, &runs);
    for (int run = 0; run < runs.count; run++)
      behind |= runs.to[run] & dims ? runs.from[run] : 0;
  } else {
    behind = view->op == OP_ELEMENT ? dims << 1 : dims;
  }
  return behind;
}

// The variable's dimensions within one output channel: those that a product sums, or those of a table's row.
static Bits dims_within_channel(const Node *user, int operand) {
  const Node *node = user->operands[operand];
  Bits dims = 0;
  FOR_EACH_BIT (d, wide_dims(&node->shape))
    if (user->op == OP_GATHER ? d != picked_dim(user)
                              : dim_with_label(user, RESULT, user->as.product.labels[operand][d]) == NONE)
      dims |= bit(d);
  for (; node->op != OP_VARIABLE; node = node->operands[0])
    dims = dims_behind(node, dims);
  return dims;
}

const bool *find_assigned(const Program *program) {
  bool *is_assigned = NEW_ARRAY(program->arena, bool, program->variables.count);
  FOR_EACH (graph, program->functions)
    FOR_EACH (node, graph->nodes)
      if (node->op == OP_ASSIGN)
        is_assigned[node->as.variable->index] = true;
  return is_assigned;
}

// A weight's first use decides its channels, and that comes before any gradient's.
static int choose_in(const Graph *graph, const bool *is_assigned, Type storage) {
  int count = 0;
  FOR_EACH (node, graph->nodes)
    for (int i = 0; i < count_weight_operands(node); i++) {
      Variable *weight = variable_behind(node, i);
      if (!weight || !weight->frozen || is_assigned[weight->index] || is_narrow(weight->storage))
        continue;
      Bits within = dims_within_channel(node, i);
      if (!within)
        continue;
      weight->storage = storage;
      weight->channels = wide_dims(&weight->shape) & ~within;
      count++;
    }
  return count;
}

static void drop_roundings(Graph *graph) {
  Graph *result = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  Node **unrounded = NEW_ARRAY(graph->arena, Node *, graph->nodes.count); // of a weight and of its views
  FOR_EACH (node, graph->nodes) {
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    for (int i = 0; node->op == OP_PRODUCT && i < node->operand_count; i++)
      operands[i] = unrounded[node->operands[i]->id] ? unrounded[node->operands[i]->id] : operands[i];
    rebuilt[node->id] = graph_add_like(result, node, operands);
    Node *weight = only_moves(node) || rounds(node) ? unrounded[node->operands[0]->id] : NULL;
    if (node->op == OP_VARIABLE && is_narrow(node->as.variable->storage)) {
      unrounded[node->id] = rebuilt[node->id];
    } else if (weight && is_part(node)) {
      operands[0] = weight;
      unrounded[node->id] = graph_add_like(result, node, operands);
      unrounded[node->id]->type = TYPE_F32;
    } else {
      unrounded[node->id] = weight;
    }
  }
  remove_dead_nodes(result);
  graph->nodes = result->nodes;
}

int choose_frozen_weights(Program *program, Type storage) {
  const bool *is_assigned = find_assigned(program);
  int count = 0;
  FOR_EACH (graph, program->functions)
    count += choose_in(graph, is_assigned, storage);
  for (int i = 0; count && i < program->functions.count; i++)
    drop_roundings(program->functions.items[i]);
  return count;
}
