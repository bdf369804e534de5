// Unlike a cache, the simulation knows the future. An activation is evicted only if everything that it takes to compute
// it again can still run when it is needed. Those producers are then *pending*, and what they read is kept for them.
#include "schedule/eviction.h"

#include <assert.h>
#include <limits.h>
#include <math.h>

enum {
  NEVER = INT_MAX,
  MAX_CANDIDATES = 512, // that one eviction compares, so that time grows only linearly with the routine
  MAX_DEPTH = 2048,     // of repeats that wait for other repeats
  MAX_REPEATS_PER_TASK = 4,
};

typedef struct {
  int slot;   // among the resident, or NONE
  int uses;   // that have passed
  int wanted; // by so many pending producers
  int locks;  // by tasks that are about to run
} ActivationState;

typedef struct {
  bool is_pending;
  int due;   // it will have run before this task
  int visit; // of the latest search that reached it
} ProducerState;

typedef struct {
  Arena *arena, *trace_arena;
  const Dataflow *flow;
  Heuristic heuristic;
  int64_t limit, live_bytes;
  double most_cost;
  int now, visit, cursor;
  ActivationState *activations;
  ProducerState *producers;
  ActivationList resident;
  LIST(const Producer *) frontier;
  Trace *trace;
} Simulation;

static ActivationState *state_of(const Simulation *s, const Activation *a) { return &s->activations[a->id]; }
static bool is_resident(const Simulation *s, const Activation *a) { return state_of(s, a)->slot != NONE; }
static bool is_pending(const Simulation *s, const Producer *producer) { return s->producers[producer->id].is_pending; }

static void admit(Simulation *s, Activation *a) {
  if (is_resident(s, a))
    return;
  state_of(s, a)->slot = s->resident.count;
  PUSH(s->arena, s->resident, a);
  s->live_bytes += footprint(a->buffer);
}

static void drop(Simulation *s, const Activation *a) {
  assert(s->resident.items && is_resident(s, a));
  Activation *moved = s->resident.items[state_of(s, a)->slot] = s->resident.items[--s->resident.count];
  state_of(s, moved)->slot = state_of(s, a)->slot;
  state_of(s, a)->slot = NONE;
  s->live_bytes -= footprint(a->buffer);
}

static int next_need(const Simulation *s, const Activation *a) {
  const ActivationState *state = state_of(s, a);
  int64_t need = state->uses < a->uses.count ? a->uses.items[state->uses] : NEVER;
  for (int i = 0; state->wanted && i < a->readers.count; i++)
    if (is_pending(s, a->readers.items[i]))
      need = min_of(need, s->producers[a->readers.items[i]->id].due);
  return (int)need;
}

static void lock_all(const Simulation *s, const ActivationList *list) {
  FOR_EACH (a, *list)
    state_of(s, a)->locks++;
}

static bool is_dead(const Simulation *s, const Activation *a) {
  const ActivationState *state = state_of(s, a);
  return !state->locks && !state->wanted && state->uses == a->uses.count;
}

static void unlock_all(Simulation *s, const ActivationList *list) {
  FOR_EACH (a, *list) {
    state_of(s, a)->locks--;
    if (is_resident(s, a) && is_dead(s, a))
      drop(s, a);
  }
}

// Choosing a victim

static void begin_search(Simulation *s) {
  s->visit++;
  s->frontier.count = 0;
}

static void reach(Simulation *s, const Producer *producer) {
  if (s->producers[producer->id].visit != s->visit)
    PUSH(s->arena, s->frontier, producer);
  s->producers[producer->id].visit = s->visit;
}

static void reach_pending_readers(Simulation *s, const Activation *a) {
  for (int i = 0; state_of(s, a)->wanted && i < a->readers.count; i++)
    if (is_pending(s, a->readers.items[i]))
      reach(s, a->readers.items[i]);
}

// The heuristic's numerator, or infinity if the activation could not be restored, or that would exceed the bound.
static double cost_of_losing(Simulation *s, const Activation *a, int need, double bound) {
  begin_search(s);
  reach(s, a->producer);
  reach_pending_readers(s, a);
  double cost = 0;
  FOR_EACH (producer, s->frontier) {
    bool adjoins = is_pending(s, producer);
    cost += producer->cost * (adjoins ? s->heuristic.neighbours : 1);
    if (cost > bound || (!adjoins && need > producer->expires))
      return INFINITY;
    FOR_EACH (input, producer->inputs)
      if (!is_resident(s, input))
        reach(s, input->producer);
    FOR_EACH (output, producer->outputs)
      if (!is_resident(s, output))
        reach_pending_readers(s, output);
  }
  return cost;
}

static Activation *choose_victim(Simulation *s) {
  Activation *victim = NULL;
  double least = INFINITY;
  for (int seen = 0; seen < s->resident.count && (seen < MAX_CANDIDATES || !victim); seen++) {
    s->cursor = (s->cursor + 1) % s->resident.count;
    Activation *a = s->resident.items[s->cursor];
    const Times *writers = &a->producer->tasks;
    if (state_of(s, a)->locks || writers->items[writers->count - 1] >= s->now)
      continue;
    int need = next_need(s, a);
    double gain = (double)footprint(a->buffer) * pow(need - s->now + 1, s->heuristic.patience);
    double score = cost_of_losing(s, a, need, least * gain) / gain;
    if (score < least)
      victim = a, least = score;
  }
  return victim;
}

