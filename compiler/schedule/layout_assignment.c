// Layout assignment: picks a plan for each kernel and a minor (contiguous) dimension for each buffer.
//
//   before:  t[m, n] = a @ b;   s[n] = sum over m of t[m, n]      each kernel could have its vectors along m or n
//   after:   both have them along n, and n is the minor dimension of t, so nothing is transposed
//
// Each plan wants certain minor dimensions, and a buffer that is wanted in two layouts costs a transposition. This is a
// local search for the least total. A change often pays only when neighbouring kernels follow, so it tries short chains
// of changes and keeps the best prefix of each, as Kernighan and Lin do.
#include "schedule/layout.h"
#include "schedule/step_loops.h"

#include <math.h>

// Limits that keep the search linear in the number of kernels.
enum {
  MAX_ROUNDS = 4,              // over all kernels
  CHAIN_LENGTH = 12,           // changes of plan in one chain
  MAX_FRONTIER = 32,           // kernels among which a chain's next change is sought
  MAX_THOROUGH_KERNELS = 1024, // in a larger program, a chain starts only where there is something to gain
  MAX_USERS = 128, // a chain does not spread through a buffer with so many accesses: it could change too few of them
};

// Costs are in cycles.
static const double SETUP_WEIGHT = 1e-4; // of the initializer and the refresher, which seldom run; a function's is 1
static const double MIN_GAIN = 1e-6;     // less may be rounding error
static const double WRITER_TIE_BREAK = 0.01; // in transpositions: on a tie, a buffer gets the layout of its writer

// A frozen weight is never copied. A product that wanted another layout would read it an element at a time, for each
// of its tiles, so this factor on a transposition's cost makes it take any other plan.
static const double STRIDED_WEIGHT_FACTOR = 1000;

// A preference of -tune multiplies or divides a cost by these.
static const double PLAN_BIAS = 1.4, TRANSPOSITION_BIAS = 3;

// How many accesses of one function want each minor dimension of a buffer.
typedef struct {
  const Routine *routine;
  double weight;
  int reads[MAX_RANK], writes[MAX_RANK];
} Demand;

typedef struct KernelState KernelState;

typedef struct {
  Buffer *buffer;
  Bits wide, collapsed;
  LIST(Demand *) demands;
  int wants[MAX_RANK]; // their sum
  LIST(KernelState *) users;
  double cost;            // of the transpositions that it needs now
  double writes;          // of the whole buffer in a call; several if it is in a loop
  int changed;            // the last chain that was kept and changed one of its users
  double *transpositions; // their costs, by the two dimensions; 0 until it is known
} BufferState;

// One access, and the minor dimension that it wants under the current plan.
typedef struct {
  const Access *access;
  BufferState *state;
  int *counts; // the demand's reads or writes
  int wanted;
} Request;

struct KernelState {
  Kernel *kernel;
  double weight;
  PlanList plans;
  int plan;
  LIST(Request) requests;
  int chain; // the last chain of changes that considered it
  int tried; // the last chain that started from it
};

typedef struct {
  Arena *arena;
  const Processor *processor;
  double biases[MAX_PREFERENCES];
  BufferState *buffers; // by the buffer's id
  LIST(KernelState *) kernels;
  int chain;
} Search;

// The factor on the costs that a preference applies to. It is 1 for the cost model.
static double choose_bias(Chooser *chooser, int preference) {
  double factor = preference == PREFERENCE_TRANSPOSITIONS ? TRANSPOSITION_BIAS : PLAN_BIAS;
  const double biases[] = {[NO_PREFERENCE] = 1, [FAVOUR] = 1 / factor, [AVOID] = factor};
  return biases[choose_in_order(chooser, preference_decision(preference), COUNT_OF(biases))];
}

static double plan_cost(const Search *search, Plan plan) {
  double cost = plan.cost;
  FOR_EACH_BIT (preference, plan.preferences)
    cost *= search->biases[preference];
  return cost;
}

