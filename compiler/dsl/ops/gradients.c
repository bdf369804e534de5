#include "dsl/ops/gradients.h"

#include "autodiff/autodiff.h"
#include "dsl/compose.h"
#include "dsl/loops.h"

Node *differentiable_scalar(Node *x, const char *what) {
  if (!is_float(x->type))
    REJECT("%s must be f32, but is %s %s", what, type_name(x->type), text_of(x));
  return as_scalar(x, what);
}

// A gradient's nodes have the line of the call that they reverse. Their name tells them from that call's own.
void add_gradients(Node *scalar, Node *scale, int count, Node *const *wrt, Node **gradients) {
  const NodeList *nodes = &current_graph()->nodes;
  int first = nodes->count;
  for (int i = 0; recorder.function.loop && i < count; i++)
    check_within_iteration(scalar, wrt[i]);
  differentiate_scaled(current_graph(), scalar, scale, count, wrt, gradients);
  const char *call = NULL, *name = NULL;
  for (int id = first; id < nodes->count; id++) {
    Source *source = &nodes->items[id]->source;
    if (source->call != call) {
      call = source->call;
      name = arena_format(recorder.arena, "the gradient of %s", call);
    }
    source->call = name;
  }
}

// Whether the value is computed from x, even by a way that carries no gradient.
static bool depends_on(const Node *value, const Node *x) {
  if (value->id < x->id)
    return false;
  Arena *arena = arena_create();
  bool *is_needed = NEW_ARRAY(arena, bool, value->id + 1);
  is_needed[value->id] = true;
  for (int id = value->id; id > x->id; id--) {
    const Node *node = current_graph()->nodes.items[id];
    for (int i = 0; is_needed[id] && i < node->operand_count; i++)
      is_needed[node->operands[i]->id] = true;
  }
  bool depends = is_needed[x->id];
  arena_destroy(arena);
  return depends;
}

// A part of the batch is a gather, and a view of a 16-bit tensor lies between two casts.
static bool is_view(const Node *x) {
  return !note_of(x)->read_of && (op_kind(x->op) == KIND_VIEW || x->op == OP_GATHER || x->op == OP_CAST);
}

// Zeros would pass for the same view of the gradient, which is what such a call is after.
static void check_unrelated(Node *scalar, const Node *x) {
  if (!is_view(x) || depends_on(scalar, x))
    return;
  for (const Node *view = x; is_view(view); view = view->operands[0]) {
    Node *viewed = view->operands[0], *gradient;
    add_gradients(scalar, NULL, 1, &viewed, &gradient);
    if (gradient)
      REJECT("the scalar does not depend on this %s, made at %s, but on the %s of which it is a view; differentiate "
             "by that and take the same view of the gradient, or compute the scalar from this very tensor",
             text_of(x), text_of_source(x->source), text_of(viewed));
  }
}

// A history is a copy, so zeros would pass for the gradients of the values in it.
static void check_not_history(const Node *scalar, const Node *x) {
  const Node *stack = x;
  while (is_view(stack))
    stack = stack->operands[0];
  if (stack->op == OP_STACK && !depends_on(scalar, x) && depends_on(scalar, stack->operands[1]))
    REJECT("the scalar does not depend on this %s, made at %s, but on the loop whose values it lists; for the gradient "
           "of each of those, add to it a slice of a sequence of zeros, and differentiate by the zeros",
           text_of(x), text_of_source(x->source));
}

Node *zero_gradient(Node *scalar, Node *x) {
  check_unrelated(scalar, x);
  check_not_history(scalar, x);
  return build_number_like(current_graph(), x, 0);
}

nn_tensor nn_grad_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *scalar = differentiable_scalar(node_of_tensor_operand(operands[0]), "the value to differentiate");
  node_of_tensor_operand(operands[1]);
  Node *x = node_as_is(operands[1].tensor), *gradient;
  if (!is_float(x->type))
    REJECT("there is no gradient with respect to %s %s", type_name(x->type), text_of(x));
  add_gradients(scalar, NULL, 1, &x, &gradient);
  return end_call_as_is(cast(gradient ? gradient : zero_gradient(scalar, x), x->type));
}
