// Backpropagation through time: the gradient of a loop is a loop that runs the other way.
//
//   forward:   for t up:     h = tanh(h * w + x[t])
//   backward:  for t down:   g = dh * (1 - ys[t]^2);   dx[t] = g;   dw += g * hs[t];   dh = g * w
//
// The body is copied into the new loop, where it is ordinary code to sweep over. The copies then become elements of
// stacks that the forward loop fills, and those that no gradient reads die with their stacks. A loop inside the body
// stays a copy: it runs again for each outer iteration, so that memory grows with the sum of the counts.
#include "graph/loops.h"

#include "autodiff/custom.h"
#include "autodiff/rules.h"
#include "autodiff/sweep.h"
#include "graph/build.h"

typedef struct {
  const Sweep *outer;
  Graph *graph;
  Arena *arena;
  Nesting nest;
  Node *loop, *end, *back;
  // By the id of an original. Those of carries are gradients of their `next`.
  Node **stacks, **copies, **adjoints;
  NodeList carries, values; // of the backward loop
} Reversing;

static Node *node_at(const Reversing *r, int id) { return r->graph->nodes.items[id]; }
static bool is_own(const Reversing *r, const Node *node, Op op) { return node->op == op && loop_of(node) == r->loop; }

// Which carried values have a gradient

static void reach(const Reversing *r, bool *is_reached, NodeList *pending, Node *node) {
  if (node->id > r->loop->id && r->outer->active[node->id] && !is_reached[node->id]) {
    is_reached[node->id] = true;
    PUSH(r->arena, *pending, node);
  }
}

static const bool *find_reached(const Reversing *r) {
  bool *is_reached = NEW_ARRAY(r->arena, bool, r->end->id);
  NodeList pending = {0};
  FOR_EACH (result, r->outer->results_of[r->end->id])
    reach(r, is_reached, &pending, result->operands[0]);
  while (pending.count > 0) {
    const Node *node = pending.items[--pending.count];
    const CustomGradient *custom = custom_gradient_of(node);
    for (int i = 0; custom && i < custom->count; i++)
      if (custom->gradients[i])
        reach(r, is_reached, &pending, custom->inputs[i]);
    for (int i = 0; i < node->operand_count; i++)
      if (passes_gradient(node, i))
        reach(r, is_reached, &pending, node->operands[i]);
    if (node->op == OP_CARRY && r->nest.partner[node->id])
      reach(r, is_reached, &pending, r->nest.partner[node->id]);
  }
  return is_reached;
}

// The body's copy

// The others cost nothing to take again from their operands, or belong to an inner loop.
static bool is_worth_storing(const Reversing *r, const Node *node) {
  if (r->nest.loop[node->id] != r->loop || node->shape.rank == MAX_RANK || op_kind(node->op) == KIND_VIEW)
    return false;
  if (op_kind(node->op) == KIND_LOOP)
    return node->op == OP_CARRY;
  bool widens = node->op == OP_CAST && type_bytes(node->type) > type_bytes(node->operands[0]->type);
  if (custom_gradient_of(node)) // it need not be linear, so a later gradient must reach the original in one sum
    return true;
  return !widens && node->op != OP_DETACH && node->op != OP_WITH_SLOPE;
}

// What a custom gradient records from its placeholder has no value to store.
static void stack_body(const Reversing *r) {
  bool *is_hypothetical = NEW_ARRAY(r->arena, bool, r->end->id);
  for (int id = r->loop->id; id < r->end->id; id++) {
    Node *node = node_at(r, id);
    if (custom_gradient_of(node))
      is_hypothetical[custom_gradient_of(node)->placeholder->id] = true;
    for (int i = 0; i < node->operand_count; i++)
      is_hypothetical[id] |= is_hypothetical[node->operands[i]->id];
    r->graph->source = node->source;
    r->stacks[id] = !is_hypothetical[id] && is_worth_storing(r, node) ? build_stack(r->graph, node, r->end) : NULL;
  }
}

static void begin_backward_loop(Reversing *r) {
  r->graph->source = r->loop->source;
  r->back = build_loop(r->graph, r->loop->as.loop.count, !r->loop->as.loop.reverse, outer_loop(r->loop));
  r->copies[r->loop->id] = r->back;
  for (int id = r->loop->id; id < r->end->id; id++) {
    Node *node = node_at(r, id);
    if (is_own(r, node, OP_CARRY) || is_own(r, node, OP_ELEMENT))
      r->copies[id] = build_element(r->graph, node->op == OP_CARRY ? r->stacks[id] : node->operands[0], r->back);
    else if (is_own(r, node, OP_NEXT))
      r->copies[id] = node; // it needs none
  }
}

static Node *copy_of(const Reversing *r, Node *node) { return r->copies[node->id] ? r->copies[node->id] : node; }

