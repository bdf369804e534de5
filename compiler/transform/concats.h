// What the simplifier needs to deal with concatenations of thousands of pieces in near linear time.
#ifndef NNCC_TRANSFORM_CONCATS_H
#define NNCC_TRANSFORM_CONCATS_H

#include "graph/graph.h"
#include "support/map.h"

typedef struct {
  Node *node;
  int64_t start;
} Piece;

// Zeroed, it is empty.
typedef struct {
  Map places; // by the concatenation's address
  LIST(int64_t *) starts;
} PieceIndex;

// The piece that holds this position along the concatenated dimension.
Piece piece_at(Arena *arena, PieceIndex *index, const Node *concat, int64_t position);

// By node id: the concatenations that are only a piece of another, along the same dimension. A loop that appends makes
// a chain of them, and each would copy all that came before.
bool *find_inner_concats(const Graph *graph);

// A copy of the node, with the pieces of inner concatenations in their place.
Node with_inner_pieces(Arena *arena, const Node *node, const bool *is_inner);

#endif
