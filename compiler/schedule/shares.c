#include "schedule/shares.h"

Copier begin_copying(Arena *arena, const Kernel *from, Kernel *to) {
  return (Copier){arena, to, NEW_ARRAY(arena, Value *, from->values.count)};
}

Value *copy_value(const Copier *copier, const Value *original) {
  Value **copy = &copier->copies[original->id];
  if (*copy)
    return *copy;
  Value value = *original;
  for (int i = 0; i < value.operand_count; i++)
    value.operands[i] = copy_value(copier, value.operands[i]);
  return *copy = add_value(copier->arena, copier->to, value);
}

Buffer *add_shares(Schedule *schedule, Routine *routine, const Node *sum, int64_t count) {
  Shape shape = {.rank = 1, .dims = {fixed_dim(count)}};
  const char *name = arena_format(schedule->arena, "%%%d.shares", sum->id);
  Buffer *shares = add_buffer(schedule, SPACE_SCRATCH, sum->type, &shape, name);
  shares->reason = "each worker's share of a sum";
  shares->minor_room = count;
  shares->strides[0] = 1;
  shares->bytes = count * type_bytes(sum->type);
  PUSH(schedule->arena, routine->scratch, shares);
  return shares;
}

void move_along(Access *access, int axis, int64_t stride) {
  access->dim[axis] = 0;
  access->step[axis] = access->stride[axis] = stride;
}

void gather_shares(const Copier *finisher, const Value *sum, Access *shares, Level level) {
  Value *share = add_value(finisher->arena, finisher->to,
                           (Value){.kind = VALUE_LOAD, .node = sum->node, .access = shares, .level = LEVEL_ELEMENT});
  Node *node = arena_copy(finisher->arena, sum->node, sizeof(Node));
  node->op = sum->kind == VALUE_PRODUCT ? OP_REDUCE_SUM : node->op;
  Value gathered = {VALUE_REDUCE, node, .operand_count = 1, .operands = {share}, .level = level, .from = LEVEL_ELEMENT};
  finisher->copies[sum->id] = add_value(finisher->arena, finisher->to, gathered);
}

Kernel *new_finisher(Arena *arena) {
  Kernel finisher = {.form = FORM_LOOP, .plan = {.vector_axis = NONE, .operand_axis = NONE}};
  return arena_copy(arena, &finisher, sizeof(finisher));
}

Kernel *split_totals(Schedule *schedule, Routine *routine, Kernel *kernel, int64_t count) {
  Arena *arena = schedule->arena;
  Copier finisher = begin_copying(arena, kernel, new_finisher(arena));
  finisher.to->axes[finisher.to->axis_count++] = fixed_dim(count);
  Kernel whole = *kernel;
  kernel->stores = finisher.to->stores;
  kernel->writes = finisher.to->writes;
  FOR_EACH (total, whole.values) {
    if (!is_total(total))
      continue;
    Access written = still_access();
    written.buffer = add_shares(schedule, routine, total->node, count);
    Access read = written;
    move_along(&read, 0, 1);
    move_along(&written, PICKED_AXIS, 1);
    written.picked = fixed_dim(count);
    add_store(arena, kernel, (Store){.value = total, .access = &written, .level = LEVEL_TOTAL});
    gather_shares(&finisher, total, &read, LEVEL_TOTAL);
  }
  FOR_EACH (store, whole.stores) {
    bool is_once = store.level == LEVEL_TOTAL;
    store.value = is_once ? copy_value(&finisher, store.value) : store.value;
    add_store(arena, is_once ? finisher.to : kernel, store);
  }
  return finisher.to;
}
