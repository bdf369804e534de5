// Memory for the sums of a product that is not summed in one go.
#include "target/cpu/tactics.h"

#include "schedule/shares.h"

Access lay_out_sums(const Target *target, const Kernel *kernel) {
  int vector_axis = kernel->plan.vector_axis;
  Access access = still_access();
  int64_t length = axis_size(kernel, vector_axis), span = access.room = round_up(length, lanes_for(target, length));
  span = target->row_pitch(&(Buffer){.type = TYPE_F32}, span);
  for (int axis = kernel->axis_count - 1; axis >= 0; axis--)
    if (has_bit(outer_axes(kernel), axis)) {
      access.stride[axis] = axis == vector_axis ? 1 : span;
      span *= axis == vector_axis ? 1 : kernel->axes[axis].size;
    }
  return access;
}

// A buffer with `copies` of the results. Gives the access to the first.
static Access add_sums(const Target *target, Schedule *schedule, Routine *routine, const Kernel *kernel, int copies) {
  int vector_axis = kernel->plan.vector_axis;
  Buffer *buffer = add_buffer(schedule, SPACE_SCRATCH, TYPE_F32, &(Shape){0},
                              arena_format(schedule->arena, "%%%d.partial", kernel->anchor->node->id));
  buffer->reason = copies > 1               ? "each slice's share of the sums"
                   : kernel->calls_openblas ? "sums wait here for the epilogue"
                                            : "sums wait here between blocks";
  Access access = lay_out_sums(target, kernel);
  access.buffer = buffer;
  FOR_EACH_BIT (axis, outer_axes(kernel)) {
    access.dim[axis] = (int8_t)buffer->shape.rank;
    access.step[axis] = 1;
    buffer->strides[buffer->shape.rank] = access.stride[axis];
    buffer->shape.dims[buffer->shape.rank++] = kernel->axes[axis];
  }
  buffer->minor_room = access.room;
  buffer->minor_dim = vector_axis == NONE ? NONE : access.dim[vector_axis];
  int64_t elements = access.room;
  FOR_EACH_BIT (axis, outer_axes(kernel))
    elements = max_of(elements, access.stride[axis] * kernel->axes[axis].size);
  buffer->bytes = copies * elements * type_bytes(TYPE_F32);
  PUSH(schedule->arena, routine->scratch, buffer);
  return access;
}

Access *add_partial_sums(const Target *target, Schedule *schedule, Routine *routine, Kernel *kernel) {
  Access access = add_sums(target, schedule, routine, kernel, 1);
  PUSH(schedule->arena, kernel->writes, arena_copy(schedule->arena, &access, sizeof(access)));
  return kernel->writes.items[kernel->writes.count - 1];
}

static Value *add_up_slices(Arena *arena, Kernel *finisher, const Node *product, Access shares, int slices) {
  Node *addition = arena_copy(arena, product, sizeof(Node));
  addition->op = OP_ADD;
  addition->operands = NEW_ARRAY(arena, Node *, 2);
  addition->operands[0] = addition->operands[1] = (Node *)product;
  Value *sum = NULL;
  for (int slice = 0; slice < slices; slice++) {
    Value *share = add_value(arena, finisher, (Value){VALUE_LOAD, product, .access = &shares, .level = LEVEL_ELEMENT});
    Value added = {VALUE_COMPUTE, addition, .operand_count = 2, .operands = {sum, share}, .level = LEVEL_ELEMENT};
    sum = sum ? add_value(arena, finisher, added) : share;
    shares.offset += shares.buffer->bytes / slices / type_bytes(TYPE_F32);
  }
  return sum;
}

Kernel *split_product(const Target *target, Schedule *schedule, Routine *routine, Kernel *kernel, int slices) {
  Arena *arena = schedule->arena;
  Kernel whole = *kernel, *finisher = new_finisher(arena);
  Access shares = add_sums(target, schedule, routine, kernel, slices);
  finisher->axis_count = whole.axis_count;
  for (int axis = 0; axis < whole.axis_count; axis++)
    finisher->axes[axis] = has_bit(outer_axes(&whole), axis) ? whole.axes[axis] : fixed_dim(1);
  Copier epilogue = begin_copying(arena, &whole, finisher);
  epilogue.copies[whole.anchor->id] = add_up_slices(arena, finisher, whole.anchor->node, shares, slices);
  FOR_EACH (store, whole.stores) {
    store.value = copy_value(&epilogue, store.value);
    add_store(arena, finisher, store);
  }
  finisher->plan.vector_axis = finisher->plan.operand_axis = whole.plan.vector_axis;
  finisher->plan.cost = loop_cycles(target, finisher, finisher->plan);

  const Kernel empty = {0};
  kernel->values = empty.values;
  kernel->stores = empty.stores;
  kernel->reads = kernel->writes = empty.reads;
  Copier sum = begin_copying(arena, &whole, kernel);
  kernel->anchor = copy_value(&sum, whole.anchor);
  add_store(arena, kernel, (Store){.value = kernel->anchor, .access = &shares, .level = LEVEL_ELEMENT});
  return finisher;
}
