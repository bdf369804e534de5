// Decides which nodes share a kernel. Merges are tried greedily, the most valuable kinds first; groups.c knows which
// are possible.
#include "schedule/groups.h"
#include "schedule/kernel.h"
#include "schedule/views.h"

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

// By node id: whether it can be computed before any product.
static const bool *find_early_nodes(const Graph *graph) {
  bool *is_early = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    is_early[node->id] = node->op != OP_PRODUCT;
    for (int i = 0; i < node->operand_count; i++)
      is_early[node->id] &= is_early[node->operands[i]->id];
  }
  return is_early;
}

// A large reduction is better off with its operand's producer, as its result is the smaller to store. A total of the
// inputs can run ahead, and leave the single values that follow it to a total that comes later, such as the loss.
static bool stays_apart(const Node *node, bool is_early) {
  return op_kind(node->op) == KIND_REDUCTION &&
         (element_count(domain_of(node)) >= MIN_LARGE_ELEMENTS || (is_early && element_count(&node->shape) == 1));
}

// What only one group needs is computed there, and never stored.
static void join_sole_consumers(Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  const bool *is_early = find_early_nodes(grouping->graph);
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *consumer = sole_consumer(grouping, nodes->items[id]);
    if (consumer && !stays_apart(nodes->items[id], is_early[id]))
      join(grouping, nodes->items[id], consumer);
  }
}

// Before other merges can rule it out, a variable is updated in place by the kernel that computes its new value.
static void join_effects(Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes)
    if (op_kind(node->op) == KIND_EFFECT)
      join(grouping, view_base(node->operands[0]), node);
}

// The verdict on a loss holds back only the updates, so it must not part the loss from its gradient. A loss scaler's
// verdict comes after the gradients.
static bool begins_a_stage(const Graph *graph, const Node *node, Use use) {
  return feeds_a_loop(node, use) && (node->type != TYPE_BOOL || graph->scalers.count > 0);
}

// No kernel spans a single value that a loop waits for, such as the count that a mean divides by. Each node is put in
// the last stage between such waits that it can run in; stages are numbered from the end.
static int *find_stages(const Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  int *stages = NEW_ARRAY(grouping->graph->arena, int, nodes->count);
  for (int id = nodes->count - 1; id >= 0; id--)
    FOR_EACH (use, member_of(grouping, nodes->items[id])->uses)
      stages[id] =
          (int)max_of(stages[id], stages[use.user->id] + begins_a_stage(grouping->graph, nodes->items[id], use));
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
    if (!choose_whether(grouping->chooser, UNTUNED, element_count(&node->shape) >= MIN_LARGE_ELEMENTS))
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
  rematerialize(grouping);
}

static void add_routine(Schedule *schedule, const Graph *graph, bool optimize) {
  Grouping *grouping = create_groups(schedule->program, graph, schedule->processor->chooser);
  if (optimize)
    join_nodes(grouping);
  GroupList order = order_groups(grouping);
  PUSH(schedule->arena, schedule->routines, lower_groups(schedule, grouping, &order));
}

Schedule *fuse(const Program *program, const Processor *processor, bool optimize) {
  Schedule *schedule = NEW(program->arena, Schedule);
  schedule->arena = program->arena;
  schedule->program = program;
  schedule->processor = processor;
  schedule->variables = NEW_ARRAY(program->arena, Buffer *, program->variables.count);
  FOR_EACH (variable, program->variables) {
    Buffer *buffer = add_buffer(schedule, SPACE_STATE, variable->type, &variable->shape, variable->name);
    buffer->variable = variable->index;
    schedule->variables[variable->index] = buffer;
  }
  FOR_EACH (graph, program->functions)
    add_routine(schedule, graph, optimize);
  add_routine(schedule, program->initializer, optimize);
  if (program->refresher)
    add_routine(schedule, program->refresher, optimize);
  return schedule;
}