static double transposition_cost(const Search *search, BufferState *state, int from_dim, int to_dim) {
  int rank = state->buffer->shape.rank;
  if (!state->transpositions)
    state->transpositions = NEW_ARRAY(search->arena, double, rank *rank);
  double *cost = &state->transpositions[from_dim * rank + to_dim];
  if (*cost == 0)
    *cost = search->processor->scheduler->transpose_cost(search->processor, state->buffer, from_dim, to_dim) *
            search->biases[PREFERENCE_TRANSPOSITIONS] * state->writes *
            (state->buffer->is_frozen_weight ? STRIDED_WEIGHT_FACTOR : 1);
  return *cost;
}

static double cost_with_minor_dim(const Search *search, BufferState *state, int minor_dim, Bits wanted) {
  double cost = 0;
  FOR_EACH (demand, state->demands)
    FOR_EACH_BIT (d, wanted & ~bit(minor_dim)) {
      bool read = demand->reads[d] > 0, written = demand->writes[d] > 0;
      // A variable is read before it is written, which takes two copies. Any other buffer is read from the copy that
      // was written.
      double copies = state->buffer->space == SPACE_STATE ? read + written : read || written;
      if (copies > 0)
        cost +=
            (copies + WRITER_TIE_BREAK * written) * demand->weight * transposition_cost(search, state, minor_dim, d);
    }
  return cost;
}

// Gives the buffer its best minor dimension, and returns the change in cost.
static double update_minor_dim(const Search *search, BufferState *state) {
  Buffer *buffer = state->buffer;
  double before = state->cost;
  buffer->minor_dim = last_bit(state->wide);
  Bits wanted = 0;
  FOR_EACH_BIT (d, state->wide)
    wanted |= state->wants[d] ? bit(d) : 0;
  state->cost = cost_with_minor_dim(search, state, buffer->minor_dim, wanted);
  FOR_EACH_BIT (d, is_internal(buffer) && state->cost > 0 ? wanted & ~state->collapsed : 0) {
    double cost = cost_with_minor_dim(search, state, d, wanted);
    if (cost < state->cost) {
      state->cost = cost;
      buffer->minor_dim = d;
    }
  }
  return state->cost - before;
}

static void count_request(const Request *request, int change) {
  if (request->wanted == NONE)
    return;
  request->counts[request->wanted] += change;
  request->state->wants[request->wanted] += change;
}

// Returns the change in the total cost.
static double switch_plan(const Search *search, KernelState *choice, int plan) {
  Kernel *kernel = choice->kernel;
  double change = choice->weight * (plan_cost(search, choice->plans.items[plan]) - plan_cost(search, kernel->plan));
  choice->plan = plan;
  kernel->plan = choice->plans.items[plan];
  for (int i = 0; i < choice->requests.count; i++) {
    Request *request = &choice->requests.items[i];
    int wanted = wanted_minor_dim(kernel, request->access);
    if (wanted == request->wanted)
      continue;
    count_request(request, -1);
    request->wanted = wanted;
    count_request(request, 1);
    change += update_minor_dim(search, request->state);
  }
  return change;
}

typedef struct {
  KernelState *choice;
  int plan;
  double change;
} Move;

static Move best_move(const Search *search, KernelState *choice) {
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
  KernelState *kernels[MAX_FRONTIER];
  int count;
} Frontier;

// Only the users of a buffer that is being transposed can gain by changing too.
static bool may_gain(const BufferState *state) { return state->cost > 0 && state->users.count < MAX_USERS; }

static void widen_frontier(const Search *search, Frontier *frontier, const KernelState *changed) {
  FOR_EACH (request, changed->requests)
    for (int i = 0; may_gain(request.state) && i < request.state->users.count && frontier->count < MAX_FRONTIER; i++) {
      KernelState *user = request.state->users.items[i];
      if (user->chain != search->chain && user->plans.count > 1)
        frontier->kernels[frontier->count++] = user;
      user->chain = search->chain;
    }
}

static Move take_best_move(const Search *search, Frontier *frontier) {
  Move best = {.change = INFINITY};
  int taken = NONE;
  for (int i = 0; i < frontier->count; i++) {
    Move move = best_move(search, frontier->kernels[i]);
    if (move.change < best.change) {
      best = move;
      taken = i;
    }
  }
  if (taken != NONE)
    frontier->kernels[taken] = frontier->kernels[--frontier->count];
  return best;
}

