// In-place execution: a kernel stores a result over an operand that nothing needs afterwards.
//
//   before:  g[i, j] = softmax(logits)[i, j] - target        two buffers
//   after:   logits[i, j] = ...                              one
//
// That saves memory, and the read of each cache line that a store to other memory begins with.
// A row kernel stores its elements in its last pass over the row, so the passes before it see only the operand.
#include "schedule/dataflow.h"
#include "schedule/horizontal_fusion.h"
#include "schedule/kernel.h"

static int count_accesses(const AccessList *accesses, const Buffer *buffer) {
  int count = 0;
  FOR_EACH (access, *accesses)
    count += access->buffer == buffer;
  return count;
}

// Then the load comes before the store, and whatever else needs that element finds it in a register.
static bool is_computed_from(const Kernel *kernel, const Value *result, const Access *read) {
  bool follows[result->id + 1];
  for (int id = 0; id <= result->id; id++) {
    const Value *value = kernel->values.items[id];
    follows[id] = value->kind == VALUE_LOAD && value->access == read;
    for (int i = 0; value->kind == VALUE_COMPUTE && i < value->operand_count; i++)
      follows[id] |= follows[value->operands[i]->id];
  }
  return follows[result->id];
}

static bool are_same_places(const Kernel *kernel, const Access *read, const Access *write) {
  FOR_EACH_BIT (axis, loop_axes(kernel))
    if (read->stride[axis] != write->stride[axis] || write->stride[axis] == 0)
      return false;
  return read->offset == 0 && write->offset == 0 && !read->picked.size && !write->picked.size;
}

bool can_overwrite(const Kernel *kernel, const Access *read, Store store) {
  const Buffer *from = read->buffer, *to = store.access->buffer;
  return kernel->form == FORM_LOOP && store.level == LEVEL_ELEMENT && from->bytes == to->bytes &&
         type_bytes(from->type) == type_bytes(to->type) && are_same_places(kernel, read, store.access) &&
         count_accesses(&kernel->reads, from) == 1 && count_accesses(&kernel->writes, to) == 1 &&
         is_computed_from(kernel, store.value, read);
}

// A smaller buffer stays in cache, where a store costs no read of its line.
enum { MIN_OVERWRITTEN_BYTES = 256 * 1024 };

// The other kernels of a band run in between this one's strips.
static bool is_only_user(HorizontalGroup group, const Kernel *kernel, const Buffer *buffer) {
  FOR_EACH_KERNEL (other, group)
    if (other != kernel && count_accesses(&other->reads, buffer) + count_accesses(&other->writes, buffer) > 0)
      return false;
  return true;
}

static bool can_take_over(const Buffer *from, const Buffer *to, HorizontalGroup group) {
  return from->space == SPACE_SCRATCH && to->space == SPACE_SCRATCH &&
         from->last_step == group.first + group.count - 1 && to->first_step == group.first && !to->written_in_parts &&
         from->type == to->type && from->shape.rank > 0 && same_shape(&from->shape, &to->shape);
}

static void redirect(const AccessList *accesses, const Buffer *old, Buffer *replacement) {
  FOR_EACH (access, *accesses)
    if (access->buffer == old)
      access->buffer = replacement;
}

static void take_over(Routine *routine, Buffer *from, const Buffer *to) {
  for (int k = to->first_step; k <= to->last_step; k++) {
    redirect(step_reads(routine->steps.items[k]), to, from);
    redirect(step_writes(routine->steps.items[k]), to, from);
  }
  from->last_step = to->last_step;
  from->written_in_parts = true;
  drop_scratch(routine, to);
}

static void overwrite_in(Routine *routine, HorizontalGroup group, const Kernel *kernel, int64_t least_bytes) {
  FOR_EACH (store, kernel->stores)
    FOR_EACH (read, kernel->reads)
      if (read->buffer->bytes >= least_bytes && can_take_over(read->buffer, store.access->buffer, group) &&
          store.access->buffer->last_step >= group.first + group.count && is_only_user(group, kernel, read->buffer) &&
          can_overwrite(kernel, read, store))
        take_over(routine, read->buffer, store.access->buffer);
}

void overwrite_operands(Schedule *schedule) {
  int64_t least_bytes = choose_whether(schedule->processor->chooser, UNTUNED, true) ? MIN_OVERWRITTEN_BYTES : 0;
  FOR_EACH (routine, schedule->routines) {
    find_lifetimes(routine);
    FOR_EACH_HORIZONTAL_GROUP (group, routine)
      FOR_EACH_KERNEL (kernel, group)
        if (!kernel->loop && !kernel->strip.overlaps)
          overwrite_in(routine, group, kernel, least_bytes);
  }
}
