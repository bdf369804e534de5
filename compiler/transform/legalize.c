// Legalization: contracts multiply-adds, and inserts the copies that fusion relies on (transform.h lists them).
//
//   before:  y = a * b + c;      z = concat(y, u);              v := w
//   after:   y = fma(a, b, c);   z = concat(copy(y), copy(u));  v := copy(w)
//
// Multiply-adds are formed here, and never by LLVM, so that a value has the same bits wherever it is computed.
#include "graph/build.h"
#include "graph/scatter.h"
#include "graph/views.h"
#include "transform/transform.h"

// The operand of an addition or subtraction that is a multiplication with no other use, or NONE.
static int single_use_multiplication(const Node *node, const int *uses) {
  if ((node->op != OP_ADD && node->op != OP_SUB) || !is_float(node->type))
    return NONE;
  for (int i = 1; i >= 0; i--)
    if (node->operands[i]->op == OP_MUL && uses[node->operands[i]->id] == 1)
      return i;
  return NONE;
}

static Node *build_multiply_add(Graph *graph, Op op, Node *const *operands, int multiplication) {
  Node *a = operands[multiplication]->operands[0], *b = operands[multiplication]->operands[1];
  Node *addend = operands[1 - multiplication];
  if (op == OP_SUB && multiplication == 0)
    addend = build_unary(graph, OP_NEG, addend);
  else if (op == OP_SUB)
    b = build_unary(graph, OP_NEG, b);
  Node *sum = build_ternary(graph, OP_FMA, a, b, addend);
  sum->as.is_contracted = true;
  return sum;
}

static bool needs_copy(const Node *user, Node *operand) {
  if (user->op == OP_ASSIGN)
    return view_base(operand)->op == OP_VARIABLE;
  return user->op == OP_CONCAT || (merges_dims(user) && op_kind(operand->op) == KIND_VIEW);
}

static Graph *legalize_graph(const Graph *graph) {
  Graph *legal = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const int *uses = count_uses(graph);
  FOR_EACH (node, graph->nodes) {
    legal->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    for (int i = 0; i < node->operand_count; i++)
      if (needs_copy(node, node->operands[i]))
        operands[i] = build_unary(legal, OP_COPY, operands[i]);
    int multiplication = single_use_multiplication(node, uses);
    rebuilt[node->id] = multiplication == NONE ? graph_add_like(legal, node, operands)
                                               : build_multiply_add(legal, node->op, operands, multiplication);
  }
  remove_dead_nodes(legal);
  return has_scatter(legal) ? write_in_place(legal) : legal;
}

void legalize(Program *program) {
  program->initializer = legalize_graph(program->initializer);
  for (int i = 0; i < program->functions.count; i++)
    program->functions.items[i] = legalize_graph(legalize_loops(program->functions.items[i]));
}
