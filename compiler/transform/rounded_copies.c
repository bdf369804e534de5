// A weight is read in 16 bits more often than it changes, and its update has it in registers anyway. So each rounded
// variable gets a copy in the state, which every assignment to the variable also assigns.
#include "graph/build.h"
#include "transform/transform.h"

static Variable *copy_in(Program *program, Variable *original, Type type) {
  FOR_EACH (variable, program->variables)
    if (variable->copy_of == original && variable->type == type)
      return variable;
  const char *name = arena_format(program->arena, "%s.%s", original->name, type_name(type));
  Variable *copy = program_add_variable(program, name, type, &original->shape, original->role);
  copy->copy_of = original;
  copy->is_internal = true;
  return copy;
}

static void read_copies(Program *program, const Graph *graph) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_CAST && is_half(node->type) && node->operands[0]->op == OP_VARIABLE) {
      node->as.variable = copy_in(program, node->operands[0]->as.variable, node->type);
      node->op = OP_VARIABLE;
      node->operand_count = 0;
    }
}

static void assign_copy(Graph *graph, Variable *copy, Node *value) {
  graph->source = value->source;
  build_assign(graph, copy, build_cast(graph, value, copy->type));
}

static void write_copies(const Program *program, Graph *graph, int first_copy) {
  for (int id = 0, end = graph->nodes.count; id < end; id++) {
    const Node *node = graph->nodes.items[id];
    for (int i = first_copy; node->op == OP_ASSIGN && i < program->variables.count; i++)
      if (program->variables.items[i]->copy_of == node->as.variable)
        assign_copy(graph, program->variables.items[i], node->operands[0]);
  }
}

Program *keep_rounded_copies(Program *program) {
  int first_copy = program->variables.count;
  program->variables.capacity = first_copy; // the list is shared with the recorded program
  FOR_EACH (graph, program->functions)
    read_copies(program, graph);
  if (program->variables.count == first_copy)
    return program;
  FOR_EACH (graph, program->functions)
    write_copies(program, graph, first_copy);
  program->refresher = graph_create(program->arena, "nncc.refresh");
  for (int i = first_copy; i < program->variables.count; i++) {
    Variable *copy = program->variables.items[i];
    program->refresher->source = copy->copy_of->source;
    assign_copy(program->refresher, copy, build_variable(program->refresher, copy->copy_of));
  }
  return simplify(program);
}
