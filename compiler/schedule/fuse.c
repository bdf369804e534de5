// Operator fusion: decides which nodes share a kernel, so that values pass in registers and not through memory.
//
//   before:  t = x @ w;   u = t + b;   y = relu(u)       three kernels, which store t, u and y
//   after:   y = relu(x @ w + b)                         one kernel, which stores y
//
// Each node starts as a group of its own. Merges are tried greedily, the most valuable kinds first (join_nodes has the
// order), and merge_groups.c says which are legal.
#include "schedule/dataflow.h"
#include "schedule/fuse_attention.h"
#include "schedule/kernel.h"
#include "schedule/views.h"

enum { MIN_LARGE_ELEMENTS = 1 << 14 }; // from this size on, an extra pass over a tensor matters

static bool is_held_back(const Grouping *grouping, const Node *node) {
  return grouping->saves_memory && node->op == OP_ASSIGN && is_assigned_last(node->as.variable);
}

static bool join(Grouping *grouping, const Node *a, const Node *b) {
  if (is_held_back(grouping, a) != is_held_back(grouping, b))
    return false;
  Group *first = group_of(grouping, a), *second = group_of(grouping, b);
  return first && second && !first->is_sealed && !second->is_sealed && merge_groups(grouping, first, second);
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
    if (op_kind(use.user->op) == KIND_EFFECT || use.user->op == OP_NEXT || use.user->op == OP_STACK)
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

// Two kinds of reduction are not pulled into their consumer. A large one is better fused with its producer, as its
// result is the smaller value to store. A reduction of the inputs to one value can run early, and leave the scalar
// arithmetic after it to a later reduction, such as the loss.
static bool stays_apart(Chooser *chooser, const Node *node, bool is_early) {
  if (op_kind(node->op) != KIND_REDUCTION)
    return false;
  bool is_large = element_count(domain_of(node)) >= MIN_LARGE_ELEMENTS;
  return choose_whether(chooser, UNTUNED, is_large || (is_early && element_count(&node->shape) == 1));
}

// What only one group needs is computed there, and never stored.
static void join_sole_consumers(Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  const bool *is_early = find_early_nodes(grouping->graph), *is_saved = find_saved_slopes(grouping);
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *consumer = sole_consumer(grouping, nodes->items[id]);
    if (consumer && !is_saved[id] && !stays_apart(grouping->chooser, nodes->items[id], is_early[id]))
      join(grouping, nodes->items[id], consumer);
  }
}

// Before other merges can rule it out, a variable is updated in place by the kernel that computes its new value.
static void join_effects(Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes)
    if (op_kind(node->op) == KIND_EFFECT || node->op == OP_NEXT)
      join(grouping, view_base(node->operands[0]), node);
}

// The kernel that overwrites a carried value also saves the old one, if that is to be stacked.
static void join_saved_carries(Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes)
    if (node->op == OP_COPY && node->operands[0]->op == OP_CARRY)
      join(grouping, node, grouping->nest.partner[node->operands[0]->id]);
}

// A barrier is a single value that a loop must wait for, such as the count that a mean divides by. The test that a loss
// is finite does not count: it holds back only the updates, and must not separate the loss from its gradient. A loss
// scaler's test does count, as it comes after the gradients.
static bool is_barrier(const Graph *graph, const Node *node, Use use) {
  return feeds_a_loop(node, use) && (node->type != TYPE_BOOL || graph->scalers.count > 0);
}

// No kernel spans a barrier, so barriers cut a function into phases. Each node is put in the last phase that it can
// run in. Phases are numbered from the end.
static int *find_phases(const Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  int *phases = NEW_ARRAY(grouping->graph->arena, int, nodes->count);
  for (int id = nodes->count - 1; id >= 0; id--)
    FOR_EACH (use, member_of(grouping, nodes->items[id])->uses)
      phases[id] = (int)max_of(phases[id], phases[use.user->id] + is_barrier(grouping->graph, nodes->items[id], use));
  return phases;
}

// Fusing any other producer and consumer saves a pass over memory. This is where a loss joins its gradient. Given
// `phases`, only nodes of one phase are joined.
static void join_neighbours(Grouping *grouping, const int *phases) {
  enum { MAX_ROUNDS = 4 }; // one merge can allow another, such as by giving a group its rows
  bool changed = true;
  for (int round = 0; changed && round < MAX_ROUNDS; round++) {
    changed = false;
    FOR_EACH (node, grouping->graph->nodes)
      for (int i = 0; i < node->operand_count; i++) {
        const Node *base = view_base(node->operands[i]);
        if (!phases || phases[base->id] == phases[node->id])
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

// Scalar work, such as counters and step sizes, has no loops, and so can all share a kernel.
static void join_scalars(Grouping *grouping) {
  const Node *latest[2] = {NULL}; // by whether it is held back
  FOR_EACH (node, grouping->graph->nodes) {
    const Group *group = group_of(grouping, node);
    if (!group || group->axis_count || group->anchor)
      continue;
    const Node **earlier = &latest[is_held_back(grouping, node)];
    if (*earlier)
      join(grouping, *earlier, node);
    *earlier = node;
  }
}

// The pieces of a concatenation are recomputed together. That is impossible if one piece's kernel also stores something
// that another piece is computed from.
static void seal_pieces(const Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes)
    for (int i = 0; node->op == OP_CONCAT && i < node->operand_count; i++)
      group_of(grouping, node->operands[i])->is_sealed = true;
}

static void join_nodes(Grouping *grouping) {
  FOR_EACH (node, grouping->graph->nodes)
    merge_into_attention(grouping, node);
  join_epilogues(grouping);
  join_sole_consumers(grouping);
  join_effects(grouping);
  if (grouping->saves_memory) {
    seal_pieces(grouping);
    join_siblings(grouping); // or a loss may join the scalars after a gradient's norm, and keep its logits until then
  }
  join_neighbours(grouping, find_phases(grouping));
  join_neighbours(grouping, NULL);
  join_saved_carries(grouping);
  join_siblings(grouping);
  join_scalars(grouping);
  rematerialize(grouping);
}

static void add_routine(Schedule *schedule, const Graph *graph, bool optimize) {
  Grouping *grouping = create_groups(schedule->program, graph, schedule->processor->chooser);
  grouping->saves_memory = schedule->saves_memory;
  if (optimize)
    join_nodes(grouping);
  GroupList order = order_groups(grouping);
  Routine *routine = lower_groups(schedule, grouping, &order);
  if (optimize && schedule->processor->scheduler->nests_reductions)
    nest_reductions(schedule, routine);
  PUSH(schedule->arena, schedule->routines, routine);
}

Schedule *fuse(const Program *program, const Processor *processor, bool optimize, bool saves_memory) {
  Schedule *schedule = NEW(program->arena, Schedule);
  schedule->arena = program->arena;
  schedule->program = program;
  schedule->processor = processor;
  schedule->optimizes = optimize;
  schedule->saves_memory = saves_memory;
  schedule->variables = NEW_ARRAY(program->arena, Buffer *, program->variables.count);
  FOR_EACH (variable, program->variables) {
    Buffer *buffer = add_buffer(schedule, SPACE_STATE, stored_type(variable), &variable->shape, variable->name);
    buffer->variable = variable->index;
    buffer->is_frozen_weight = is_narrow(variable->storage) || variable->value;
    buffer->table = variable->value;
    schedule->variables[variable->index] = buffer;
  }
  FOR_EACH (graph, program->functions)
    add_routine(schedule, graph, optimize);
  add_routine(schedule, program->initializer, optimize);
  if (program->refresher)
    add_routine(schedule, program->refresher, optimize);
  return schedule;
}
