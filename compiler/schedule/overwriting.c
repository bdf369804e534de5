// In-place execution: a kernel stores a result over an operand that nothing needs afterwards.
//
//   before:  g[i, j] = softmax(logits)[i, j] - target        two buffers
//   after:   logits[i, j] = ...                              one
//
// A row kernel stores its elements in its last pass over the row, so the passes before it see only the operand.
#include "schedule/dataflow.h"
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
