// Readies loops for fusion, which keeps each carried value in one place, and has a stacked value computed straight into
// its stack. So copies are inserted where:
// - a carry is handed on as it is, since another's next value may overwrite it first;
// - a stacked value has no kernel of its own in the loop, or an inner loop reads its elements;
// - an element is taken from an element, since an access follows the index of one loop.
//
//   before:  next(b, a);   next(a, b)
//   after:   x = copy(b);   y = copy(a);   next(x, a);   next(y, b)
//
// Every `next` also moves to the end of the body.
#include "graph/build.h"
#include "graph/loops.h"
#include "graph/views.h"
#include "transform/transform.h"

// The arrays go by the old graph's ids.
typedef struct {
  Graph *legal;
  Nesting nest;
  Node **rebuilt;
  NodeList *stacks; // of an end
  Node **stored;    // of a stack: what its loop puts there
  bool *is_sequence;
} Legalizer;

static bool can_be_computed_in_stack(const Legalizer *l, const Node *value) {
  OpKind kind = op_kind(value->op);
  return !l->is_sequence[value->id] &&
         (kind == KIND_ELEMENTWISE || kind == KIND_REDUCTION || value->op == OP_PRODUCT || value->op == OP_CONCAT);
}

static Node *rebuilt_or_copied(const Legalizer *l, const Node *node, bool copies) {
  return copies ? build_unary(l->legal, OP_COPY, l->rebuilt[node->id]) : l->rebuilt[node->id];
}

static void end_body(const Legalizer *l, const Node *end) {
  FOR_EACH (stack, l->stacks[end->id]) {
    const Node *value = stack->operands[0];
    bool is_invariant = l->nest.loop[value->id] != loop_of(end);
    l->stored[stack->id] = rebuilt_or_copied(l, value, is_invariant || !can_be_computed_in_stack(l, value));
  }
  Node **values = NEW_ARRAY(l->legal->arena, Node *, end->operand_count);
  for (int i = 1; i < end->operand_count; i++) {
    Node *value = end->operands[i]->operands[0];
    values[i] = rebuilt_or_copied(l, value, view_base(value)->op == OP_CARRY);
  }
  for (int i = 1; i < end->operand_count; i++) {
    const Node *next = end->operands[i];
    l->rebuilt[next->id] = graph_add_like(l->legal, next, (Node *[]){values[i], l->rebuilt[next->operands[1]->id]});
  }
}

// As for any view, a reshape cannot merge the dimensions of an element of a view.
static bool needs_copy(const Node *user, Node *operand) {
  if (user->op == OP_ELEMENT)
    return view_base(operand)->op == OP_ELEMENT;
  return merges_dims(user) && operand->op == OP_ELEMENT && op_kind(operand->operands[0]->op) == KIND_VIEW;
}

static Node *rebuild(const Legalizer *l, const Node *node) {
  Node **operands = rebuilt_operands(node, l->rebuilt, l->legal->arena);
  if (node->op == OP_STACK)
    operands[0] = l->stored[node->id];
  else if (node->operand_count > 0)
    operands[0] = rebuilt_or_copied(l, node->operands[0], needs_copy(node, node->operands[0]));
  return graph_add_like(l->legal, node, operands);
}

Graph *legalize_loops(const Graph *graph) {
  Arena *arena = arena_create();
  int count = graph->nodes.count;
  Legalizer l = {.legal = empty_graph_like(graph),
                 .nest = find_loops(arena, graph),
                 .rebuilt = NEW_ARRAY(arena, Node *, count),
                 .stacks = NEW_ARRAY(arena, NodeList, count),
                 .stored = NEW_ARRAY(arena, Node *, count),
                 .is_sequence = NEW_ARRAY(arena, bool, count)};
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_STACK)
      PUSH(arena, l.stacks[node->operands[1]->id], node);
    else if (node->op == OP_ELEMENT)
      l.is_sequence[view_base(node->operands[0])->id] = true;
  FOR_EACH (node, graph->nodes) {
    l.legal->source = node->source;
    if (node->op == OP_END_LOOP)
      end_body(&l, node);
    if (node->op != OP_NEXT)
      l.rebuilt[node->id] = rebuild(&l, node);
  }
  arena_destroy(arena);
  return l.legal;
}
