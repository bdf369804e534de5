// Lowering: each group of nodes becomes a kernel, which is a list of values and stores at one point of its loops. Views
// become accesses, and a value that another kernel needs gets a buffer.
//
//   before:  {t = transpose(x);   u = exp(t);   y = u + b}
//   after:   for i, j:   v0 = x[j, i];   v1 = exp v0;   v2 = b[i, j];   v3 = add v1 v2;   y[i, j] = v3
#include "graph/build.h"
#include "graph/scatter.h"
#include "schedule/attention.h"
#include "schedule/lowering.h"
#include "schedule/views.h"

#include <stdlib.h>
#include <string.h>

// Values

Access access_along(const int8_t axis[MAX_RANK]) {
  Access access = still_access();
  for (int d = 0; d < MAX_RANK; d++)
    if (axis[d] != NONE) {
      access.dim[axis[d]] = (int8_t)d;
      access.step[axis[d]] = 1;
    }
  return access;
}

static bool same_elements(const Access *a, const Access *b) {
  return memcmp(a->dim, b->dim, sizeof(a->dim)) == 0 && memcmp(a->step, b->step, sizeof(a->step)) == 0 &&
         memcmp(a->start, b->start, sizeof(a->start)) == 0 && a->collapsed == b->collapsed;
}

// Adds a value that is made where it is needed, unless the kernel has it already.
static Value *share_value(Lowering *l, Value value) {
  value.level = LEVEL_ELEMENT;
  FOR_EACH (other, l->kernel->values) {
    bool same = other->node == value.node && other->kind == value.kind;
    for (int i = 0; same && i < value.operand_count; i++)
      same = other->operands[i] == value.operands[i];
    if (same && (!value.access ||
                 (same_elements(other->access, value.access) && !is_product_operand(l->kernel, other->access))))
      return other;
  }
  return add_value(l->schedule->arena, l->kernel, value);
}

// A node with no access of its own: a constant, a position, a size or an elementwise operation.
static Value describe_computation(Lowering *l, const Node *node, Access *access) {
  Value value = {.kind = VALUE_COMPUTE, .node = node, .operand_count = node->operand_count};
  if (node->op == OP_POSITION) {
    value.kind = VALUE_LOAD;
    value.access = access;
    access->buffer = add_buffer(l->schedule, SPACE_POSITION, node->type, &node->shape, "position");
  } else if (op_kind(node->op) == KIND_LEAF) {
    value.kind = node->op == OP_CONSTANT ? VALUE_CONSTANT : VALUE_SIZE;
  }
  for (int i = 0; i < node->operand_count; i++)
    value.operands[i] = read_operand(l, node->operands[i], *access);
  return value;
}

Value *read_operand(Lowering *l, Node *operand, Access access) {
  const Node *base = follow_views(operand, &access);
  if (group_of(l->grouping, base) == l->group)
    return l->values[base->id];
  if (member_of(l->grouping, base)->inlined || member_of(l->grouping, base)->recomputed)
    return share_value(l, describe_computation(l, base, &access));
  locate(l, base, &access);
  return share_value(l, (Value){.kind = VALUE_LOAD, .node = base, .access = &access});
}

int add_axis(Kernel *kernel, Dim size) {
  kernel->axes[kernel->axis_count] = size;
  return kernel->axis_count++;
}

// The result has one of a window's labels. Of the other two, one gets a loop and the other follows from it.
static DerivedAxis derive_axis(const Window *window, const int *axis_of, Bits summed) {
  int input = axis_of[window->input], output = axis_of[window->output], tap = axis_of[window->tap];
  if (!has_bit(summed, output))
    return (DerivedAxis){input, output, tap, window->stride, window->dilation, -window->padding, 1, tap};
  if (!has_bit(summed, tap))
    return (DerivedAxis){input, tap, output, window->dilation, window->stride, -window->padding, 1, tap};
  return (DerivedAxis){output, input, tap, 1, -window->dilation, window->padding, window->stride, tap};
}

static Value describe_product(Lowering *l, const Node *node) {
  const Product *product = &node->as.product;
  Kernel *kernel = l->kernel;
  int axis_of[MAX_LABELS];
  memset(axis_of, NONE, sizeof(axis_of));
  for (int d = 0; d < node->shape.rank; d++) {
    int axis = member_of(l->grouping, node)->axis[d];
    axis_of[product->labels[RESULT][d]] = axis == NONE ? add_axis(kernel, fixed_dim(1)) : axis;
  }
  Value value = {.kind = VALUE_PRODUCT, .node = node, .operand_count = 2};
  for (int side = LEFT; side <= RIGHT; side++) {
    const Shape *shape = product_shape(node, side);
    int8_t axis[MAX_RANK];
    memset(axis, NONE, sizeof(axis));
    for (int d = 0; d < shape->rank; d++) {
      int *labelled = &axis_of[product->labels[side][d]];
      if (*labelled == NONE) {
        *labelled = add_axis(kernel, shape->dims[d]);
        kernel->inner |= bit(*labelled);
      }
      axis[d] = (int8_t)(shape->dims[d].size > 1 ? *labelled : NONE);
    }
    Access access = access_along(axis);
    const Node *base = follow_views(node->operands[side], &access);
    locate(l, base, &access);
    value.operands[side] =
        add_value(l->schedule->arena, kernel,
                  (Value){.kind = VALUE_LOAD, .node = base, .access = &access, .level = LEVEL_ELEMENT});
  }
  for (int w = 0; w < product->window_count; w++)
    kernel->derived[kernel->derived_count++] = derive_axis(&product->windows[w], axis_of, kernel->inner);
  return value;
}