static void read_copies_from_stacks(const Reversing *r) {
  for (int id = r->loop->id; id < r->end->id; id++)
    if (r->stacks[id] && node_at(r, id)->op != OP_CARRY) {
      Node *copy = r->copies[id];
      Node **operands =
          (Node **)arena_copy(r->graph->arena, (void *)(Node *[]){r->stacks[id], r->back}, 2 * sizeof(Node *));
      *copy = (Node){OP_ELEMENT, copy->type, copy->shape, copy->id, 2, operands, .source = copy->source};
    }
}

// Gradients

static Node *or_zeros(const Reversing *r, Node *gradient, const Node *like) {
  return gradient ? gradient : build_number(r->graph, TYPE_F32, &like->shape, 0);
}

static void seed(const Reversing *r, const Sweep *inner, Node *original, Node *gradient) {
  if (r->outer->active[original->id])
    contribute(inner, copy_of(r, original), gradient);
}

static void seed_sweep(const Reversing *r, const Sweep *inner) {
  FOR_EACH (result, r->outer->results_of[r->end->id]) {
    Node *gradient = r->outer->gradient_of[result->id], **of_final = &r->adjoints[result->operands[0]->id];
    if (result->op == OP_STACK)
      seed(r, inner, result->operands[0], build_element(r->graph, gradient, r->back));
    else
      *of_final = *of_final ? build_binary(r->graph, OP_ADD, *of_final, gradient) : gradient;
  }
  const bool *is_reached = find_reached(r);
  for (int i = 1; i < r->end->operand_count; i++) {
    Node *next = r->end->operands[i], *carry = next->operands[1];
    if (!is_reached[carry->id])
      continue;
    r->adjoints[carry->id] = build_carry(r->graph, or_zeros(r, r->adjoints[carry->id], carry), r->back);
    seed(r, inner, next->operands[0], r->adjoints[carry->id]);
  }
}

static void carry_back(Reversing *r, Node *carry, Node *value) {
  PUSH(r->arena, r->carries, carry);
  PUSH(r->arena, r->values, value);
}

// What is invariant gets the sum of its gradients over the iterations. That sum is carried, as its adjoint.
static void end_backward_loop(Reversing *r, const Sweep *inner) {
  NodeList receivers = {0}, elements = {0};
  for (int id = 0; id < r->end->id; id++) {
    Node *node = node_at(r, id);
    if (is_own(r, node, OP_CARRY) && r->adjoints[id]) {
      carry_back(r, r->adjoints[id], or_zeros(r, total_gradient(inner, r->copies[id]), node));
      PUSH(r->arena, receivers, node->operands[0]);
    } else if (is_own(r, node, OP_ELEMENT) && total_gradient(inner, r->copies[id])) {
      PUSH(r->arena, elements, node);
    } else if (total_gradient(inner, node)) {
      r->graph->source = inner->gradient_of[id]->source;
      Node *sum = build_carry(r->graph, or_zeros(r, NULL, node), r->back);
      carry_back(r, sum, build_binary(r->graph, OP_ADD, sum, inner->gradient_of[id]));
      PUSH(r->arena, receivers, node);
    }
  }
  r->graph->source = r->loop->source;
  Node *end = build_end_loop(r->graph, r->back, r->carries.count, r->carries.items, r->values.items);
  for (int i = 0; i < receivers.count; i++)
    if (r->outer->active[receivers.items[i]->id])
      contribute(r->outer, receivers.items[i], build_final(r->graph, r->carries.items[i], end));
  FOR_EACH (element, elements)
    contribute(r->outer, element->operands[0],
               build_stack(r->graph, inner->gradient_of[r->copies[element->id]->id], end));
}

void pass_through_loop(const Sweep *outer, Node *end) {
  Graph *graph = outer->graph;
  Arena *arena = arena_create();
  Reversing r = {.outer = outer,
                 .graph = graph,
                 .arena = arena,
                 .nest = find_loops(arena, graph),
                 .loop = loop_of(end),
                 .end = end,
                 .stacks = NEW_ARRAY(arena, Node *, end->id),
                 .copies = NEW_ARRAY(arena, Node *, end->id),
                 .adjoints = NEW_ARRAY(arena, Node *, end->id)};
  stack_body(&r);
  begin_backward_loop(&r);
  int first_copy = graph->nodes.count;
  copy_dependents(graph, r.loop->id, end->id, r.copies + r.loop->id);
  int last_copy = graph->nodes.count - 1;

  Sweep inner = begin_sweep(graph, arena, outer->scale);
  for (int id = 0; id < end->id; id++)
    inner.active[id] = inner.active[copy_of(&r, node_at(&r, id))->id] = outer->active[id];
  seed_sweep(&r, &inner);
  for (int id = last_copy; id >= first_copy; id--)
    pass_back(&inner, node_at(&r, id));
  end_backward_loop(&r, &inner);
  read_copies_from_stacks(&r);
  arena_destroy(arena);
}
