#include "target/cpu/interleaving.h"

#include "target/cpu/isa.h"

static bool can_join(const Emitter *e, int count) {
  return (count == 2 || count == 4) && cpu_of(e->processor)->joins_vectors;
}

static LLVMValueRef join_vectors(Ir *ir, const LLVMValueRef *vectors, int count, int lanes) {
  if (count == 1)
    return ir_splat(ir, vectors[0], lanes);
  int sources[MAX_SHUFFLE];
  for (int lane = 0; lane < count * lanes; lane++)
    sources[lane] = lane;
  LLVMValueRef low = join_vectors(ir, vectors, count / 2, lanes);
  return shuffle_lanes(ir, low, join_vectors(ir, vectors + count / 2, count / 2, lanes), sources, count * lanes);
}

void apply_interleaved(Emitter *e, LLVMValueRef (*function)(Ir *ir, LLVMValueRef x), LLVMValueRef *vectors, int count) {
  int lanes = ir_lanes(vectors[0]);
  LLVMValueRef joined = can_join(e, count) ? function(e->ir, join_vectors(e->ir, vectors, count, lanes)) : NULL;
  for (int i = 0; i < count; i++)
    vectors[i] = joined ? take_lanes(e->ir, joined, lanes, i * lanes, 1) : function(e->ir, vectors[i]);
}

// The rest are short, or compute in f64 and so have two halves already.
static bool is_long_chain(const Value *value) {
  Op op = value->node->op;
  return value->kind == VALUE_COMPUTE && (is_random(op) || op == OP_EXP || op == OP_EXPM1 || op == OP_LOG ||
                                          op == OP_LOG1P || op == OP_TANH || op == OP_ERF);
}

bool has_long_chain(const Kernel *kernel) {
  FOR_EACH (value, kernel->values)
    if (is_long_chain(value))
      return true;
  return false;
}

// Only the last operand differs between the points.
static bool emit_joined(Emitter *e, Point *points, int count, const Value *value) {
  int last = value->operands[value->operand_count - 1]->id, lanes = points->lanes;
  LLVMValueRef vectors[MAX_WAYS];
  for (int i = 0; i < count; i++) {
    vectors[i] = points[i].values[last];
    if (lanes == 1 || ir_lanes(vectors[i]) != lanes)
      return false;
  }
  for (int i = 0; i < value->operand_count - 1; i++)
    if (value_axes(e->kernel, value->operands[i]))
      return false;
  Point wide = moved(e, points, NONE, 0);
  wide.values[last] = join_vectors(e->ir, vectors, count, lanes);
  LLVMValueRef joined = emit_value(e, &wide, value);
  for (int i = 0; i < count; i++)
    points[i].values[value->id] = take_lanes(e->ir, joined, lanes, i * lanes, 1);
  return true;
}

void emit_interleaved(Emitter *e, Point *points, int count, const Value *value) {
  if (points[0].values[value->id])
    return;
  for (int i = 0; i < value->operand_count; i++)
    emit_interleaved(e, points, count, value->operands[i]);
  if (is_long_chain(value) && can_join(e, count) && emit_joined(e, points, count, value))
    return;
  for (int i = 0; i < count; i++)
    emit_value(e, &points[i], value);
}

static void emit_stored_values(Emitter *e, Point *points, int count, Level level) {
  FOR_EACH (store, e->kernel->stores)
    if (store.level == level)
      emit_interleaved(e, points, count, store.value);
}

void store_interleaved(Emitter *e, Point *points, int count, Level level) {
  emit_stored_values(e, points, count, level);
  for (int i = 0; i < count; i++)
    store_level(e, &points[i], level);
}

void finish_interleaved(Emitter *e, Point *points, int count, Level level) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value) && value->from == level)
      emit_interleaved(e, points, count, value->operands[0]);
  emit_stored_values(e, points, count, level);
  for (int i = 0; i < count; i++)
    finish_level(e, &points[i], level);
}

void accumulate_interleaved(Emitter *e, Point *points, int count, const Passes *passes) {
  FOR_EACH (value, e->kernel->values)
    if (ends_in_this_pass(passes, value)) {
      emit_interleaved(e, points, count, value->operands[0]);
      for (int i = 0; i < count; i++)
        accumulate(e, &points[i], value);
    }
}
