// Dynamic tensor rematerialization, run at compile time. The routine is simulated with limited memory, as a cache. When
// that is full, the activation that is cheapest to lose is evicted, and it is computed again when it is next needed.
//
//   before:  a = f(x);   b = f(a);   c = f(b);   db = g(c, b);   da = g(db, a)               four live at once
//   after:   a = f(x);   b = f(a);   c = f(b);   db = g(c, b);   a = f(x);   da = g(db, a)   three
#ifndef NNCC_SCHEDULE_EVICTION_H
#define NNCC_SCHEDULE_EVICTION_H

#include "schedule/dataflow.h"
#include "support/choice.h"

// The victim has the least (added work + neighbours * adjoining work) / (bytes * time until needed ^ patience).
// Adjoining work is due to be repeated already. Counting it keeps checkpoints between the evicted runs, so that
// each run fits in memory when its turn comes.
typedef struct {
  double neighbours, patience;
} Heuristic;

typedef struct {
  int task;
  bool is_repeat;
  const Overwrite *overwrite; // or NULL
} Execution;

typedef struct {
  LIST(Execution) executions;
  int64_t peak_bytes;
  double repeated_cost;
} Trace;

// NULL if the limit cannot be kept, or only by repeating more than `most_cost`.
const Trace *simulate_evictions(Arena *arena, const Dataflow *flow, Chooser *chooser, Heuristic heuristic,
                                int64_t limit, double most_cost);

#endif
