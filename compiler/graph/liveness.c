// Dead code elimination. A carried value is live only if something that is live reads it, so a loop that carries a
// value for nobody loses it.
#include "graph/loops.h"

typedef struct {
  Arena *arena;
  bool *is_live;
  NodeList pending;
} Marking;

static void mark(Marking *marking, Node *node) {
  if (!marking->is_live[node->id])
    PUSH(marking->arena, marking->pending, node);
  marking->is_live[node->id] = true;
}

static const bool *find_live_nodes(Arena *arena, const Graph *graph) {
  Marking marking = {.arena = arena, .is_live = NEW_ARRAY(arena, bool, graph->nodes.count)};
  Node **next_of = NEW_ARRAY(arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    if (op_kind(node->op) == KIND_EFFECT)
      mark(&marking, node);
    if (node->op == OP_NEXT)
      next_of[node->operands[1]->id] = node;
  }
  while (marking.pending.count > 0) {
    const Node *node = marking.pending.items[--marking.pending.count];
    for (int i = 0; i < (node->op == OP_END_LOOP ? 1 : node->operand_count); i++)
      mark(&marking, node->operands[i]);
    if (next_of[node->id])
      mark(&marking, next_of[node->id]);
  }
  return marking.is_live;
}

static void drop_dead_operands(Node *end, const bool *is_live) {
  int kept = 0;
  for (int i = 0; i < end->operand_count; i++)
    if (is_live[end->operands[i]->id])
      end->operands[kept++] = end->operands[i];
  end->operand_count = kept;
}

void remove_dead_nodes(Graph *graph) {
  Arena *arena = arena_create();
  const bool *is_live = find_live_nodes(arena, graph);
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_END_LOOP)
      drop_dead_operands(node, is_live);
  int kept = 0;
  FOR_EACH (node, graph->nodes)
    if (is_live[node->id]) {
      node->id = kept;
      graph->nodes.items[kept++] = node;
    }
  graph->nodes.count = kept;
  arena_destroy(arena);
}
