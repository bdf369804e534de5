// The groups that fusion starts from, one for each node that needs computing, and what must run before what.
#include "schedule/groups.h"

#include "graph/scatter.h"
#include "schedule/fuse_attention.h"
#include "schedule/kernel.h"
#include "schedule/step_loops.h"
#include "schedule/views.h"

#include <string.h>

// Costs are those of graph/ops.def, in simple vector instructions.
enum { MAX_INLINED_COST = 12 }; // of a value that reads no memory, for each user to compute it itself

const Shape *domain_of(const Node *node) {
  bool follows_operand = op_kind(node->op) == KIND_REDUCTION || is_scatter(node->op) || node->op == OP_SORT;
  return follows_operand ? &node->operands[0]->shape : &node->shape;
}

void result_axes(const Grouping *grouping, const Node *node, int8_t axis[MAX_RANK]) {
  Bits reduced = op_kind(node->op) == KIND_REDUCTION ? node->as.reduced : 0;
  memset(axis, NONE, MAX_RANK);
  int rank = 0;
  FOR_EACH_BIT (d, bits_below(domain_of(node)->rank) & ~reduced)
    axis[rank++] = member_of(grouping, node)->axis[d];
}

Bits axis_set(const int8_t axis[MAX_RANK]) {
  Bits axes = 0;
  for (int d = 0; d < MAX_RANK; d++)
    axes |= bit(axis[d]);
  return axes;
}

bool reads_memory(Use use) {
  if (is_attention(use.user->op))
    return !is_for_each_score(use);
  if (is_scatter(use.user->op))
    return use.operand == SCATTER_TABLE;
  if (use.user->op == OP_ELEMENT || is_loop_result(use.user) || is_exchange(use.user->op))
    return true;
  return use.user->op == OP_PRODUCT || use.user->op == OP_CONCAT || (use.user->op == OP_GATHER && use.operand == 0);
}

bool is_pointwise(Use use) {
  const Node *operand = use.user->operands[use.operand];
  if (operand->op == OP_ARRANGE)
    operand = operand->operands[0];
  return op_kind(operand->op) != KIND_VIEW && !reads_memory(use) && !is_for_each_score(use);
}

bool feeds_a_loop(const Node *base, Use use) {
  return element_count(&base->shape) == 1 && element_count(domain_of(use.user)) > 1;
}

// What reads a table that is to be overwritten cannot be left for a later kernel to compute.
static bool *find_nodes_needed_in_memory(const Grouping *grouping) {
  const Graph *graph = grouping->graph;
  bool *needed = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 0; i < node->operand_count; i++) {
      const Node *base = view_base(node->operands[i]);
      needed[base->id] |= merges_dims(node) || reads_memory((Use){node, i});
      needed[node->id] |= member_of(grouping, base)->is_overwritten;
    }
  return needed;
}

static void mark_inlined_nodes(Grouping *grouping, const bool *in_memory) {
  const Graph *graph = grouping->graph;
  int *cost = NEW_ARRAY(graph->arena, int, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    bool inlined = node->op == OP_CONSTANT || node->op == OP_POSITION || node->op == OP_ROWS || node->op == OP_SIZE ||
                   (op_kind(node->op) == KIND_ELEMENTWISE && node->op != OP_COPY);
    cost[node->id] = op_cost(node->op);
    for (int i = 0; inlined && i < node->operand_count; i++) {
      const Node *base = view_base(node->operands[i]);
      inlined = member_of(grouping, base)->inlined;
      cost[node->id] += cost[base->id];
    }
    member_of(grouping, node)->inlined = inlined && !in_memory[node->id] && cost[node->id] <= MAX_INLINED_COST;
  }
}

// Its scatters have written the variable or the carry already.
static bool is_assigned_in_place(const Node *node) {
  return overwrites(node) && is_old_value(chain_start(node->operands[0]), node);
}

static bool needs_computing(const Grouping *grouping, const Node *node) {
  return node->op != OP_INPUT && node->op != OP_VARIABLE && node->op != OP_TABLE && op_kind(node->op) != KIND_VIEW &&
         !member_of(grouping, node)->inlined && !is_assigned_in_place(node);
}

// The kernel of a loop's index or carry sets its first value, and that of a loop's end moves the index on.
static const Node *loop_to_run_in(const Grouping *grouping, const Node *node) {
  const Node *loop = grouping->nest.loop[node->id];
  if (node->op == OP_LOOP || node->op == OP_CARRY)
    return outer_loop(loop);
  return node->op == OP_END_LOOP ? loop_of(node) : loop;
}

