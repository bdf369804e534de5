// Every choice between correct alternatives (tiles, layouts, mappings, whether to stack or recompute) goes through
// choose_among. A policy then says which candidate wins:
//
//   the cost model   the cheapest
//   -tune            the cheapest, or the runner-up that it has found to be faster (schedule/tuning.h)
//   the fuzzer       any, so that small test programs reach the code that only large ones would
#ifndef NNCC_SUPPORT_CHOICE_H
#define NNCC_SUPPORT_CHOICE_H

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

// Names a choice for -tune: which of its settings applies, and where in the program.
typedef struct {
  int setting, site;
} Decision;

#define UNTUNED ((Decision){.setting = -1})

typedef struct Chooser Chooser;
struct Chooser {
  // How many of the `count` candidates to pass over, from the cheapest up. If that is all of them, the cheapest wins.
  int (*rank)(Chooser *chooser, Decision decision, int count);
  const void *settings;
  uint64_t state;
};

Chooser *cost_model_chooser(void);
Chooser *fuzz_chooser(Arena *arena, uint64_t fuzz_seed);

// The winner's index. Of equal costs the first counts as cheaper, and an infinite cost rules a candidate out.
int choose_among(Chooser *chooser, Decision decision, int count, const double *costs);

// The rest are shorthands for it.

// Only the cheapest candidate of each group takes part. Groups are numbered from 0 to below MAX_CHOICE_GROUPS.
enum { MAX_CHOICE_GROUPS = 32 };
int choose_among_groups(Chooser *chooser, Decision decision, int count, const double *costs, const int *groups);

// For candidates that are listed from the cheapest up.
int choose_in_order(Chooser *chooser, Decision decision, int count);

static inline bool choose_whether(Chooser *chooser, Decision decision, bool pays) {
  return choose_in_order(chooser, decision, 2) == 0 ? pays : !pays;
}

#endif
