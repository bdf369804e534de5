// Lowering of attention, whose kernel has the axes that attention.h describes.
#include "schedule/attention.h"
#include "schedule/lowering.h"
#include "schedule/views.h"

#include <string.h>

// For a tensor of attention whose dimensions after the stack's run along these axes.
static Access access_in_stack(const Kernel *kernel, const Shape *shape, int rows, int columns) {
  int8_t axis[MAX_RANK];
  memset(axis, NONE, sizeof(axis));
  int stack = attention_axes(kernel).queries;
  FOR_EACH_BIT (d, wide_dims(shape))
    axis[d] = (int8_t)(d < stack ? d : d == stack ? rows : columns);
  return access_along(axis);
}

// For a tensor that is shaped like that operand.
static Access access_like(const Kernel *kernel, const Shape *shape, int operand) {
  AttentionAxes axes = attention_axes(kernel);
  return access_in_stack(kernel, shape, row_axis_of(axes, operand),
                         operand == MASK || operand == FACTORS ? axes.keys : column_axis_of(axes, operand));
}

// The member is a part of the attention, or a copy or cast of a permutation of an earlier member.
static Access access_to_result(const Kernel *kernel, const Node *member) {
  if (is_attention(member->op))
    return access_like(kernel, &member->shape, member->op == OP_ATTENTION ? UPSTREAM : member->as.attention.part);
  Node *view = member->operands[0];
  Access source = access_to_result(kernel, view_base(view)), access = source;
  for (int axis = 0; view->op == OP_ARRANGE && axis < kernel->axis_count; axis++)
    FOR_EACH_BIT (d, wide_dims(&view->shape))
      if (view->as.source_dim[d] == source.dim[axis])
        access.dim[axis] = (int8_t)d;
  return access;
}

static Value *compute_result(Lowering *l, const Node *member, Value part) {
  part.node = member;
  if (is_attention(member->op))
    return l->kernel->anchor = add_value(l->schedule->arena, l->kernel, part);
  Value *source = l->values[view_base(member->operands[0])->id];
  Value cast = {VALUE_COMPUTE, member, .operand_count = 1, .operands = {source}, .level = LEVEL_ELEMENT};
  return member->op == OP_CAST ? add_value(l->schedule->arena, l->kernel, cast) : source;
}

void lower_attention(Lowering *l, const Node *first) {
  Node *const *in = first->operands;
  begin_kernel(l, FORM_ATTENTION);
  Kernel *kernel = l->kernel;
  for (int d = 0; d < in[QUERY]->shape.rank - 1; d++)
    add_axis(kernel, in[QUERY]->shape.dims[d]);
  add_axis(kernel, length_of(in[KEY]));
  add_axis(kernel, width_of(in[QUERY]));
  add_axis(kernel, width_of(in[VALUE]));
  AttentionAxes axes = attention_axes(kernel);
  kernel->inner =
      bit(axes.keys) | bit(axes.width) | bit(axes.value_width) | (first->op == OP_ATTENTION ? 0 : bit(axes.queries));

  Value value = {.kind = VALUE_ATTENTION, .operand_count = first->operand_count, .level = LEVEL_ELEMENT};
  for (int i = 0; i < first->operand_count; i++)
    value.operands[i] = read_operand(l, in[i], access_like(kernel, &in[i]->shape, i));
  FOR_EACH (member, l->group->members) {
    Store store = {.value = l->values[member->id] = compute_result(l, member, value), .level = LEVEL_ELEMENT};
    Access access = access_to_result(kernel, member);
    access.buffer = destination(l, member, &access);
    store.access = &access;
    if (access.buffer)
      add_store(l->schedule->arena, kernel, store);
  }
}
