// Reverse-mode automatic differentiation: appends the nodes of a gradient to the graph.
//
//   before:  t = w * x;   y = exp(t)
//   after:   the same, and   dy = 1;   dt = dy * y;   dw = dt * x
//
// It makes two sweeps over the graph's list: forward, to find the nodes that depend on one whose gradient is wanted
// (activity analysis), and backward, to apply their rules.
#include "autodiff/autodiff.h"

#include "autodiff/custom.h"
#include "autodiff/rules.h"
#include "autodiff/sweep.h"
#include "graph/build.h"
#include "graph/loops.h"

#include <assert.h>

static bool is_active_operand(const bool *active, const Node *node, int operand) {
  return active[node->operands[operand]->id] && passes_gradient(node, operand);
}

static bool has_active_custom_input(const bool *active, const Node *node) {
  const CustomGradient *custom = custom_gradient_of(node);
  for (int i = 0; custom && i < custom->count; i++)
    if (custom->gradients[i] && active[custom->inputs[i]->id])
      return true;
  return false;
}

static int earliest_id(const Graph *graph, int count, Node *const *nodes) {
  int64_t id = graph->nodes.count;
  for (int i = 0; i < count; i++)
    id = min_of(id, nodes[i]->id);
  return (int)id;
}

// True if a carried value has turned active, through what an iteration hands to the next.
static bool activate_carries(bool *active, const Node *end) {
  bool changed = false;
  for (int i = 1; i < end->operand_count; i++) {
    const Node *next = end->operands[i];
    changed |= active[next->id] && !active[next->operands[1]->id];
    active[next->operands[1]->id] |= active[next->id];
  }
  return changed;
}

// Marks each node from which a gradient could flow to one of `wrt`.
static void find_active(bool *active, const Graph *graph, int count, Node *const *wrt) {
  for (int i = 0; i < count; i++)
    active[wrt[i]->id] = is_float(wrt[i]->type);
  for (int id = earliest_id(graph, count, wrt); id < graph->nodes.count; id++) {
    const Node *node = graph->nodes.items[id];
    active[node->id] |= has_active_custom_input(active, node);
    for (int i = 0; i < node->operand_count; i++)
      active[node->id] |= is_active_operand(active, node, i);
    if (node->op == OP_END_LOOP && activate_carries(active, node))
      id = loop_of(node)->id;
  }
}

static void note_rounded_factors(const Node *node, Node **rounding_of) {
  for (int i = 0; node->op == OP_PRODUCT && i < node->operand_count; i++)
    if (node->operands[i]->op == OP_CAST && is_half(node->operands[i]->type))
      rounding_of[node->operands[i]->operands[0]->id] = node->operands[i];
}

Sweep begin_sweep(Graph *graph, Arena *arena, Node *scale) {
  int count = graph->nodes.count;
  return (Sweep){.graph = graph,
                 .arena = arena,
                 .scale = scale,
                 .active = NEW_ARRAY(arena, bool, count),
                 .gradient_of = NEW_ARRAY(arena, Node *, count),
                 .rounding_of = NEW_ARRAY(arena, Node *, count),
                 .slices_of = NEW_ARRAY(arena, SliceGradients, count),
                 .results_of = NEW_ARRAY(arena, NodeList, count)};
}

void contribute(const Sweep *sweep, const Node *to, Node *contribution) {
  Node **sum = &sweep->gradient_of[to->id];
  *sum = *sum ? build_binary(sweep->graph, OP_ADD, *sum, contribution) : contribution;
}

Node *total_gradient(const Sweep *sweep, const Node *node) {
  if (sweep->slices_of[node->id].count > 0)
    contribute(sweep, node, join_slice_gradients(sweep->graph, sweep->arena, &sweep->slices_of[node->id]));
  return sweep->gradient_of[node->id];
}

static void pass_by_rule(const Sweep *sweep, Node *node) {
  Node *rounding = sweep->rounding_of[node->id], *upstream = sweep->gradient_of[node->id];
  Reversal reversal = {.graph = sweep->graph, .node = node, .result = rounding ? rounding : node, .upstream = upstream};
  for (int i = 0; i < node->operand_count; i++) {
    if (!is_active_operand(sweep->active, node, i))
      continue;
    if (node->op == OP_SLICE)
      PUSH(sweep->arena, sweep->slices_of[node->operands[i]->id], (SliceGradient){node, upstream});
    else if (is_loop_result(node))
      PUSH(sweep->arena, sweep->results_of[node->operands[1]->id], node);
    else if (node->op != OP_CARRY) // from inside a loop, a gradient goes back no further than the iteration's start
      contribute(sweep, node->operands[i], reverse_rule(&reversal, i));
  }
}

static Node *with_scale(Graph *graph, Op op, Node *x, Node *scale) {
  return scale ? build_binary(graph, op, x, build_broadcast(graph, scale, &x->shape)) : x;
}

// A custom gradient may not be linear, and so must see the true upstream gradient.
static void pass_by_custom_gradient(const Sweep *sweep, const Node *node) {
  const CustomGradient *custom = custom_gradient_of(node);
  Node *upstream = with_scale(sweep->graph, OP_DIV, sweep->gradient_of[node->id], sweep->scale);
  Node **gradients = apply_custom_gradient(sweep->graph, sweep->arena, custom, upstream);
  for (int i = 0; i < custom->count; i++)
    if (gradients[i] && sweep->active[custom->inputs[i]->id])
      contribute(sweep, custom->inputs[i], with_scale(sweep->graph, OP_MUL, gradients[i], sweep->scale));
}

void pass_back(const Sweep *sweep, Node *node) {
  if (sweep->results_of[node->id].count > 0)
    pass_through_loop(sweep, node);
  if (!total_gradient(sweep, node))
    return;
  sweep->graph->source = node->source;
  note_rounded_factors(node, sweep->rounding_of);
  if (has_active_custom_input(sweep->active, node))
    pass_by_custom_gradient(sweep, node);
  else
    pass_by_rule(sweep, node);
}

// Without `upstream`, the result's gradient is 1.
static void sweep_back(Graph *graph, Node *result, Node *upstream, Node *scale, int count, Node *const *wrt,
                       Node **gradients) {
  assert(is_float(result->type) && (upstream || element_count(&result->shape) == 1));
  Arena *arena = arena_create();
  Sweep sweep = begin_sweep(graph, arena, scale);
  find_active(sweep.active, graph, count, wrt);
  Source caller = graph->source;

  if (sweep.active[result->id])
    sweep.gradient_of[result->id] = upstream ? upstream : build_number_like(graph, result, 1);
  for (int id = result->id, earliest = earliest_id(graph, count, wrt); id >= earliest; id--)
    pass_back(&sweep, graph->nodes.items[id]);

  for (int i = 0; i < count; i++)
    gradients[i] = sweep.gradient_of[wrt[i]->id];
  graph->source = caller;
  arena_destroy(arena);
}

void differentiate(Graph *graph, Node *scalar, int count, Node *const *wrt, Node **gradients) {
  sweep_back(graph, scalar, NULL, NULL, count, wrt, gradients);
}

void differentiate_scaled(Graph *graph, Node *scalar, Node *scale, int count, Node *const *wrt, Node **gradients) {
  sweep_back(graph, scalar, NULL, scale, count, wrt, gradients);
}

void pull_back(Graph *graph, Node *result, Node *upstream, int count, Node *const *wrt, Node **gradients) {
  sweep_back(graph, result, upstream, NULL, count, wrt, gradients);
}
