// Flattening of nested concatenations, and the search for the piece that a slice reads. Both are parts of simplify.c.
//
//   before:  all = concat(concat(concat(a, b), c), d);   y = the slice of all that is c
//   after:   all = concat(a, b, c, d);                   y = c
#include "transform/concats.h"

static const int64_t *starts_of(Arena *arena, PieceIndex *index, const Node *concat) {
  int place = map_number(arena, &index->places, (void *)&concat, sizeof(Node *));
  if (place == index->starts.count) {
    int64_t *starts = NEW_ARRAY(arena, int64_t, concat->operand_count);
    for (int i = 1; i < concat->operand_count; i++)
      starts[i] = starts[i - 1] + concat->operands[i - 1]->shape.dims[concat->as.concat_dim].size;
    PUSH(arena, index->starts, starts);
  }
  return index->starts.items[place];
}

Piece piece_at(Arena *arena, PieceIndex *index, const Node *concat, int64_t position) {
  const int64_t *starts = starts_of(arena, index, concat);
  int low = 0;
  for (int high = concat->operand_count; high - low > 1;) {
    int middle = low + (high - low) / 2;
    if (starts[middle] <= position)
      low = middle;
    else
      high = middle;
  }
  return (Piece){concat->operands[low], starts[low]};
}

bool *find_inner_concats(const Graph *graph) {
  bool *is_inner = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  bool *is_used = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 0; i < node->operand_count; i++) {
      const Node *piece = node->operands[i];
      is_inner[piece->id] = !is_used[piece->id] && node->op == OP_CONCAT && piece->op == OP_CONCAT &&
                            piece->as.concat_dim == node->as.concat_dim;
      is_used[piece->id] = true;
    }
  return is_inner;
}

static void push_in_reverse(Arena *arena, NodeList *stack, const Node *concat) {
  for (int i = concat->operand_count - 1; i >= 0; i--)
    PUSH(arena, *stack, concat->operands[i]);
}

Node with_inner_pieces(Arena *arena, const Node *node, const bool *is_inner) {
  Node flat = *node;
  if (node->op != OP_CONCAT)
    return flat;
  NodeList stack = {0}, pieces = {0};
  for (push_in_reverse(arena, &stack, node); stack.count > 0;) {
    Node *piece = stack.items[--stack.count];
    if (is_inner[piece->id])
      push_in_reverse(arena, &stack, piece);
    else
      PUSH(arena, pieces, piece);
  }
  flat.operands = pieces.items;
  flat.operand_count = pieces.count;
  return flat;
}