static void evict(Simulation *s, const Activation *victim) {
  int need = next_need(s, victim);
  drop(s, victim);
  begin_search(s);
  reach(s, victim->producer);
  FOR_EACH (producer, s->frontier) {
    ProducerState *state = &s->producers[producer->id];
    state->due = state->is_pending ? (int)min_of(state->due, need) : need;
    if (state->is_pending)
      continue;
    state->is_pending = true;
    s->trace->repeated_cost += producer->cost;
    FOR_EACH (input, producer->inputs) {
      state_of(s, input)->wanted++;
      if (!is_resident(s, input))
        reach(s, input->producer);
    }
  }
}

// Running

static bool is_over_limit(const Simulation *s) {
  return s->live_bytes + s->flow->tasks.items[s->now].small_bytes > s->limit;
}

// An input that the producer could overwrite need not outlast its start, and so competes with the other victims. Only
// one may go that way.
static void lock_overwritable(const Simulation *s, const Producer *producer, int change) {
  FOR_EACH (input, producer->inputs) {
    bool is_overwritable = false;
    FOR_EACH (pair, producer->overwrites)
      is_overwritable |= pair.input == input;
    state_of(s, input)->locks += is_overwritable ? change : 0;
  }
}

static const Overwrite *find_overwrite(const Simulation *s, const Producer *producer) {
  for (int i = 0; i < producer->overwrites.count; i++)
    if (!is_resident(s, producer->overwrites.items[i].input))
      return &producer->overwrites.items[i];
  return NULL;
}

static bool evict_one(Simulation *s) {
  const Activation *victim = choose_victim(s);
  if (victim)
    evict(s, victim);
  return victim && s->trace->repeated_cost <= s->most_cost;
}

static bool make_room(Simulation *s, const Producer *producer) {
  lock_overwritable(s, producer, -1);
  FOR_EACH (pair, producer->overwrites)
    if (!find_overwrite(s, producer) && is_dead(s, pair.input))
      drop(s, pair.input);
  bool goes_on = true;
  while (goes_on && is_over_limit(s) && !find_overwrite(s, producer))
    goes_on = evict_one(s);
  lock_overwritable(s, producer, 1);
  while (goes_on && is_over_limit(s))
    goes_on = evict_one(s);
  s->trace->peak_bytes = max_of(s->trace->peak_bytes, s->live_bytes + s->flow->tasks.items[s->now].small_bytes);
  return goes_on;
}

// The inputs are resident and locked.
static bool execute(Simulation *s, const Producer *producer, const ActivationList *outputs, bool is_repeat) {
  lock_all(s, outputs);
  FOR_EACH (output, *outputs)
    admit(s, output);
  if (!make_room(s, producer))
    return false;
  const Overwrite *overwrite = find_overwrite(s, producer);
  for (int i = 0; i < (is_repeat ? producer->tasks.count : 1); i++)
    PUSH(s->trace_arena, s->trace->executions,
         (Execution){is_repeat ? producer->tasks.items[i] : s->now, is_repeat, overwrite});
  unlock_all(s, outputs);
  return s->trace->executions.count <= (MAX_REPEATS_PER_TASK + 1) * s->flow->tasks.count;
}

// The activation is locked.
static bool restore(Simulation *s, const Activation *a, int depth) {
  if (is_resident(s, a))
    return true;
  const Producer *producer = a->producer;
  if (!is_pending(s, producer) || s->now > producer->expires)
    internal_error("%s was evicted, and cannot be computed again", a->buffer->name);
  lock_all(s, &producer->inputs);
  FOR_EACH (input, producer->inputs)
    if (depth == MAX_DEPTH || !restore(s, input, depth + 1))
      return false;
  s->producers[producer->id].is_pending = false;
  FOR_EACH (input, producer->inputs)
    state_of(s, input)->wanted--;
  if (!execute(s, producer, &producer->outputs, true))
    return false;
  unlock_all(s, &producer->inputs);
  return true;
}

static void pass_uses(const Simulation *s, const ActivationList *list) {
  FOR_EACH (a, *list) {
    int *passed = &state_of(s, a)->uses;
    *passed += *passed < a->uses.count && a->uses.items[*passed] == s->now;
  }
}

static bool run_task(Simulation *s, const Task *task) {
  lock_all(s, &task->reads);
  FOR_EACH (input, task->reads)
    if (input->producer != task->producer && !restore(s, input, 0))
      return false;
  pass_uses(s, &task->reads);
  pass_uses(s, &task->writes);
  if (!execute(s, task->producer, &task->writes, false))
    return false;
  unlock_all(s, &task->reads);
  return true;
}

const Trace *simulate_evictions(Arena *arena, const Dataflow *flow, Chooser *chooser, Heuristic heuristic,
                                int64_t limit, double most_cost) {
  Simulation s = {.arena = arena_create(),
                  .trace_arena = arena,
                  .flow = flow,
                  .heuristic = heuristic,
                  .limit = limit,
                  .most_cost = most_cost,
                  .trace = NEW(arena, Trace)};
  s.activations = NEW_ARRAY(s.arena, ActivationState, flow->activations.count);
  s.producers = NEW_ARRAY(s.arena, ProducerState, flow->producers.count);
  FOR_EACH (a, flow->activations)
    state_of(&s, a)->slot = NONE;
  bool fits = true;
  for (; fits && s.now < flow->tasks.count; s.now++) {
    if (choose_whether(chooser, UNTUNED, false)) // so that small random programs recompute too
      evict_one(&s);
    fits = run_task(&s, &flow->tasks.items[s.now]);
  }
  arena_destroy(s.arena);
  return fits ? s.trace : NULL;
}
