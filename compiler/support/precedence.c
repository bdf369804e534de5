// The order is repaired locally, as in Pearce and Kelly's dynamic topological sort: only vertices placed between the
// two that merge are searched or moved.
#include "support/precedence.h"

#include <assert.h>
#include <stdlib.h>

// These keep fusion linear in the size of the graph.
enum { SEARCH_LIMIT = 2048, EDGE_LIMIT = 4 * SEARCH_LIMIT };

static Vertex *survivor(Vertex *vertex) {
  while (vertex->merged_into) {
    if (vertex->merged_into->merged_into)
      vertex->merged_into = vertex->merged_into->merged_into;
    vertex = vertex->merged_into;
  }
  return vertex;
}

void add_precedence(Precedence *precedence, Vertex *first, Vertex *second) {
  assert(first->place < second->place);
  PUSH(precedence->arena, first->after, second);
  PUSH(precedence->arena, second->before, first);
}

static void tidy_list(Precedence *precedence, Vertex *owner, VertexList *list) {
  owner->visit = ++precedence->visit;
  int kept = 0;
  FOR_EACH (named, *list) {
    Vertex *vertex = survivor(named);
    if (vertex->visit != precedence->visit)
      list->items[kept++] = vertex;
    vertex->visit = precedence->visit;
  }
  list->count = kept;
}

void tidy_edges(Precedence *precedence, Vertex *vertex) {
  tidy_list(precedence, vertex, &vertex->before);
  tidy_list(precedence, vertex, &vertex->after);
}

// Lists `from` and the vertices that it leads to on its way toward `goal`. False if one of those leads to the goal.
static bool search(Precedence *precedence, Vertex *from, const Vertex *goal, VertexList *found) {
  bool forward = from->place < goal->place;
  precedence->visit++;
  found->count = 0;
  PUSH(precedence->arena, *found, from);
  int edge_count = 0;
  FOR_EACH (vertex, *found) {
    const VertexList *edges = forward ? &vertex->after : &vertex->before;
    edge_count += edges->count;
    if (edge_count > EDGE_LIMIT)
      return false;
    FOR_EACH (named, *edges) {
      Vertex *next = survivor(named);
      if (next == goal && vertex != from)
        return false;
      if (next->visit == precedence->visit || (forward ? next->place >= goal->place : next->place <= goal->place))
        continue;
      next->visit = precedence->visit;
      PUSH(precedence->arena, *found, next);
    }
    if (found->count > SEARCH_LIMIT)
      return false;
  }
  return true;
}

static int compare_places(const void *a, const void *b) {
  return (*(Vertex *const *)a)->place - (*(Vertex *const *)b)->place;
}

static void sort_by_place(VertexList *list) {
  qsort((void *)list->items, (size_t)list->count, sizeof(Vertex *), compare_places);
}

// Deals out the places of both lists again: first to all that is needed earlier, then to all that must wait.
static void reorder(Precedence *precedence) {
  VertexList *pool = &precedence->pool;
  sort_by_place(&precedence->earlier);
  sort_by_place(&precedence->later);
  pool->count = 0;
  FOR_EACH (vertex, precedence->earlier)
    PUSH(precedence->arena, *pool, vertex);
  FOR_EACH (vertex, precedence->later)
    PUSH(precedence->arena, *pool, vertex);
  int count = pool->count, places[2 * SEARCH_LIMIT];
  Vertex *wanted[2 * SEARCH_LIMIT];
  for (int i = 0; i < count; i++)
    wanted[i] = pool->items[i];
  sort_by_place(pool);
  for (int i = 0; i < count; i++)
    places[i] = pool->items[i]->place;
  for (int i = 0; i < count; i++)
    wanted[i]->place = places[i];
}

bool merge_vertices(Precedence *precedence, Vertex *first, Vertex *second) {
  assert(first->place < second->place);
  if (!search(precedence, first, second, &precedence->later))
    return false;
  if (precedence->later.count > 1) {
    if (!search(precedence, second, first, &precedence->earlier))
      return false;
    reorder(precedence);
  }
  first->merged_into = second;
  FOR_EACH (vertex, first->before)
    PUSH(precedence->arena, second->before, vertex);
  FOR_EACH (vertex, first->after)
    PUSH(precedence->arena, second->after, vertex);
  tidy_edges(precedence, second);
  return true;
}
