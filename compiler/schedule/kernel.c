// Builders and queries for kernels, buffers and accesses.
#include "schedule/kernel.h"

#include "schedule/attention.h"

#include <math.h>
#include <string.h>

Buffer *add_buffer(Schedule *schedule, Space space, Type type, const Shape *shape, const char *name) {
  Buffer *buffer = NEW(schedule->arena, Buffer);
  *buffer = (Buffer){.id = schedule->buffers.count, .name = name, .space = space, .type = type, .shape = *shape};
  PUSH(schedule->arena, schedule->buffers, buffer);
  return buffer;
}

void drop_scratch(Routine *routine, const Buffer *unused) {
  int kept = 0;
  FOR_EACH (buffer, routine->scratch)
    if (buffer != unused)
      routine->scratch.items[kept++] = buffer;
  routine->scratch.count = kept;
}

// A kernel that follows a loop's index reads it.
static void read_counter(Arena *arena, Kernel *kernel, Buffer *counter) {
  FOR_EACH (access, kernel->reads)
    if (access->buffer == counter)
      return;
  Access access = still_access();
  access.buffer = counter;
  PUSH(arena, kernel->reads, arena_copy(arena, &access, sizeof(access)));
}

Value *add_value(Arena *arena, Kernel *kernel, Value value) {
  value.id = kernel->values.count;
  if (value.access) {
    value.access = arena_copy(arena, value.access, sizeof(Access));
    PUSH(arena, kernel->reads, value.access);
  }
  if (value.access && value.access->counter)
    read_counter(arena, kernel, value.access->counter);
  PUSH(arena, kernel->values, arena_copy(arena, &value, sizeof(Value)));
  return kernel->values.items[value.id];
}

void add_store(Arena *arena, Kernel *kernel, Store store) {
  store.access = arena_copy(arena, store.access, sizeof(Access));
  PUSH(arena, kernel->writes, store.access);
  PUSH(arena, kernel->stores, store);
  if (store.access->counter)
    read_counter(arena, kernel, store.access->counter);
}

Access still_access(void) {
  Access access = {0};
  memset(access.dim, NONE, sizeof(access.dim));
  return access;
}

Access span_shape(Kernel *kernel, const Shape *shape) {
  Access access = still_access();
  FOR_EACH_BIT (d, wide_dims(shape)) {
    access.dim[kernel->axis_count] = (int8_t)d;
    access.step[kernel->axis_count] = 1;
    kernel->axes[kernel->axis_count++] = shape->dims[d];
  }
  return access;
}

Bits loop_axes(const Kernel *kernel) {
  Bits axes = 0;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    if (kernel->axes[axis].size > 1)
      axes |= bit(axis);
  return axes & ~derived_axes(kernel);
}

Bits derived_axes(const Kernel *kernel) {
  Bits axes = 0;
  for (int i = 0; i < kernel->derived_count; i++)
    axes |= bit(kernel->derived[i].axis);
  return axes;
}

Bits window_axes(const Kernel *kernel) {
  Bits axes = 0;
  for (int i = 0; i < kernel->derived_count; i++)
    axes |= bit(kernel->derived[i].axis) | bit(kernel->derived[i].kept) | bit(kernel->derived[i].summed);
  return axes;
}

int64_t count_points(const Kernel *kernel, Bits axes) {
  int64_t points = 1;
  FOR_EACH_BIT (axis, axes)
    points *= kernel->axes[axis].size;
  return points;
}

Bits access_axes(const Access *access) {
  Bits axes = 0;
  for (int axis = 0; axis < PICKED_AXIS; axis++)
    if (access->dim[axis] != NONE)
      axes |= bit(axis);
  return axes;
}

Bits operand_axes(const Kernel *kernel, const Access *operand) {
  Bits axes = access_axes(operand);
  for (int i = 0; i < kernel->derived_count; i++)
    axes |= has_bit(axes, kernel->derived[i].axis) ? bit(kernel->derived[i].kept) : 0;
  return axes;
}

