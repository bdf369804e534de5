#include "driver/flash.h"

#include "reference/reference.h"
#include "transform/frozen_weights.h"
#include "transform/transform.h"

// By node id: whether it depends on a variable, as every draw does on the seed.
static const bool *find_seeded(const Graph *graph) {
  bool *is_seeded = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    is_seeded[node->id] = node->op == OP_VARIABLE;
    for (int i = 0; i < node->operand_count; i++)
      is_seeded[node->id] |= is_seeded[node->operands[i]->id];
  }
  return is_seeded;
}

// By the variable's index.
static const bool *choose_weights(const Program *program) {
  const bool *is_assigned = find_assigned(program), *is_seeded = find_seeded(program->initializer);
  bool *is_chosen = NEW_ARRAY(program->arena, bool, program->variables.count);
  FOR_EACH (node, program->initializer->nodes) {
    const Variable *weight = node->op == OP_ASSIGN ? node->as.variable : NULL;
    if (!weight || !weight->frozen || is_assigned[weight->index] || is_seeded[node->id])
      continue;
    is_chosen[weight->index] = true;
    if (weight->scales)
      is_chosen[weight->scales->index] = true;
  }
  return is_chosen;
}

// With only the assignments of the chosen variables, or only those of the others.
static Graph *part_of_initializer(const Graph *graph, const bool *is_chosen, bool chosen) {
  Graph *part = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    if (node->op != OP_ASSIGN || is_chosen[node->as.variable->index] == chosen)
      rebuilt[node->id] = graph_add_like(part, node, rebuilt_operands(node, rebuilt, graph->arena));
  remove_dead_nodes(part);
  return part;
}

// The graph has rounded the weights already, so the interpreter is not to see their storage.
static void hide_storage(Graph *graph) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_ASSIGN) {
      node->as.variable = arena_copy(graph->arena, node->as.variable, sizeof(Variable));
      node->as.variable->storage = TYPE_F32;
    }
}

void precompute_frozen_weights(Program *program) {
  const bool *is_chosen = choose_weights(program);
  Program constants = *program;
  constants.initializer = part_of_initializer(program->initializer, is_chosen, true);
  program->initializer = part_of_initializer(program->initializer, is_chosen, false);
  hide_storage(constants.initializer);
  Reference *reference = reference_create_in_f32(&constants);
  FOR_EACH (weight, program->variables) {
    if (!is_chosen[weight->index])
      continue;
    void *value = allocate_dense(program->arena, stored_type(weight), &weight->shape, with_rows(0));
    for (int64_t i = 0, count = element_count(&weight->shape); i < count; i++)
      store_scalar(stored_type(weight), value, i, reference_variable(reference, weight)[i]);
    weight->value = value;
  }
  reference_destroy(reference);
}
