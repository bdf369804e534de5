#include "schedule/copy_values.h"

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

void copy_store(const Copier *copier, Store store) {
  store.value = copy_value(copier, store.value);
  add_store(copier->arena, copier->to, store);
}

void empty_kernel(Kernel *kernel) {
  const Kernel empty = {0};
  kernel->values = empty.values;
  kernel->stores = empty.stores;
  kernel->reads = kernel->writes = empty.reads;
}