static bool try_chain(Search *search, Move move) {
  Move undo[CHAIN_LENGTH];
  Frontier frontier = {0};
  int length = 0, best_length = 0;
  double change = 0, best_change = -MIN_GAIN;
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
  for (int i = 0; i < best_length; i++)
    FOR_EACH (request, undo[i].choice->requests)
      request.state->changed = search->chain;
  return best_length > 0;
}

static void add_request(Search *search, KernelState *choice, const Routine *routine, const Access *access,
                        bool writes) {
  BufferState *state = &search->buffers[access->buffer->id];
  state->collapsed |= access->collapsed;
  if (writes && access->loop) // a stack's elements stay whole
    state->collapsed |= bit(0);
  if (writes)
    state->writes =
        fmax(state->writes, (double)count_iterations(access->loop ? outer_loop(access->loop) : choice->kernel->loop));
  if (!state->demands.count || state->demands.items[state->demands.count - 1]->routine != routine)
    PUSH(search->arena, state->demands,
         arena_copy(search->arena, &(Demand){.routine = routine, .weight = choice->weight / count_runs(choice->kernel)},
                    sizeof(Demand)));
  Demand *demand = state->demands.items[state->demands.count - 1];
  PUSH(search->arena, state->users, choice);
  PUSH(search->arena, choice->requests, (Request){access, state, writes ? demand->writes : demand->reads, NONE});
}

static void add_kernel(Search *search, const Routine *routine, Kernel *kernel, double weight) {
  KernelState *choice = NEW(search->arena, KernelState);
  *choice = (KernelState){.kernel = kernel, .weight = weight};
  search->processor->scheduler->list_plans(search->processor, kernel, search->arena, &choice->plans);
  FOR_EACH (access, kernel->reads)
    add_request(search, choice, routine, access, false);
  FOR_EACH (access, kernel->writes)
    add_request(search, choice, routine, access, true);
  PUSH(search->arena, search->kernels, choice);
}

static int cheapest_plan(const PlanList *plans) {
  int cheapest = 0;
  for (int plan = 1; plan < plans->count; plan++)
    if (plans->items[plan].cost < plans->items[cheapest].cost)
      cheapest = plan;
  return cheapest;
}

// A kernel that has its cheapest plan and needs no transposition is left to the chains of others. So is one around
// which nothing has changed since its last turn.
static bool is_worth_a_turn(const KernelState *choice) {
  bool may_improve = choice->plan != cheapest_plan(&choice->plans), has_news = !choice->tried;
  FOR_EACH (request, choice->requests) {
    may_improve |= request.wanted != NONE && request.state->cost > 0;
    has_news |= request.state->changed > choice->tried;
  }
  return may_improve && has_news;
}

static bool take_turn(Search *search, KernelState *choice) {
  if (search->kernels.count > MAX_THOROUGH_KERNELS && !is_worth_a_turn(choice))
    return false;
  bool improved = false;
  for (int plan = 0; plan < choice->plans.count; plan++)
    if (plan != choice->plan)
      improved |= try_chain(search, (Move){.choice = choice, .plan = plan});
  choice->tried = search->chain;
  return improved;
}

void assign_layouts(Schedule *schedule) {
  Arena *arena = arena_create();
  Search search = {.arena = arena,
                   .processor = schedule->processor,
                   .buffers = NEW_ARRAY(arena, BufferState, schedule->buffers.count)};
  for (int preference = 0; preference < MAX_PREFERENCES; preference++)
    search.biases[preference] = choose_bias(schedule->processor->chooser, preference);
  FOR_EACH (buffer, schedule->buffers) {
    search.buffers[buffer->id] = (BufferState){.buffer = buffer, .wide = wide_dims(&buffer->shape), .writes = 1};
    buffer->minor_dim = last_bit(wide_dims(&buffer->shape));
  }
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps)
      add_kernel(&search, routine, kernel, is_function(schedule, routine) ? count_runs(kernel) : SETUP_WEIGHT);
  FOR_EACH (choice, search.kernels)
    switch_plan(&search, choice, cheapest_plan(&choice->plans));
  bool improved = true;
  for (int round = 0; improved && round < MAX_ROUNDS; round++) {
    improved = false;
    FOR_EACH (choice, search.kernels)
      improved |= take_turn(&search, choice);
  }
  arena_destroy(arena);
}
