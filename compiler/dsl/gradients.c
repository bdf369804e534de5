#include "dsl/gradients.h"

#include "autodiff/autodiff.h"
#include "dsl/compose.h"

Node *differentiable_scalar(Node *x, const char *what) {
  if (!is_float(x->type))
    REJECT("%s must be f32, but is %s %s", what, type_name(x->type), text_of(x));
  return as_scalar(x, what);
}

// A gradient's nodes have the line of the call that they reverse. Their name tells them from that call's own.
void add_gradients(Node *scalar, Node *scale, int count, Node *const *wrt, Node **gradients) {
  const NodeList *nodes = &current_graph()->nodes;
  int first = nodes->count;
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

nn_tensor nn_grad_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *scalar = differentiable_scalar(node_of_tensor_operand(operands[0]), "the value to differentiate");
  node_of_tensor_operand(operands[1]);
  Node *x = node_as_is(operands[1].tensor), *gradient;
  if (!is_float(x->type))
    REJECT("there is no gradient with respect to %s %s", type_name(x->type), text_of(x));
  add_gradients(scalar, NULL, 1, &x, &gradient);
  return end_call_as_is(cast(gradient ? gradient : build_number_like(current_graph(), x, 0), x->type));
}
