#include "schedule/peel_totals.h"

#include "schedule/copy_values.h"

bool can_peel_totals(const Kernel *kernel) {
  FOR_EACH (value, kernel->values)
    if (is_total(value) && value->from == LEVEL_ELEMENT)
      return false;
  return true;
}

static Access add_row_buffer(Schedule *schedule, Routine *routine, const Kernel *kernel, const Node *node) {
  Shape shape = {0};
  Access access = still_access();
  FOR_EACH_BIT (axis, outer_axes(kernel)) {
    access.dim[axis] = (int8_t)shape.rank;
    access.step[axis] = 1;
    shape.dims[shape.rank++] = kernel->axes[axis];
  }
  access.buffer =
      add_buffer(schedule, SPACE_SCRATCH, node->type, &shape, arena_format(schedule->arena, "%%%d", node->id));
  access.buffer->reason = "read by another kernel";
  PUSH(schedule->arena, routine->scratch, access.buffer);
  return access;
}

Kernel *peel_totals(Schedule *schedule, Routine *routine, Kernel *kernel) {
  Arena *arena = schedule->arena;
  const Kernel whole = *kernel;
  empty_kernel(kernel);
  Copier rows = begin_copying(arena, &whole, kernel),
         totals = begin_copying(arena, &whole, arena_copy(arena, kernel, sizeof(Kernel)));
  totals.to->inner = 0;
  FOR_EACH_BIT (axis, whole.inner)
    totals.to->axes[axis] = fixed_dim(1);
  FOR_EACH (value, whole.values) {
    if (!is_total(value))
      continue;
    Value *term = value->operands[0], total = *value;
    Access access = add_row_buffer(schedule, routine, &whole, term->node);
    copy_store(&rows, (Store){term, &access, LEVEL_ROW, NULL});
    total.from = LEVEL_ELEMENT;
    total.operands[0] =
        add_value(arena, totals.to, (Value){VALUE_LOAD, term->node, .access = &access, .level = LEVEL_ELEMENT});
    totals.copies[value->id] = add_value(arena, totals.to, total);
  }
  FOR_EACH (store, whole.stores)
    copy_store(store.level == LEVEL_TOTAL ? &totals : &rows, store);
  return totals.to;
}
