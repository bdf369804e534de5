#include "target/cpu/interleaving.h"

void emit_interleaved(Emitter *e, Point *points, int count, const Value *value) {
  if (points[0].values[value->id])
    return;
  for (int i = 0; i < value->operand_count; i++)
    emit_interleaved(e, points, count, value->operands[i]);
  for (int i = 0; i < count; i++)
    emit_value(e, &points[i], value);
}

void finish_interleaved(Emitter *e, Point *points, int count, Level level) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value) && value->from == level)
      emit_interleaved(e, points, count, value->operands[0]);
  FOR_EACH (store, e->kernel->stores)
    if (store.level == level)
      emit_interleaved(e, points, count, store.value);
  for (int i = 0; i < count; i++)
    finish_level(e, &points[i], level);
}
