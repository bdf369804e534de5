#include "support/choice.h"

#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>

static int rank_by_cost(Chooser *chooser, Decision decision, int count) {
  (void)chooser, (void)decision, (void)count;
  return 0;
}

Chooser *cost_model_chooser(void) {
  static Chooser chooser = {.rank = rank_by_cost};
  return &chooser;
}

static int rank_at_random(Chooser *chooser, Decision decision, int count) {
  (void)decision;
  chooser->state = hash_bytes(HASH_START, &chooser->state, sizeof(chooser->state));
  return (int)((chooser->state >> 32) % (uint64_t)count);
}

Chooser *fuzz_chooser(Arena *arena, uint64_t fuzz_seed) {
  Chooser chooser = {.rank = rank_at_random, .state = hash_bytes(HASH_START, &fuzz_seed, sizeof(fuzz_seed))};
  return arena_copy(arena, &chooser, sizeof(chooser));
}

static int cheaper_first(const void *left, const void *right) {
  const double *a = *(const double *const *)left, *b = *(const double *const *)right;
  return *a != *b ? (*a < *b ? -1 : 1) : (a > b) - (a < b);
}

static int index_at_rank(int count, const double *costs, int rank) {
  Arena *arena = arena_create();
  const double **sorted = NEW_ARRAY(arena, const double *, count);
  for (int i = 0; i < count; i++)
    sorted[i] = &costs[i];
  qsort((void *)sorted, (size_t)count, sizeof(*sorted), cheaper_first);
  int index = (int)(sorted[rank] - costs);
  arena_destroy(arena);
  return index;
}

// The one place that asks the policy.
static int pick_rank(Chooser *chooser, Decision decision, int count) {
  int rank = count > 1 ? chooser->rank(chooser, decision, count) : 0;
  return rank > 0 && rank < count ? rank : 0;
}

int choose_among(Chooser *chooser, Decision decision, int count, const double *costs) {
  int cheapest = 0, possible = 0;
  for (int i = 0; i < count; i++) {
    possible += isfinite(costs[i]) ? 1 : 0;
    cheapest = costs[i] < costs[cheapest] ? i : cheapest;
  }
  int rank = pick_rank(chooser, decision, possible);
  return rank > 0 ? index_at_rank(count, costs, rank) : cheapest;
}

int choose_among_groups(Chooser *chooser, Decision decision, int count, const double *costs, const int *groups) {
  int leaders[MAX_CHOICE_GROUPS] = {0};
  double least[MAX_CHOICE_GROUPS];
  for (int group = 0; group < MAX_CHOICE_GROUPS; group++)
    least[group] = INFINITY;
  for (int i = 0; i < count; i++)
    if (costs[i] < least[groups[i]]) {
      least[groups[i]] = costs[i];
      leaders[groups[i]] = i;
    }
  return leaders[choose_among(chooser, decision, MAX_CHOICE_GROUPS, least)];
}

int choose_in_order(Chooser *chooser, Decision decision, int count) { return pick_rank(chooser, decision, count); }
