// Split-K; split_k.h has the example. The epilogue is copied, value by value, into the final reduction.
#include "schedule/split_k.h"

#include "schedule/copy_values.h"

static Buffer *add_partials(Schedule *schedule, Routine *routine, const Node *sum, int64_t count) {
  Shape shape = {.rank = 1, .dims = {fixed_dim(count)}};
  const char *name = arena_format(schedule->arena, "%%%d.partial", sum->id);
  Buffer *partials = add_buffer(schedule, SPACE_SCRATCH, sum->type, &shape, name);
  partials->reason = "the partial sums of split-K";
  partials->minor_room = count;
  partials->strides[0] = 1;
  partials->bytes = count * type_bytes(sum->type);
  PUSH(schedule->arena, routine->scratch, partials);
  return partials;
}

static void move_along(Access *access, int axis, int64_t stride) {
  access->dim[axis] = 0;
  access->step[axis] = access->stride[axis] = stride;
}

// In the final reduction, a reduction of the partial sums stands for the sum.
static void reduce_partials(const Copier *final, const Value *sum, Access *partials, Level level) {
  Value *partial =
      add_value(final->arena, final->to,
                (Value){.kind = VALUE_LOAD, .node = sum->node, .access = partials, .level = LEVEL_ELEMENT});
  Node *node = arena_copy(final->arena, sum->node, sizeof(Node));
  node->op = sum->kind == VALUE_PRODUCT ? OP_REDUCE_SUM : node->op;
  Value reduction = {VALUE_REDUCE,          node,           .operand_count = 1,
                     .operands = {partial}, .level = level, .from = LEVEL_ELEMENT};
  final->copies[sum->id] = add_value(final->arena, final->to, reduction);
}

static Kernel *new_final_reduction(Arena *arena, const Kernel *first) {
  Kernel final = {.form = FORM_LOOP, .loop = first->loop, .plan = {.vector_axis = NONE, .operand_axis = NONE}};
  return arena_copy(arena, &final, sizeof(final));
}

bool can_split_nest(const Kernel *kernel) {
  FOR_EACH (value, kernel->values)
    if (is_total(value) && is_online_sum(value))
      return false;
  return !has_cached_values(kernel);
}

// In a nest, the final reduction has a row for each result, and the parts take the place of an inner axis.
static int add_axes_of_totals(const Kernel *kernel, Kernel *final, int64_t parts) {
  int axis = kernel->kept_by_totals ? last_bit(kernel->inner) : 0;
  final->axis_count = kernel->kept_by_totals ? kernel->axis_count : 1;
  final->inner = kernel->kept_by_totals ? bit(axis) : 0;
  for (int other = 0; other < final->axis_count; other++)
    final->axes[other] = has_bit(kernel->kept_by_totals, other) ? kernel->axes[other] : fixed_dim(1);
  final->axes[axis] = fixed_dim(parts);
  return axis;
}

Kernel *split_totals(Schedule *schedule, Routine *routine, Kernel *kernel, int64_t parts) {
  Arena *arena = schedule->arena;
  Copier final = begin_copying(arena, kernel, new_final_reduction(arena, kernel));
  int parts_axis = add_axes_of_totals(kernel, final.to, parts);
  Level level = kernel->kept_by_totals ? LEVEL_ROW : LEVEL_TOTAL;
  Access partials = still_access();
  int64_t results = 1;
  FOR_EACH_BIT (axis, outer_axes(kernel) & kernel->kept_by_totals) {
    move_along(&partials, axis, results);
    results *= kernel->axes[axis].size;
  }
  Kernel whole = *kernel;
  kernel->stores = final.to->stores;
  kernel->writes = final.to->writes;
  FOR_EACH (total, whole.values) {
    if (!is_total(total))
      continue;
    partials.buffer = add_partials(schedule, routine, total->node, parts * results);
    Access read = partials, written = partials;
    move_along(&read, parts_axis, results);
    move_along(&written, PICKED_AXIS, results);
    written.picked = fixed_dim(parts);
    add_store(arena, kernel, (Store){.value = total, .access = &written, .level = LEVEL_TOTAL});
    reduce_partials(&final, total, &read, level);
  }
  FOR_EACH (store, whole.stores)
    if (store.level == LEVEL_TOTAL)
      copy_store(&final, (Store){store.value, store.access, level, NULL});
    else
      add_store(arena, kernel, store);
  FOR_EACH (value, final.to->values)
    value->level = (Level)max_of(value->level, level);
  return final.to;
}