static void create_group(Grouping *grouping, Node *node) {
  Arena *arena = grouping->graph->arena;
  Group *group = NEW(arena, Group);
  Member *member = member_of(grouping, node);
  const Shape *domain = domain_of(node);
  member->group = group;
  memset(member->axis, NONE, MAX_RANK);
  FOR_EACH_BIT (d, wide_dims(domain)) {
    member->axis[d] = (int8_t)group->axis_count;
    group->axes[group->axis_count++] = domain->dims[d];
  }
  PUSH(arena, group->members, node);
  if ((op_kind(node->op) == KIND_STRUCTURED && node->op != OP_GATHER) ||
      (op_kind(node->op) == KIND_LOOP && node->op != OP_NEXT))
    group->anchor = node;
  group->loop = loop_to_run_in(grouping, node);
  if (op_kind(node->op) == KIND_REDUCTION) {
    int8_t kept[MAX_RANK];
    result_axes(grouping, node, kept);
    group->row_axes = axis_set(kept);
  }
  group->cost = op_cost(node->op);
  // Assignments are placed last, so that each can wait for every read of the old value.
  group->vertex.place = node->id + (node->op == OP_ASSIGN ? grouping->graph->nodes.count : 0);
}

// Whether the operand is written into the memory of the user's result.
static bool is_built_in_user(Use use) {
  return use.user->op == OP_CONCAT || use.user->op == OP_STACK ||
         (is_scatter(use.user->op) && use.operand == SCATTER_TABLE);
}

static void add_use(Grouping *grouping, Node *operand, Use use) {
  Node *base = view_base(operand);
  PUSH(grouping->graph->arena, member_of(grouping, base)->uses, use);
  if (base->op == OP_COPY && is_built_in_user(use)) // so it is needed in each iteration, even if it is invariant
    group_of(grouping, base)->loop = use.user->op == OP_STACK ? loop_of(use.user) : group_of(grouping, use.user)->loop;
  for (int i = 0; is_for_each_score(use) && member_of(grouping, base)->inlined && i < base->operand_count; i++)
    add_use(grouping, base->operands[i], use);
}

const Node *overwritten_by(const Grouping *grouping, const Node *node) {
  if (node->op == OP_NEXT || is_scatter(node->op))
    return node->operands[node->op == OP_NEXT ? 1 : SCATTER_TABLE];
  return node->op == OP_ASSIGN ? grouping->variable_nodes[node->as.variable->index] : NULL;
}

static Vertex *end_of_loop(const Grouping *grouping, const Node *loop) {
  return &group_of(grouping, grouping->nest.partner[loop->id])->vertex;
}

// The writer waits for the reader: in a loop, for its last iteration.
static void add_antidependence(Grouping *grouping, Group *reader, Group *writer) {
  bool is_in_inner_loop = reader->loop != writer->loop && encloses(writer->loop, reader->loop);
  Vertex *last_read =
      is_in_inner_loop ? end_of_loop(grouping, loop_directly_inside(writer->loop, reader->loop)) : &reader->vertex;
  add_precedence(&grouping->precedence, last_read, &writer->vertex);
}

static void add_precedences(Grouping *grouping, Node *node) {
  Group *group = group_of(grouping, node);
  FOR_EACH (use, member_of(grouping, node)->uses)
    add_precedence(&grouping->precedence, &group->vertex, &group_of(grouping, use.user)->vertex);
  if (group->loop && node->op != OP_END_LOOP)
    add_precedence(&grouping->precedence, &group->vertex, end_of_loop(grouping, group->loop));
  const Node *old = overwritten_by(grouping, node);
  if (!old)
    return;
  FOR_EACH (use, member_of(grouping, old)->uses)
    if (use.user != node && use.user->op != OP_FINAL)
      add_antidependence(grouping, group_of(grouping, use.user), group);
}

Grouping *create_groups(const Program *program, const Graph *graph, Chooser *chooser) {
  Arena *arena = graph->arena;
  Grouping *grouping = NEW(arena, Grouping);
  *grouping = (Grouping){.graph = graph,
                         .chooser = chooser,
                         .members = NEW_ARRAY(arena, Member, graph->nodes.count),
                         .nest = find_loops(arena, graph),
                         .precedence = {.arena = arena},
                         .variable_nodes = NEW_ARRAY(arena, Node *, program->variables.count)};
  FOR_EACH (node, graph->nodes)
    if (is_scatter(node->op) || is_exchange(node->op))
      member_of(grouping, node->operands[is_scatter(node->op) ? SCATTER_TABLE : 0])->is_overwritten = true;
  const bool *in_memory = find_nodes_needed_in_memory(grouping);
  mark_inlined_nodes(grouping, in_memory);
  inline_score_operands(grouping, in_memory);
  FOR_EACH (node, graph->nodes) {
    if (node->op == OP_VARIABLE)
      grouping->variable_nodes[node->as.variable->index] = node;
    if (!needs_computing(grouping, node))
      continue;
    if (!is_attention(node->op) || !join_other_parts(grouping, node))
      create_group(grouping, node);
    for (int i = 0; i < node->operand_count; i++)
      add_use(grouping, node->operands[i], (Use){node, i});
  }
  FOR_EACH (node, graph->nodes)
    if (group_of(grouping, node))
      add_precedences(grouping, node);
  return grouping;
}
