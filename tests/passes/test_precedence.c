#include "support/precedence.h"
#include "support/shell.h"

#include <stdlib.h>

enum { VERTICES = 24 };

typedef bool Edges[VERTICES][VERTICES];

static bool has_detour(Edges edges, int from, int to) {
  bool reached[VERTICES] = {false};
  for (int i = 0; i < VERTICES; i++)
    reached[i] = edges[from][i] && i != to;
  for (int round = 0; round < VERTICES; round++)
    for (int a = 0; a < VERTICES; a++)
      for (int b = 0; reached[a] && b < VERTICES; b++)
        reached[b] |= edges[a][b];
  return reached[to];
}

static void merge_edges(Edges edges, int first, int second) {
  for (int i = 0; i < VERTICES; i++) {
    edges[second][i] |= edges[first][i];
    edges[i][second] |= edges[i][first];
  }
  for (int i = 0; i < VERTICES; i++)
    edges[first][i] = edges[i][first] = false;
  edges[second][second] = false;
}

START_TEST(merges_are_refused_exactly_when_they_would_make_a_cycle) {
  unsigned short state[3] = {(unsigned short)_i, 3, 5};
  Precedence precedence = {.arena = test_arena()};
  Vertex vertices[VERTICES] = {0};
  Edges edges = {0};
  for (int b = 0; b < VERTICES; b++) {
    vertices[b].place = b;
    for (int a = 0; a < b; a++) {
      edges[a][b] = nrand48(state) % 8 == 0;
      if (edges[a][b])
        add_precedence(&precedence, &vertices[a], &vertices[b]);
    }
  }
  for (int attempt = 0; attempt < 200; attempt++) {
    int first = (int)(nrand48(state) % VERTICES), second = (int)(nrand48(state) % VERTICES);
    if (vertices[first].merged_into || vertices[second].merged_into || vertices[first].place >= vertices[second].place)
      continue;
    bool merged = merge_vertices(&precedence, &vertices[first], &vertices[second]);
    ck_assert(merged != has_detour(edges, first, second));
    if (merged)
      merge_edges(edges, first, second);
    for (int i = 0; i < VERTICES * VERTICES; i++)
      if (edges[i / VERTICES][i % VERTICES])
        ck_assert_int_lt(vertices[i / VERTICES].place, vertices[i % VERTICES].place);
  }
}

void add_precedence_tests(TCase *tests) {
  tcase_add_loop_test(tests, merges_are_refused_exactly_when_they_would_make_a_cycle, 0, 20);
}
