// 16-bit copies of master weights. A weight is read in 16 bits more often than it changes, and its update has it in
// registers anyway. So the state keeps a rounded copy, which every assignment to the weight also assigns.
//
//   before:  y = product(x, cast(w, bf16));   w := w - g
//   after:   y = product(x, w.bf16);          w := w - g;   w.bf16 := cast(w - g, bf16)
//
// The program also gets a refresher: a graph that recomputes all copies after the application has set variables.
#include "graph/build.h"
#include "graph/scatter.h"
#include "transform/transform.h"

static Variable *rounded_copy_of(Program *program, Variable *original, Type type) {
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
    if (node->op == OP_CAST && is_half(node->type) && node->operands[0]->op == OP_VARIABLE &&
        !is_narrow(node->operands[0]->as.variable->storage)) {
      node->as.variable = rounded_copy_of(program, node->operands[0]->as.variable, node->type);
      node->op = OP_VARIABLE;
      node->operand_count = 0;
    }
}

static void assign_copy(Graph *graph, Variable *copy, Node *value) {
  graph->source = value->source;
  const Node *start = chain_start(value);
  if (is_scatter(value->op) && start->op == OP_VARIABLE && start->as.variable == copy->copy_of)
    build_assign(graph, copy, round_writes(graph, value, start, build_variable(graph, copy)));
  else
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
