// Each plan of a kernel wants certain minor dimensions of its buffers, and a buffer that is wanted in two layouts costs
// a transposition. This searches for the plans whose total is least. A change often pays only when a chain of
// neighbours follows, so it tries short chains of changes and keeps the best start of each, as Kernighan and Lin do.
#include "schedule/layout.h"

#include <math.h>

enum { MAX_ROUNDS = 4, CHAIN_LENGTH = 12, MAX_FRONTIER = 32, CROWD = 128 };

// The initializer and the refresher should sway nothing.
static const double SELDOM_WEIGHT = 1e-4;
static const double NEGLIGIBLE = 1e-6;
static const double PLAN_SLANT = 1.4, TRANSPOSITION_SLANT = 3;

// How many accesses of one function want each minor dimension of a buffer.
typedef struct {
  const Routine *routine;
  double weight;
  int reads[MAX_RANK], writes[MAX_RANK];
} Demand;

typedef struct Choice Choice;

typedef struct {
  Buffer *buffer;
  Bits wide, collapsed;
  LIST(Demand *) demands;
  LIST(Choice *) users;
  double cost;
  double *transpositions; // their costs, by the two dimensions; 0 until it is known
} Site;

typedef struct {
  const Access *access;
  Site *site;
  int *counts; // the demand's reads or writes
  int wanted;
} Claim;

struct Choice {
  Kernel *kernel;
  double weight;
  PlanList plans;
  int plan;
  LIST(Claim) claims;
  int chain; // the last one that considered it
};

typedef struct {
  Arena *arena;
  const Processor *processor;
  double slants[MAX_PREFERENCES];
  Site *sites; // by the buffer's id
  LIST(Choice *) choices;
  int chain;
} Search;

// What -tune makes a cost count for.
static double choose_slant(Chooser *chooser, int preference) {
  double factor = preference == PREFERENCE_TRANSPOSITIONS ? TRANSPOSITION_SLANT : PLAN_SLANT;
  const double slants[] = {[NO_PREFERENCE] = 1, [FAVOUR] = 1 / factor, [AVOID] = factor};
  return slants[choose_in_order(chooser, preference_decision(preference), COUNT_OF(slants))];
}

static double plan_cost(const Search *search, Plan plan) {
  double cost = plan.cost;
  FOR_EACH_BIT (preference, plan.preferences)
    cost *= search->slants[preference];
  return cost;
}

static double transposition_cost(const Search *search, Site *site, int from_dim, int to_dim) {
  int rank = site->buffer->shape.rank;
  if (!site->transpositions)
    site->transpositions = NEW_ARRAY(search->arena, double, rank *rank);
  double *cost = &site->transpositions[from_dim * rank + to_dim];
  if (*cost == 0)
    *cost = search->processor->scheduler->transpose_cost(search->processor, site->buffer, from_dim, to_dim) *
            search->slants[PREFERENCE_TRANSPOSITIONS];
  return *cost;
}

static double cost_with_minor_dim(const Search *search, Site *site, int minor_dim) {
  double cost = 0;
  FOR_EACH (demand, site->demands)
    FOR_EACH_BIT (d, site->wide & ~bit(minor_dim)) {
      bool read = demand->reads[d] > 0, written = demand->writes[d] > 0;
      // A variable is read before it is written; anything else, after, and from the same twin.
      double copies = site->buffer->space == SPACE_STATE ? read + written : read || written;
      if (copies > 0) // on a tie, suit the writer
        cost += (copies + 0.01 * written) * demand->weight * transposition_cost(search, site, minor_dim, d);
    }
  return cost;
}

// Gives the buffer its best minor dimension, and returns the change in cost.
static double settle(const Search *search, Site *site) {
  Buffer *buffer = site->buffer;
  double before = site->cost;
  buffer->minor_dim = last_bit(site->wide);
  site->cost = cost_with_minor_dim(search, site, buffer->minor_dim);
  FOR_EACH_BIT (d, is_internal(buffer) && site->cost > 0 ? site->wide & ~site->collapsed : 0) {
    double cost = cost_with_minor_dim(search, site, d);
    if (cost < site->cost) {
      site->cost = cost;
      buffer->minor_dim = d;
    }
  }
  return site->cost - before;
}

// Returns the change in the total cost.
static double switch_plan(const Search *search, Choice *choice, int plan) {
  Kernel *kernel = choice->kernel;
  double change = choice->weight * (plan_cost(search, choice->plans.items[plan]) - plan_cost(search, kernel->plan));
  choice->plan = plan;
  kernel->plan = choice->plans.items[plan];
  for (int i = 0; i < choice->claims.count; i++) {
    Claim *claim = &choice->claims.items[i];
    int wanted = wanted_minor_dim(kernel, claim->access);
    if (wanted == claim->wanted)
      continue;
    if (claim->wanted != NONE)
      claim->counts[claim->wanted]--;
    if (wanted != NONE)
      claim->counts[wanted]++;
    claim->wanted = wanted;
    change += settle(search, claim->site);
  }
  return change;
}

typedef struct {
  Choice *choice;
  int plan;
  double change;
} Move;