static bool is_row_sum(const Value *value) {
  return value->kind == VALUE_PRODUCT || (value->kind == VALUE_REDUCE && value->level == LEVEL_ROW);
}

// Nothing that is done for each term may wait for a sum, or be stored.
bool can_split_sums(const Kernel *kernel) {
  if (kernel->form != FORM_LOOP)
    return kernel->form == FORM_PRODUCT;
  bool waits[kernel->values.count];
  FOR_EACH (value, kernel->values) {
    waits[value->id] = false;
    for (int i = 0; i < value->operand_count; i++)
      waits[value->id] |= waits[value->operands[i]->id];
    if (is_row_sum(value) ? waits[value->id] : is_total(value) && value->from == LEVEL_ELEMENT)
      return false;
    waits[value->id] |= is_row_sum(value);
  }
  return !has_store_at(kernel, LEVEL_ELEMENT);
}

// In the final reduction, a chain of additions stands for the sum.
static void add_up_partials(const Copier *final, const Value *sum, Access partials, const Split *split) {
  Arena *arena = final->arena;
  Node *addition = arena_copy(arena, sum->node, sizeof(Node));
  addition->op = OP_ADD;
  addition->operands = NEW_ARRAY(arena, Node *, 2);
  addition->operands[0] = addition->operands[1] = (Node *)sum->node;
  Value *total = NULL;
  for (int part = 0; part < split->parts; part++) {
    partials.start[0] = partials.offset = part * split->elements;
    Value *partial =
        add_value(arena, final->to, (Value){VALUE_LOAD, sum->node, .access = &partials, .level = LEVEL_ELEMENT});
    Value added = {VALUE_COMPUTE, addition, .operand_count = 2, .operands = {total, partial}, .level = LEVEL_ELEMENT};
    total = total ? add_value(arena, final->to, added) : partial;
  }
  final->copies[sum->id] = total;
}

static void add_parts_axis(Kernel *kernel, Kernel *final, Access *partials, const Split *split) {
  int axis = kernel->axis_count++;
  kernel->axes[axis] = final->axes[final->axis_count++] = fixed_dim(split->parts);
  final->inner = bit(axis);
  move_along(partials, axis, split->elements);
}

// `level` is where the final reduction has each finished sum.
static void move_epilogue(const Kernel *whole, const Copier *final, Level level) {
  FOR_EACH (store, whole->stores) {
    store.level = (Level)min_of(store.level, level);
    copy_store(final, store);
  }
  FOR_EACH (value, final->to->values)
    if (is_total(value))
      value->from = (Level)min_of(value->from, level);
}

Kernel *split_sums(Schedule *schedule, Routine *routine, Kernel *kernel, Split split) {
  Arena *arena = schedule->arena;
  const Kernel whole = *kernel;
  Copier final = begin_copying(arena, &whole, new_final_reduction(arena, kernel)),
         first = begin_copying(arena, &whole, kernel);
  empty_kernel(kernel);
  final.to->axis_count = whole.axis_count;
  for (int axis = 0; axis < whole.axis_count; axis++)
    final.to->axes[axis] = has_bit(outer_axes(&whole), axis) ? whole.axes[axis] : fixed_dim(1);
  Access partials = split.layout;
  FOR_EACH_BIT (axis, outer_axes(&whole))
    move_along(&partials, axis, split.layout.stride[axis]);
  if (split.form == PARTS_ON_AXIS)
    add_parts_axis(kernel, final.to, &partials, &split);

  FOR_EACH (sum, whole.values) {
    if (!is_row_sum(sum))
      continue;
    partials.buffer = add_partials(schedule, routine, sum->node, split.parts * split.elements);
    add_store(arena, kernel, (Store){.value = copy_value(&first, sum), .access = &partials, .level = sum->level});
    if (split.form == PARTS_ON_AXIS)
      reduce_partials(&final, sum, &partials, LEVEL_ROW);
    else
      add_up_partials(&final, sum, partials, &split);
  }
  kernel->anchor = whole.anchor ? first.copies[whole.anchor->id] : NULL;
  move_epilogue(&whole, &final, split.form == PARTS_ON_AXIS ? LEVEL_ROW : LEVEL_ELEMENT);
  return final.to;
}
