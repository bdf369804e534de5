// Blocks cannot wait for one another, and floating-point atomics would add in an order of their own. So where several
// blocks make one sum, each stores its share, and a later kernel adds the shares up and does the rest.
#include "schedule/shares.h"
#include "target/nvptx/mapping.h"

static bool is_item_sum(const Value *value) {
  return value->kind == VALUE_PRODUCT || (value->kind == VALUE_REDUCE && value->level == LEVEL_ROW);
}

// Nothing that is done for each term may wait for a sum, or be stored.
bool can_split_sums(const Kernel *kernel) {
  if (kernel->axis_count == MAX_LABELS || !term_axes(kernel))
    return false;
  if (kernel->form != FORM_LOOP)
    return kernel->form == FORM_PRODUCT;
  bool waits[kernel->values.count];
  FOR_EACH (value, kernel->values) {
    waits[value->id] = false;
    for (int i = 0; i < value->operand_count; i++)
      waits[value->id] |= waits[value->operands[i]->id];
    if (is_item_sum(value) ? waits[value->id] : is_total(value) && value->from == LEVEL_ELEMENT)
      return false;
    waits[value->id] |= is_item_sum(value);
  }
  return !has_store_at(kernel, LEVEL_ELEMENT);
}

// Dense, with a thread's neighbouring results side by side.
static Access lay_out_shares(const Kernel *kernel, int64_t *count) {
  Access access = still_access();
  int axis = kernel->mapping->strips[STRIP_COLUMNS].axis;
  *count = 1;
  for (Bits left = outer_axes(kernel); left; left &= ~bit(axis)) {
    axis = has_bit(left, axis) ? axis : nearest_axis(kernel, left);
    move_along(&access, axis, *count);
    *count *= kernel->axes[axis].size;
  }
  return access;
}

// The finisher has a row for each result, along the new axis. A product's epilogue moves to the end of that row.
static void finish_in_rows(const Kernel *whole, const Copier *finisher, int split_axis) {
  Kernel *kernel = finisher->to;
  kernel->axis_count = split_axis + 1;
  kernel->inner = bit(split_axis);
  for (int axis = 0; axis < split_axis; axis++)
    kernel->axes[axis] = has_bit(outer_axes(whole), axis) ? whole->axes[axis] : fixed_dim(1);
  kernel->axes[split_axis] = fixed_dim(whole->mapping->splits);
  FOR_EACH (store, whole->stores) {
    store.value = copy_value(finisher, store.value);
    store.level = (Level)min_of(store.level, LEVEL_ROW);
    add_store(finisher->arena, kernel, store);
  }
  FOR_EACH (value, kernel->values)
    if (is_total(value))
      value->from = LEVEL_ROW;
}

Kernel *split_sums(Schedule *schedule, Routine *routine, Kernel *kernel) {
  Arena *arena = schedule->arena;
  Kernel whole = *kernel;
  Copier finisher = begin_copying(arena, &whole, new_finisher(arena)), sharer = begin_copying(arena, &whole, kernel);
  kernel->values = finisher.to->values;
  kernel->stores = finisher.to->stores;
  kernel->reads = kernel->writes = finisher.to->reads;
  int split_axis = kernel->axis_count++, splits = whole.mapping->splits;
  kernel->axes[split_axis] = fixed_dim(splits);

  int64_t results;
  Access shares = lay_out_shares(&whole, &results);
  move_along(&shares, split_axis, results);
  FOR_EACH (sum, whole.values) {
    if (!is_item_sum(sum))
      continue;
    shares.buffer = add_shares(schedule, routine, sum->node, splits * results);
    add_store(arena, kernel, (Store){.value = copy_value(&sharer, sum), .access = &shares, .level = sum->level});
    gather_shares(&finisher, sum, &shares, LEVEL_ROW);
  }
  kernel->anchor = whole.anchor ? sharer.copies[whole.anchor->id] : NULL;
  finish_in_rows(&whole, &finisher, split_axis);
  return finisher.to;
}
