// The simulation limits the bytes that are live, and placing them leaves gaps. So the limit is lowered until the placed
// buffers fit.
#include "schedule/scratch_budget.h"

#include "schedule/replay.h"

#include <math.h>

enum {
  MAX_REPEATED_WORK = 3, // in multiples of the routine's own
  MAX_RETRIES = 8,
  PRECISION = 256, // searches end within this fraction of the bytes
};

// From the one that repeats least to the one that reaches the least memory, as a rule.
static const Heuristic heuristics[] = {{0.01, 0.1}, {0.1, 0.25}, {1, 0.5}};

typedef struct {
  const Trace *trace; // NULL for the routine as it is
  int64_t bytes;      // once placed
} Attempt;

typedef struct {
  Arena *arena;
  const Schedule *schedule;
  const Routine *routine;
  const Dataflow *flow;
  int64_t budget;
  Attempt best;
} Search;

static const Trace *find_trace(const Search *search, int64_t limit) {
  Chooser *chooser = search->schedule->processor->chooser;
  const Trace *traces[COUNT_OF(heuristics)];
  double costs[COUNT_OF(heuristics)], most_cost = MAX_REPEATED_WORK * search->flow->cost;
  bool is_found = false;
  for (int h = COUNT_OF(heuristics) - 1; h >= 0; h--) {
    traces[h] = simulate_evictions(search->arena, search->flow, chooser, heuristics[h], limit, most_cost);
    costs[h] = traces[h] ? traces[h]->repeated_cost : INFINITY;
    most_cost = fmin(most_cost, costs[h]);
    is_found |= traces[h] != NULL;
  }
  return is_found ? traces[choose_among(chooser, UNTUNED, COUNT_OF(heuristics), costs)] : NULL;
}

static int64_t placed_bytes(const Search *search, const Trace *trace) {
  Schedule trial = *search->schedule;
  trial.arena = arena_create();
  trial.buffers.capacity = trial.buffers.count; // so that it grows into a copy
  Routine routine = replay_trace(&trial, search->routine, search->flow, trace);
  plan_scratch(trial.arena, &routine, true);
  arena_destroy(trial.arena);
  return routine.scratch_bytes;
}

static bool is_better(const Search *search, Attempt attempt) {
  if (search->best.bytes > search->budget)
    return attempt.bytes < search->best.bytes;
  return attempt.bytes <= search->budget && attempt.trace->repeated_cost < search->best.trace->repeated_cost;
}

static Attempt try_limit(Search *search, int64_t limit) {
  Attempt attempt = {.trace = find_trace(search, limit)};
  if (attempt.trace) {
    attempt.bytes = placed_bytes(search, attempt.trace);
    search->best = is_better(search, attempt) ? attempt : search->best;
  }
  return attempt;
}

static void aim_at_budget(Search *search) {
  int64_t limit = search->budget;
  for (int retry = 0; retry < MAX_RETRIES && search->best.bytes > search->budget; retry++) {
    Attempt attempt = try_limit(search, limit);
    if (!attempt.trace)
      return;
    int64_t excess = attempt.bytes - search->budget;
    limit = attempt.trace->peak_bytes - max_of(excess / 2, 1 + search->budget / PRECISION * retry);
  }
}

// Its course does not depend on the budget, so whatever it reaches can be asked for.
static void bisect_for_least(Search *search) {
  int64_t too_low = 0, limit = INT64_MAX, enough = 0;
  do {
    Attempt attempt = try_limit(search, limit);
    if (attempt.trace)
      enough = attempt.trace->peak_bytes;
    else
      too_low = limit;
    limit = too_low + (enough - too_low) / 2;
  } while (enough - too_low > max_of(enough / PRECISION, BUFFER_ALIGNMENT));
}

static void shrink_routine(Schedule *schedule, Routine *routine, int64_t budget) {
  Arena *arena = arena_create();
  Search search = {arena, schedule, routine, analyze_dataflow(arena, schedule, routine), budget, {NULL, INT64_MAX}};
  aim_at_budget(&search);
  if (search.best.bytes > budget) {
    search.best = (Attempt){NULL, INT64_MAX};
    bisect_for_least(&search);
  }
  if (search.best.trace)
    *routine = replay_trace(schedule, routine, search.flow, search.best.trace);
  arena_destroy(arena);
}

void meet_scratch_budget(Schedule *schedule, int64_t budget) {
  FOR_EACH (routine, schedule->routines) {
    plan_scratch(schedule->arena, routine, true);
    if (routine->scratch_bytes > budget)
      shrink_routine(schedule, routine, budget);
  }
  plan_memory(schedule, true);
}

int64_t estimate_scratch(const Schedule *schedule) {
  int64_t most = 0;
  FOR_EACH (routine, schedule->routines) {
    FOR_EACH (buffer, routine->scratch)
      buffer->bytes = element_count(&buffer->shape) * type_bytes(buffer->type);
    find_lifetimes(routine);
    most = max_of(most, peak_live_bytes(schedule->arena, routine));
  }
  return most;
}

const Routine *routine_with_most_scratch(const Schedule *schedule) {
  const Routine *most = schedule->routines.items[0];
  FOR_EACH (routine, schedule->routines)
    most = routine->scratch_bytes > most->scratch_bytes ? routine : most;
  return most;
}
