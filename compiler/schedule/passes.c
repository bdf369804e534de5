#include "schedule/passes.h"

enum { AFTER_ALL_PASSES = 1 << 20 };

Passes plan_passes(Arena *arena, const Kernel *kernel, Level level) {
  Passes passes = {level, NEW_ARRAY(arena, int, kernel->values.count), 0, 0};
  FOR_EACH (value, kernel->values) {
    int *ready = &passes.ready[value->id];
    for (int i = 0; i < (is_online_sum(value) ? 1 : value->operand_count); i++)
      *ready = (int)max_of(*ready, passes.ready[value->operands[i]->id]);
    if (value->kind == VALUE_REDUCE && value->from == level)
      passes.count = (int)max_of(passes.count, ++*ready);
    else if (value->kind == VALUE_REDUCE && value->from < level)
      *ready = AFTER_ALL_PASSES;
  }
  FOR_EACH (store, kernel->stores)
    if (store.level == level)
      passes.count = (int)max_of(passes.count, passes.ready[store.value->id] + 1);
  return passes;
}

static bool is_just_outside(const Passes *passes, const Value *value) { return value->level + 1 == passes->level; }

bool ends_in_this_pass(const Passes *passes, const Value *value) {
  return value->kind == VALUE_REDUCE && is_just_outside(passes, value) &&
         passes->ready[value->id] == passes->current + 1;
}

bool precedes_this_pass(const Passes *passes, const Value *value) {
  return is_just_outside(passes, value) && passes->ready[value->id] <= passes->current;
}