// The access to a gather's or scatter's table.
static Access access_table(Lowering *l, const Node *node, const Shape *table) {
  int8_t axis[MAX_RANK];
  memset(axis, NONE, sizeof(axis));
  for (int d = 0; d < table->rank; d++) {
    int along = node->as.index_dim[d];
    axis[d] = (int8_t)(along == NONE ? PICKED_AXIS : member_of(l->grouping, node)->axis[along]);
  }
  return access_along(axis);
}

static Level level_of(const Lowering *l, const int8_t axis[MAX_RANK]) {
  Bits axes = axis_set(axis);
  if (axes == bits_below(l->group->axis_count))
    return LEVEL_ELEMENT;
  return axes ? LEVEL_ROW : LEVEL_TOTAL;
}

static Value *compute_member(Lowering *l, const Node *node, Level level) {
  const int8_t *axis = member_of(l->grouping, node)->axis;
  Access access = access_along(axis);
  if (node->op == OP_COPY || op_kind(node->op) == KIND_EFFECT || op_kind(node->op) == KIND_LOOP)
    return read_operand(l, node->operands[0], access);
  Value value;
  if (node->op == OP_PRODUCT) {
    value = describe_product(l, node);
  } else if (node->op == OP_GATHER) {
    Value *index = read_operand(l, node->operands[1], access);
    access = access_table(l, node, &node->operands[0]->shape);
    const Node *table = follow_views(node->operands[0], &access);
    locate(l, table, &access);
    access.picked = node->operands[0]->shape.dims[picked_dim(node)];
    value = (Value){.kind = VALUE_GATHER, .node = node, .operand_count = 1, .operands = {index}, .access = &access};
  } else {
    value = describe_computation(l, node, &access);
    value.kind = node->op == OP_SCAN ? VALUE_SCAN : op_kind(node->op) == KIND_REDUCTION ? VALUE_REDUCE : value.kind;
  }
  value.level = level;
  value.from = level_of(l, axis);
  Value *added = add_value(l->schedule->arena, l->kernel, value);
  if (node == l->group->anchor) {
    l->kernel->anchor = added;
    l->kernel->form = node->op == OP_PRODUCT ? FORM_PRODUCT : FORM_SCAN;
  }
  return added;
}

static void lower_member(Lowering *l, const Node *node) {
  int8_t axis[MAX_RANK];
  result_axes(l->grouping, node, axis);
  Level level = level_of(l, axis);
  l->values[node->id] = compute_member(l, node, level);
  Access access = access_along(axis);
  access.buffer = destination(l, node, &access);
  if (access.buffer)
    add_store(l->schedule->arena, l->kernel, (Store){.value = l->values[node->id], .access = &access, .level = level});
}

// Kernels

void begin_kernel(Lowering *l, Form form) {
  l->kernel = NEW(l->schedule->arena, Kernel);
  l->kernel->form = form;
  l->kernel->loop = l->group->loop;
  PUSH(l->schedule->arena, l->routine->steps, kernel_step(l->kernel));
}

static void begin_group_kernel(Lowering *l, Form form) {
  begin_kernel(l, form);
  for (int axis = 0; axis < l->group->axis_count; axis++)
    add_axis(l->kernel, l->group->axes[axis]);
  if (l->group->row_axes)
    l->kernel->inner = bits_below(l->group->axis_count) & ~l->group->row_axes;
}

// The result takes over the table's buffer.
static void lower_scatter(Lowering *l, const Node *node) {
  Node *const *in = node->operands, *condition = in[SCATTER_CONDITION];
  begin_group_kernel(l, FORM_SCATTER);
  l->kernel->scatter = node;
  if (condition->op != OP_CONSTANT || !condition->as.constant.integer)
    l->kernel->condition = read_operand(l, condition, still_access());
  Access domain = access_along(member_of(l->grouping, node)->axis), table = access_table(l, node, &node->shape);
  table.buffer = l->buffers[node->id] = buffer_of(l, in[SCATTER_TABLE]);
  table.buffer->written_in_parts = true;
  table.picked = node->shape.dims[picked_dim(node)];
  Value *value = read_operand(l, in[SCATTER_VALUES], domain);
  add_store(l->schedule->arena, l->kernel,
            (Store){value, &table, LEVEL_ELEMENT, read_operand(l, in[SCATTER_INDEX], domain)});
}

