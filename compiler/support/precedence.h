// An acyclic graph of what must run before what. Its vertices can merge, and always have a valid order.
#ifndef NNCC_SUPPORT_PRECEDENCE_H
#define NNCC_SUPPORT_PRECEDENCE_H

#include "support/arena.h"

#include <stdbool.h>

typedef struct Vertex Vertex;
typedef LIST(Vertex *) VertexList;

struct Vertex {
  int place;                // less than that of every successor
  VertexList before, after; // may name merged vertices, and name one twice, until tidy_edges
  Vertex *merged_into;
  int visit;
};

typedef struct {
  Arena *arena;
  int visit;
  VertexList later, earlier, pool; // reused by each merge
} Precedence;

void add_precedence(Precedence *precedence, Vertex *first, Vertex *second);

// Makes `first` part of `second`, which has the later place. Refuses if something else must run between them, or if
// finding out takes too long.
bool merge_vertices(Precedence *precedence, Vertex *first, Vertex *second);

void tidy_edges(Precedence *precedence, Vertex *vertex);

#endif