static Move best_move(const Search *search, Choice *choice) {
  Move best = {.change = INFINITY};
  int current = choice->plan;
  double change = 0;
  for (int plan = 0; plan < choice->plans.count; plan++) {
    if (plan == current)
      continue;
    change += switch_plan(search, choice, plan);
    if (change < best.change)
      best = (Move){choice, plan, change};
  }
  switch_plan(search, choice, current);
  return best;
}

typedef struct {
  Choice *choices[MAX_FRONTIER];
  int count;
} Frontier;

// Only the users of a buffer that costs something can gain by following, and no short chain sways a crowd of them.
static bool may_gain(const Site *site) { return site->cost > 0 && site->users.count < CROWD; }

static void widen_frontier(const Search *search, Frontier *frontier, const Choice *changed) {
  FOR_EACH (claim, changed->claims)
    for (int i = 0; may_gain(claim.site) && i < claim.site->users.count && frontier->count < MAX_FRONTIER; i++) {
      Choice *user = claim.site->users.items[i];
      if (user->chain != search->chain && user->plans.count > 1)
        frontier->choices[frontier->count++] = user;
      user->chain = search->chain;
    }
}

static Move take_best_move(const Search *search, Frontier *frontier) {
  Move best = {.change = INFINITY};
  int taken = NONE;
  for (int i = 0; i < frontier->count; i++) {
    Move move = best_move(search, frontier->choices[i]);
    if (move.change < best.change) {
      best = move;
      taken = i;
    }
  }
  if (taken != NONE)
    frontier->choices[taken] = frontier->choices[--frontier->count];
  return best;
}

static bool try_chain(Search *search, Move move) {
  Move undo[CHAIN_LENGTH];
  Frontier frontier = {0};
  int length = 0, best_length = 0;
  double change = 0, best_change = -NEGLIGIBLE;
  move.choice->chain = ++search->chain;
  for (; move.choice && length < CHAIN_LENGTH; move = take_best_move(search, &frontier)) {
    undo[length++] = (Move){.choice = move.choice, .plan = move.choice->plan};
    change += switch_plan(search, move.choice, move.plan);
    if (change < best_change) {
      best_change = change;
      best_length = length;
    }
    widen_frontier(search, &frontier, move.choice);
  }
  while (length-- > best_length)
    switch_plan(search, undo[length].choice, undo[length].plan);
  return best_length > 0;
}

static void add_claim(Search *search, Choice *choice, const Routine *routine, const Access *access, bool writes) {
  Site *site = &search->sites[access->buffer->id];
  site->collapsed |= access->collapsed;
  if (!site->demands.count || site->demands.items[site->demands.count - 1]->routine != routine)
    PUSH(search->arena, site->demands,
         arena_copy(search->arena, &(Demand){.routine = routine, .weight = choice->weight}, sizeof(Demand)));
  Demand *demand = site->demands.items[site->demands.count - 1];
  PUSH(search->arena, site->users, choice);
  PUSH(search->arena, choice->claims, (Claim){access, site, writes ? demand->writes : demand->reads, NONE});
}

static void add_choice(Search *search, const Routine *routine, Kernel *kernel, double weight) {
  Choice *choice = NEW(search->arena, Choice);
  *choice = (Choice){.kernel = kernel, .weight = weight};
  search->processor->scheduler->list_plans(search->processor, kernel, search->arena, &choice->plans);
  FOR_EACH (access, kernel->reads)
    add_claim(search, choice, routine, access, false);
  FOR_EACH (access, kernel->writes)
    add_claim(search, choice, routine, access, true);
  PUSH(search->arena, search->choices, choice);
}

static int cheapest_plan(const PlanList *plans) {
  int cheapest = 0;
  for (int plan = 1; plan < plans->count; plan++)
    if (plans->items[plan].cost < plans->items[cheapest].cost)
      cheapest = plan;
  return cheapest;
}

void assign_layouts(Schedule *schedule) {
  Arena *arena = arena_create();
  Search search = {
      .arena = arena, .processor = schedule->processor, .sites = NEW_ARRAY(arena, Site, schedule->buffers.count)};
  for (int preference = 0; preference < MAX_PREFERENCES; preference++)
    search.slants[preference] = choose_slant(schedule->processor->chooser, preference);
  FOR_EACH (buffer, schedule->buffers) {
    search.sites[buffer->id] = (Site){.buffer = buffer, .wide = wide_dims(&buffer->shape)};
    buffer->minor_dim = last_bit(wide_dims(&buffer->shape));
  }
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps)
      add_choice(&search, routine, kernel, is_function(schedule, routine) ? 1 : SELDOM_WEIGHT);
  FOR_EACH (choice, search.choices)
    switch_plan(&search, choice, cheapest_plan(&choice->plans));
  bool improved = true;
  for (int round = 0; improved && round < MAX_ROUNDS; round++) {
    improved = false;
    FOR_EACH (choice, search.choices)
      for (int plan = 0; plan < choice->plans.count; plan++)
        if (plan != choice->plan)
          improved |= try_chain(&search, (Move){.choice = choice, .plan = plan});
  }
  arena_destroy(arena);
}
