#include "codegen/guard.h"

#include <string.h>

static bool is_same_place(const Access *a, const Access *b) {
  return a->buffer == b->buffer && a->offset == b->offset && memcmp(a->stride, b->stride, sizeof a->stride) == 0;
}

// The single boolean without which the store writes back what was there, or NULL.
static const Value *guard_of(Store store) {
  const Value *select = store.value;
  if (store.index || select->kind != VALUE_COMPUTE || select->node->op != OP_SELECT)
    return NULL;
  const Value *condition = select->operands[0], *old = select->operands[2];
  bool is_single = condition->kind == VALUE_LOAD && element_count(&condition->access->buffer->shape) == 1;
  return is_single && old->kind == VALUE_LOAD && is_same_place(old->access, store.access) ? condition : NULL;
}

static const Value *common_guard(const Kernel *kernel) {
  const Value *guard = kernel->stores.count ? guard_of(kernel->stores.items[0]) : NULL;
  FOR_EACH (store, kernel->stores)
    if (guard_of(store) != guard)
      return NULL;
  return guard;
}

LLVMValueRef emit_guard(Emitter *e) {
  const Value *guard = e->kernel->condition ? e->kernel->condition : common_guard(e->kernel);
  Point start = origin(e);
  LLVMValueRef holds = guard ? emit_value(e, &start, guard) : NULL;
  e->guard = guard;
  return holds;
}
