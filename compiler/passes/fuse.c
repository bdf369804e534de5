// Decides which nodes share a kernel. Merges are tried greedily, the most valuable kinds first; groups.c knows which
// are possible.
#include "passes/groups.h"
#include "passes/kernel.h"
#include "passes/views.h"

enum { MIN_LARGE_ELEMENTS = 1 << 14 };

static bool join(Grouping *grouping, const Node *a, const Node *b) {
  Group *first = group_of(grouping, a), *second = group_of(grouping, b);
  return first && second && merge_groups(grouping, first, second);
}

// A product takes the chain of elementwise nodes that follows it: its bias, activation or update. Later products
// choose first, so that a sum of several is added up as they finish.
static void join_epilogues(Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *last = nodes->items[id];
    if (last->op != OP_PRODUCT)
      continue;
    while (member_of(grouping, last)->uses.count == 1) {
      const Node *user = member_of(grouping, last)->uses.items[0].user;
      if (op_kind(user->op) != KIND_ELEMENTWISE || !join(grouping, last, user))
        break;
      last = user;
    }
  }
}

// A user of the node, if all of them but the effects are in one group.
static const Node *sole_consumer(const Grouping *grouping, const Node *node) {
  const Node *consumer = NULL;
  FOR_EACH (use, member_of(grouping, node)->uses) {
    if (op_kind(use.user->op) == KIND_EFFECT)
      continue;
    if (consumer && group_of(grouping, consumer) != group_of(grouping, use.user))
      return NULL;
    consumer = use.user;
  }
  return consumer;
}

// What only one group needs is computed there, and never stored. But a large reduction is better off with its
// operand's producer, as its result is the smaller to store.
static void join_sole_consumers(Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *consumer = sole_consumer(grouping, nodes->items[id]);
    if (consumer && !(op_kind(nodes->items[id]->op) == KIND_REDUCTION &&
                      element_count(domain_of(nodes->items[id])) >= MIN_LARGE_ELEMENTS))
      join(grouping, nodes->items[id], consumer);
  }
}

// Before other merges can rule it out, a variable is updated in place by the kernel that computes its new value.
static void join_effects(Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes)
    if (op_kind(node->op) == KIND_EFFECT)
      join(grouping, view_base(node->operands[0]), node);
}

// No kernel spans a single value that a loop waits for, such as the count that a mean divides by. Each node is put in
// the last stage between such waits that it can run in; stages are numbered from the end.
static int *find_stages(const Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  int *stages = NEW_ARRAY(grouping->graph->arena, int, nodes->count);
  for (int id = nodes->count - 1; id >= 0; id--)
    FOR_EACH (use, member_of(grouping, nodes->items[id])->uses)
      stages[id] = (int)max_of(stages[id], stages[use.user->id] + feeds_a_loop(nodes->items[id], use));
  return stages;
}

// Any other producer and consumer save a pass over memory. This is where a loss meets its gradient.
static void join_neighbours(Grouping *grouping, const int *stages) {
  enum { MAX_ROUNDS = 4 }; // one merge can allow another, such as by giving a group its rows
  bool changed = true;
  for (int round = 0; changed && round < MAX_ROUNDS; round++) {
    changed = false;
    FOR_EACH (node, grouping->graph->nodes)
      for (int i = 0; i < node->operand_count; i++) {
        const Node *base = view_base(node->operands[i]);
        if (!stages || stages[base->id] == stages[node->id])
          changed |= join(grouping, base, node);
      }
  }
}

// Reductions that read one large tensor do so in one pass.
static void join_siblings(Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes) {
    const Node *latest = NULL;
    if (element_count(&node->shape) < MIN_LARGE_ELEMENTS && !grouping->target->caprice)
      continue;
    FOR_EACH (use, member_of(grouping, node)->uses) {
      if (!group_of(grouping, use.user)->row_axes || group_of(grouping, use.user) == group_of(grouping, node))
        continue;
      if (latest)
        join(grouping, latest, use.user);
      latest = use.user;
    }
  }
}

// Counters and step sizes have no loops to agree on.
static void join_scalars(Grouping *grouping) {
  const Node *latest = NULL;
  FOR_EACH (node, grouping->graph->nodes) {
    const Group *group = group_of(grouping, node);
    if (!group || group->axis_count || group->anchor)
      continue;
    if (latest)
      join(grouping, latest, node);
    latest = node;
  }
}

static void join_nodes(Grouping *grouping) {
  join_epilogues(grouping);
  join_sole_consumers(grouping);
  join_effects(grouping);
  join_neighbours(grouping, find_stages(grouping));
  join_neighbours(grouping, NULL);
  join_siblings(grouping);
  join_scalars(grouping);
  choose_recomputed(grouping);
}

static void add_routine(Schedule *schedule, const Graph *graph, const Target *target, bool optimize) {
  Grouping *grouping = create_groups(schedule->program, graph, target);
  if (optimize)
    join_nodes(grouping);
  GroupList order = order_groups(grouping);
  PUSH(schedule->arena, schedule->routines, lower_groups(schedule, grouping, &order));
}

Schedule *fuse(const Program *program, const Target *target, bool optimize) {
  Schedule *schedule = NEW(program->arena, Schedule);
  schedule->arena = program->arena;
  schedule->program = program;
  schedule->variables = NEW_ARRAY(program->arena, Buffer *, program->variables.count);
  FOR_EACH (variable, program->variables) {
    Buffer *buffer = add_buffer(schedule, SPACE_STATE, variable->type, &variable->shape, variable->name);
    buffer->variable = variable->index;
    schedule->variables[variable->index] = buffer;
  }
  FOR_EACH (graph, program->functions)
    add_routine(schedule, graph, target, optimize);
  add_routine(schedule, program->initializer, target, optimize);
  if (program->refresher)
    add_routine(schedule, program->refresher, target, optimize);
  return schedule;
}
