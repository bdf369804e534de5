// Where lowering keeps each value: in a buffer of its own, or in that of a concatenation, a stack, a variable or a
// carry.
#include "schedule/attention.h"
#include "schedule/lowering.h"
#include "schedule/views.h"

int64_t *find_piece_starts(const Graph *graph) {
  int64_t *starts = NEW_ARRAY(graph->arena, int64_t, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 1; node->op == OP_CONCAT && i < node->operand_count; i++) {
      const Node *previous = node->operands[i - 1];
      starts[node->operands[i]->id] = starts[previous->id] + previous->shape.dims[node->as.concat_dim].size;
    }
  return starts;
}

const Node **find_stacks(const Graph *graph) {
  const Node **stacks = NEW_ARRAY(graph->arena, const Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_STACK)
      stacks[node->operands[0]->id] = node;
  return stacks;
}

static bool is_written_in_parts(const Lowering *l, const Node *node) {
  return (node->op == OP_STACK ? node->operands[0] : node)->op == OP_CONCAT ||
         member_of(l->grouping, node)->is_overwritten;
}

static const char *reason_to_store(const Lowering *l, const Node *node) {
  if (is_written_in_parts(l, node))
    return "written in parts";
  if (op_kind(node->op) == KIND_LOOP)
    return node->op == OP_LOOP ? "a loop's index" : node->op == OP_CARRY ? "carried by a loop" : "stacked by a loop";
  const char *reason = "read by another kernel";
  FOR_EACH (use, member_of(l->grouping, node)->uses) {
    if (is_attention(use.user->op))
      return "an operand of attention";
    if (reads_memory(use))
      return use.user->op == OP_PRODUCT   ? "an operand of a product"
             : use.user->op == OP_ELEMENT ? "a loop reads its elements"
                                          : "the table of a gather";
    if (!is_pointwise(use))
      reason = "read through a slice or reshape";
    else if (overwrites(use.user) && group_of(l->grouping, use.user) != group_of(l->grouping, node))
      reason = "waits until the variable's old value has been read";
  }
  return reason;
}

static Buffer *argument_buffer(Lowering *l, const Argument *argument) {
  Buffer *buffer = add_buffer(l->schedule, SPACE_ARGUMENT, argument->type, &argument->shape, argument->name);
  buffer->argument = argument->index;
  return buffer;
}

static Buffer *create_buffer(Lowering *l, const Node *node) {
  if (node->op == OP_VARIABLE || node->op == OP_ASSIGN)
    return l->schedule->variables[node->as.variable->index];
  if (node->op == OP_INPUT || node->op == OP_OUTPUT)
    return argument_buffer(l, node->as.argument);
  const char *name = arena_format(l->schedule->arena, "%%%d", node->id);
  Buffer *buffer = add_buffer(l->schedule, SPACE_SCRATCH, node->type, &node->shape, name);
  if (node->op == OP_TABLE) {
    buffer->space = SPACE_TABLE;
    buffer->table = node->as.table;
    return buffer;
  }
  buffer->reason = reason_to_store(l, node);
  buffer->written_in_parts = is_written_in_parts(l, node);
  PUSH(l->schedule->arena, l->routine->scratch, buffer);
  return buffer;
}

Buffer *buffer_of(Lowering *l, const Node *node) {
  if (node->op == OP_NEXT || node->op == OP_FINAL)
    return buffer_of(l, node->operands[node->op == OP_NEXT]);
  if (!l->buffers[node->id])
    l->buffers[node->id] = create_buffer(l, node);
  return l->buffers[node->id];
}

Buffer *locate(Lowering *l, const Node *node, Access *access) {
  const Node *stack = l->stacks[node->id];
  if (!stack && node->op != OP_ELEMENT)
    return access->buffer = buffer_of(l, node);
  const Node *loop = loop_of(stack ? stack : node);
  follow_element(access, loop, buffer_of(l, loop));
  return locate(l, stack ? stack : follow_views(node->operands[0], access), access);
}

Buffer *destination(Lowering *l, const Node *node, Access *access) {
  if (op_kind(node->op) == KIND_EFFECT || op_kind(node->op) == KIND_LOOP || l->stacks[node->id])
    return locate(l, node, access);
  FOR_EACH (use, member_of(l->grouping, node)->uses) {
    if (use.user->op == OP_CONCAT) {
      access->start[use.user->as.concat_dim] = l->piece_starts[node->id];
      return locate(l, use.user, access);
    }
    if (group_of(l->grouping, use.user) == l->group && overwrites(use.user) && use.user->operands[0] == node) {
      l->buffers[node->id] = buffer_of(l, use.user); // later kernels find it in the variable
      return NULL;
    }
  }
  return escapes(l->grouping, node) ? buffer_of(l, node) : NULL;
}
