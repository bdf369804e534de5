// Only what depends on the upstream gradient is repeated, so a random draw or a read of a variable stays one node.
#include "autodiff/custom.h"

typedef struct {
  Graph *graph;
  int first;     // the placeholder's id
  Node **copies; // by id from there; NULL for a node that is shared
} Replay;

static Node *replayed(const Replay *replay, Node *node) {
  Node *copy = node && node->id >= replay->first ? replay->copies[node->id - replay->first] : NULL;
  return copy ? copy : node;
}

static Node **all_replayed(const Replay *replay, Arena *arena, int count, Node *const *nodes) {
  Node **copies = NEW_ARRAY(arena, Node *, count);
  for (int i = 0; i < count; i++)
    copies[i] = replayed(replay, nodes[i]);
  return copies;
}

static void copy_node(const Replay *replay, const Node *node) {
  Node *copy = graph_add_like(replay->graph, node, node->operands);
  for (int i = 0; i < node->operand_count; i++)
    copy->operands[i] = replayed(replay, node->operands[i]);
  replay->copies[node->id - replay->first] = copy;
}

static bool has_copied_operand(const Replay *replay, const Node *node) {
  for (int i = 0; i < node->operand_count; i++)
    if (replayed(replay, node->operands[i]) != node->operands[i])
      return true;
  return false;
}

static void replay_nodes(const Replay *replay, int from, int end);

// A custom gradient inside the recording may use the upstream gradient too, so its own recording is repeated.
static void copy_custom_gradient(const Replay *replay, const Node *node) {
  Graph *graph = replay->graph;
  const CustomGradient *inner = custom_gradient_of(node);
  copy_node(replay, node);
  CustomGradient *copy = NEW(graph->arena, CustomGradient);
  replay->copies[node->id - replay->first]->as.custom = copy;
  copy_node(replay, inner->placeholder);
  replay_nodes(replay, inner->placeholder->id + 1, inner->end);
  *copy = (CustomGradient){.count = inner->count,
                           .inputs = all_replayed(replay, graph->arena, inner->count, inner->inputs),
                           .gradients = all_replayed(replay, graph->arena, inner->count, inner->gradients),
                           .placeholder = replayed(replay, inner->placeholder),
                           .end = graph->nodes.count};
}

static void replay_nodes(const Replay *replay, int from, int end) {
  for (int id = from; id < end; id++) {
    const Node *node = replay->graph->nodes.items[id];
    if (replay->copies[id - replay->first])
      continue;
    if (custom_gradient_of(node)) {
      copy_custom_gradient(replay, node);
      id = custom_gradient_of(node)->end - 1;
    } else if (node->op == OP_LOOP || has_copied_operand(replay, node)) { // two bodies cannot share an index
      copy_node(replay, node);
    }
  }
}

void copy_dependents(Graph *graph, int first, int end, Node **copies) {
  replay_nodes(&(Replay){graph, first, copies}, first, end);
}

Node **apply_custom_gradient(Graph *graph, Arena *arena, const CustomGradient *custom, Node *upstream) {
  Replay replay = {graph, custom->placeholder->id, NEW_ARRAY(arena, Node *, custom->end - custom->placeholder->id)};
  replay.copies[0] = upstream;
  replay_nodes(&replay, replay.first + 1, custom->end);
  return all_replayed(&replay, arena, custom->count, custom->gradients);
}
