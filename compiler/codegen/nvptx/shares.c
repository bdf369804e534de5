// Blocks cannot wait for one another, and floating-point atomics would add in an order of their own. So where several
// blocks make one sum, each stores its share, and a later kernel adds the shares up and does the rest.
#include "codegen/nvptx/mapping.h"

// Values on their way from one kernel into another.
typedef struct {
  Arena *arena;
  Kernel *to;
  Value **copies; // by the original's id
} Copier;

static Copier begin_copying(Arena *arena, const Kernel *from, Kernel *to) {
  return (Copier){arena, to, NEW_ARRAY(arena, Value *, from->values.count)};
}

static Value *copy_value(const Copier *copier, const Value *original) {
  Value **copy = &copier->copies[original->id];
  if (*copy)
    return *copy;
  Value value = *original;
  for (int i = 0; i < value.operand_count; i++)
    value.operands[i] = copy_value(copier, value.operands[i]);
  return *copy = add_value(copier->arena, copier->to, value);
}

static Buffer *add_shares(Schedule *schedule, Routine *routine, const Node *sum, int64_t count) {
  Shape shape = {.rank = 1, .dims = {fixed_dim(count)}};
  const char *name = arena_format(schedule->arena, "%%%d.shares", sum->id);
  Buffer *shares = add_buffer(schedule, SPACE_SCRATCH, sum->type, &shape, name);
  shares->reason = "each block's share of a sum";
  shares->minor_room = count;
  shares->strides[0] = 1;
  shares->bytes = count * type_bytes(sum->type);
  PUSH(schedule->arena, routine->scratch, shares);
  return shares;
}

static void move_along(Access *access, int axis, int64_t stride) {
  access->dim[axis] = 0;
  access->step[axis] = access->stride[axis] = stride;
}

// In the finisher, a reduction of the shares stands for the sum.
static void gather_shares(const Copier *finisher, const Value *sum, Access *shares, Level level) {
  Value *share = add_value(finisher->arena, finisher->to,
                           (Value){.kind = VALUE_LOAD, .node = sum->node, .access = shares, .level = LEVEL_ELEMENT});
  Node *node = arena_copy(finisher->arena, sum->node, sizeof(Node));
  node->op = sum->kind == VALUE_PRODUCT ? OP_REDUCE_SUM : node->op;
  Value gathered = {VALUE_REDUCE, node, .operand_count = 1, .operands = {share}, .level = level, .from = LEVEL_ELEMENT};
  finisher->copies[sum->id] = add_value(finisher->arena, finisher->to, gathered);
}

static Kernel *new_finisher(Arena *arena) {
  Kernel finisher = {.form = FORM_LOOP, .plan = {.vector_axis = NONE, .operand_axis = NONE}};
  return arena_copy(arena, &finisher, sizeof(finisher));
}

// Totals

Kernel *split_totals(Schedule *schedule, Routine *routine, Kernel *kernel) {
  Arena *arena = schedule->arena;
  Copier finisher = begin_copying(arena, kernel, new_finisher(arena));
  finisher.to->axes[finisher.to->axis_count++] = fixed_dim(kernel->mapping->blocks);
  Kernel whole = *kernel;
  kernel->stores = finisher.to->stores;
  kernel->writes = finisher.to->writes;
  FOR_EACH (total, whole.values) {
    if (!is_total(total))
      continue;
    Access written = still_access();
    written.buffer = add_shares(schedule, routine, total->node, kernel->mapping->blocks);
    Access read = written;
    move_along(&read, 0, 1);
    move_along(&written, PICKED_AXIS, 1);
    written.picked = fixed_dim(kernel->mapping->blocks);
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

// The sums of items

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