static void lower_sort(Lowering *l, const Node *node) {
  int dim = node->as.sort.dim;
  int8_t axis[MAX_RANK];
  memcpy(axis, member_of(l->grouping, node)->axis, sizeof(axis));
  begin_group_kernel(l, FORM_SORT);
  l->kernel->inner = bit(axis[dim]);
  Value *key = read_operand(l, node->operands[0], access_along(axis));
  Value sort = {VALUE_SORT, node, .operand_count = 1, .operands = {key}, .level = LEVEL_ELEMENT};
  l->kernel->anchor = add_value(l->schedule->arena, l->kernel, sort);
  axis[dim] = PICKED_AXIS;
  Access results = access_along(axis);
  results.buffer = buffer_of(l, node);
  results.picked = node->shape.dims[dim];
  add_store(l->schedule->arena, l->kernel,
            (Store){.value = l->kernel->anchor, .access = &results, .level = LEVEL_ELEMENT});
}

// The result takes over the operand's buffer.
static void lower_exchange(Lowering *l, const Node *node) {
  Arena *arena = l->schedule->arena;
  begin_kernel(l, FORM_EXCHANGE);
  Access access = still_access();
  access.buffer = l->buffers[node->id] = buffer_of(l, node->operands[0]);
  l->kernel->anchor = add_value(arena, l->kernel, (Value){VALUE_LOAD, node, .access = &access, .level = LEVEL_ELEMENT});
  add_store(arena, l->kernel, (Store){.value = l->kernel->anchor, .access = &access, .level = LEVEL_ELEMENT});
}

// index += 1, or -1
static void lower_loop_end(Lowering *l, const Node *loop) {
  Arena *arena = l->schedule->arena;
  Graph scrap = {.arena = arena, .source = loop->source};
  Node *step = build_number_like(&scrap, loop, loop->as.loop.reverse ? -1 : 1);
  Node *sum = build_binary(&scrap, OP_ADD, (Node *)loop, step);
  begin_kernel(l, FORM_LOOP);
  Access access = still_access();
  locate(l, loop, &access);
  Value *index = share_value(l, (Value){.kind = VALUE_LOAD, .node = loop, .access = &access});
  Value next = {VALUE_COMPUTE, sum, .operand_count = 2, .level = LEVEL_ELEMENT,
                .operands = {index, share_value(l, (Value){.kind = VALUE_CONSTANT, .node = step})}};
  add_store(arena, l->kernel, (Store){add_value(arena, l->kernel, next), &access, LEVEL_ELEMENT, NULL});
}

static int compare_ids(const void *a, const void *b) { return (*(Node *const *)a)->id - (*(Node *const *)b)->id; }

static void lower_group(Lowering *l, const Group *group) {
  const Node *anchor = group->anchor;
  l->group = group;
  if (anchor && anchor->op == OP_CONCAT)
    return; // its pieces have written it
  if (anchor && (anchor->op == OP_ELEMENT || is_loop_result(anchor)))
    return; // it names memory that others write
  if (anchor && anchor->op == OP_END_LOOP) {
    lower_loop_end(l, loop_of(anchor));
    return;
  }
  if (anchor && (is_scatter(anchor->op) || anchor->op == OP_SORT)) {
    (anchor->op == OP_SORT ? lower_sort : lower_scatter)(l, anchor);
    return;
  }
  if (anchor && (is_attention(anchor->op) || is_exchange(anchor->op))) {
    (is_exchange(anchor->op) ? lower_exchange : lower_attention)(l, anchor);
    return;
  }
  NodeList needed = {0};
  FOR_EACH (node, group->members)
    if (l->is_needed[node->id])
      PUSH(l->schedule->arena, needed, node);
  if (!needed.count)
    return;
  begin_group_kernel(l, FORM_LOOP);
  if (anchor && anchor->op == OP_SCAN)
    l->kernel->inner = bit(member_of(l->grouping, anchor)->axis[0]);
  qsort((void *)needed.items, (size_t)needed.count, sizeof(Node *), compare_ids);
  FOR_EACH (node, needed)
    lower_member(l, node);
  make_sums_online(l->grouping->chooser, l->kernel);
}

static bool *find_needed(const Grouping *grouping) {
  const NodeList *nodes = &grouping->graph->nodes;
  bool *needed = NEW_ARRAY(grouping->graph->arena, bool, nodes->count);
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *node = nodes->items[id];
    needed[id] = !member_of(grouping, node)->recomputed;
    FOR_EACH (use, member_of(grouping, node)->uses)
      needed[id] |= needed[use.user->id] && group_of(grouping, use.user) == group_of(grouping, node);
  }
  return needed;
}

Routine *lower_groups(Schedule *schedule, const Grouping *grouping, const GroupList *order) {
  const Graph *graph = grouping->graph;
  Lowering l = {.schedule = schedule,
                .grouping = grouping,
                .routine = NEW(schedule->arena, Routine),
                .buffers = NEW_ARRAY(schedule->arena, Buffer *, graph->nodes.count),
                .values = NEW_ARRAY(schedule->arena, Value *, graph->nodes.count),
                .piece_starts = find_piece_starts(graph),
                .stacks = find_stacks(graph),
                .is_needed = find_needed(grouping)};
  l.routine->graph = graph;
  FOR_EACH (group, *order)
    lower_group(&l, group);
  return l.routine;
}