Bits value_axes(const Kernel *kernel, const Value *value) {
  Bits axes[value->id + 1];
  for (int id = 0; id <= value->id; id++) {
    const Value *earlier = kernel->values.items[id];
    axes[id] = earlier->access ? access_axes(earlier->access) : 0;
    for (int i = 0; i < earlier->operand_count; i++)
      axes[id] |= axes[earlier->operands[i]->id];
    if (earlier->kind == VALUE_REDUCE || earlier->kind == VALUE_PRODUCT)
      axes[id] = earlier->level == LEVEL_TOTAL ? kernel->kept_by_totals : outer_axes(kernel);
  }
  return axes[value->id];
}

bool has_total(const Kernel *kernel) {
  FOR_EACH (value, kernel->values)
    if (is_total(value))
      return true;
  return false;
}

bool has_cached_values(const Kernel *kernel) {
  FOR_EACH (value, kernel->values)
    if (value->is_cached)
      return true;
  return false;
}

bool has_store_at(const Kernel *kernel, Level level) {
  FOR_EACH (store, kernel->stores)
    if (store.level == level)
      return true;
  return false;
}

const Access *find_access(const AccessList *accesses, const Buffer *buffer) {
  FOR_EACH (access, *accesses)
    if (access->buffer == buffer)
      return access;
  return NULL;
}

bool reads_from(const Kernel *reader, const Kernel *writer) {
  FOR_EACH (read, reader->reads)
    if (find_access(&writer->writes, read->buffer))
      return true;
  return false;
}

bool is_product_operand(const Kernel *kernel, const Access *access) {
  return kernel->form == FORM_PRODUCT &&
         (access == kernel->anchor->operands[LEFT]->access || access == kernel->anchor->operands[RIGHT]->access);
}

Type factor_type(const Kernel *kernel) {
  Type left = kernel->anchor->operands[LEFT]->access->buffer->type;
  return is_half(left) && left == kernel->anchor->operands[RIGHT]->access->buffer->type ? left : TYPE_F32;
}

int contiguous_dim(const Access *access, int axis) {
  if (axis == NONE || access->step[axis] != 1 || has_bit(access->collapsed, access->dim[axis]))
    return NONE;
  return access->dim[axis];
}

bool picks_along(const Kernel *kernel, const Access *access, int axis) {
  if (!access->picked.size)
    return false;
  const Value *index = kernel->form == FORM_SCATTER ? kernel->stores.items[0].index : NULL;
  FOR_EACH (value, kernel->values)
    if (value->access == access)
      index = value->operands[0];
  return index && has_bit(value_axes(kernel, index), axis);
}

Bits exact_axes(const Kernel *kernel) {
  if (kernel->form != FORM_SCATTER)
    return 0;
  const Access *table = kernel->stores.items[0].access;
  Bits axes = 0;
  FOR_EACH_BIT (axis, access_axes(table))
    if (is_dynamic(kernel->axes[axis]) && !same_dim(kernel->axes[axis], table->buffer->shape.dims[table->dim[axis]]))
      axes |= bit(axis);
  return axes;
}

double count_sort_steps(int64_t size, int64_t count) {
  double insertions = (double)count * (1 + log((double)size / (double)count));
  return (double)size + insertions * log2((double)count + 1);
}

// Attention reads and writes whole rows of its matrices.
static int attention_minor_axis(const Kernel *kernel, const Access *access) {
  AttentionAxes axes = attention_axes(kernel);
  Bits widths = access_axes(access) & (bit(axes.width) | bit(axes.value_width));
  return widths ? last_bit(widths) : kernel->plan.vector_axis;
}

int wanted_minor_dim(const Kernel *kernel, const Access *access) {
  int axis = kernel->form == FORM_ATTENTION ? attention_minor_axis(kernel, access) : kernel->plan.vector_axis;
  if (is_product_operand(kernel, access))
    axis = operand_axis_of(kernel->plan, access == kernel->anchor->operands[LEFT]->access ? LEFT : RIGHT);
  if (access->buffer->space == SPACE_POSITION || picks_along(kernel, access, axis))
    return NONE;
  return contiguous_dim(access, axis);
}
