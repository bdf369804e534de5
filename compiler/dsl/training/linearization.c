#include "dsl/training/linearization.h"

#include "autodiff/custom.h"
#include "dsl/compose.h"
#include "dsl/training/homogeneity.h"

// It must have degree 1 in the upstream gradient, whatever the sign of that.
static bool is_linear(Arena *arena, const CustomGradient *custom) {
  int first = custom->placeholder->id;
  Degree *degrees = NEW_ARRAY(arena, Degree, custom->end - first);
  degrees[0] = (Degree){.base = custom->placeholder, .power = 1};
  for (int id = first + 1; id < custom->end; id++) {
    const Node *x = current_graph()->nodes.items[id];
    Degree *operands = NEW_ARRAY(arena, Degree, x->operand_count), *own = &degrees[id - first];
    bool is_reached = false;
    for (int i = 0; i < x->operand_count; i++) {
      operands[i] = x->operands[i]->id >= first ? degrees[x->operands[i]->id - first] : (Degree){0};
      is_reached |= operands[i].base != NULL;
    }
    if (is_reached && (!find_degree(x->op, x->type, x->operand_count, x->operands, operands, own) || own->power != 1))
      return false;
  }
  for (int i = 0; i < custom->count; i++)
    if (custom->gradients[i] && (custom->gradients[i]->id < first || !degrees[custom->gradients[i]->id - first].base))
      return false;
  return true;
}

// The node itself, unless an operand has been replaced. `copies` goes by id from `first`.
static Node *replayed(Node *node, int first, Node *const *copies) {
  Node *copy = node;
  for (int i = 0; i < node->operand_count; i++) {
    Node *operand = node->operands[i]->id < first ? node->operands[i] : copies[node->operands[i]->id - first];
    if (operand == node->operands[i])
      continue;
    copy = copy == node ? graph_add_like(current_graph(), node, node->operands) : copy;
    copy->operands[i] = operand;
  }
  return custom_gradient_of(node) ? detach(copy->operands[0]) : copy;
}

// The callback's nodes again, on the plain value in place of the output that has the custom gradient.
static Node *differential_of(const Node *x, Node *upstream) {
  const CustomGradient *custom = custom_gradient_of(x);
  Node **copies = NEW_ARRAY(recorder.arena, Node *, custom->end - x->id), *sum = real(0);
  copies[0] = detach(x->operands[0]);
  copies[custom->placeholder->id - x->id] = upstream;
  for (int id = custom->placeholder->id + 1; id < custom->end; id++)
    copies[id - x->id] = replayed(current_graph()->nodes.items[id], x->id, copies);
  for (int i = 0; i < custom->count; i++)
    if (custom->gradients[i])
      sum = add(sum, sum_all(multiply(custom->inputs[i], detach(copies[custom->gradients[i]->id - x->id]))));
  return reshape(sum, &(Shape){1, {fixed_dim(1)}});
}

Node *linearize(Node *x) {
  const CustomGradient *custom = custom_gradient_of(x);
  Arena *arena = arena_create();
  bool can = is_linear(arena, custom);
  arena_destroy(arena);
  if (!can)
    return NULL;
  int count = (int)element_count(&x->shape);
  Node **differentials = NEW_ARRAY(recorder.arena, Node *, count);
  for (int e = 0; e < count; e++) {
    Node *is_own = combine(OP_EQ, build_position(current_graph(), &x->shape), number(TYPE_I32, e));
    differentials[e] = differential_of(x, to_float(is_own));
  }
  Node *differential = reshape(build_concat(current_graph(), 0, count, differentials), &x->shape);
  return cast(with_differential(to_float(x->operands[0]), differential), x->type);
}
