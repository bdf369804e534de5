// Reductions over a thread group: a butterfly of shuffles inside a warp, and shared memory between warps. The order of
// the terms is fixed, so results repeat.
#include "target/nvptx/forms.h"

static LLVMValueRef swap_each_lane(Ir *ir, LLVMValueRef value, int distance) {
  if (ir_lanes(value) == 1)
    return swap_with_lane(ir, value, distance);
  LLVMValueRef swapped = value;
  for (int lane = 0; lane < ir_lanes(value); lane++) {
    LLVMValueRef element = swap_with_lane(ir, take_lanes(ir, value, 1, lane, 1), distance);
    swapped = LLVMBuildInsertElement(ir->builder, swapped, element, ir_i32(ir, lane), "");
  }
  return swapped;
}

static LLVMValueRef reduce_in_warp(Ir *ir, const Reduction *reduction, int parts, LLVMValueRef value) {
  int spacing = reduction->group.spacing;
  for (int distance = spacing; distance < min_of((int64_t)parts * spacing, WARP); distance *= 2)
    value = combine_partial_results(ir, reduction->op, reduction->type, value, swap_each_lane(ir, value, distance));
  return value;
}

// Shared memory, as an array of values.
typedef struct {
  LLVMTypeRef type;
  unsigned alignment;
} Exchange;

static LLVMValueRef slot_address(Ir *ir, Exchange exchange, LLVMValueRef slot) {
  return LLVMBuildGEP2(ir->builder, exchange.type, shared_memory(ir), &slot, 1, "");
}

static void leave_value(Ir *ir, Exchange exchange, LLVMValueRef slot, LLVMValueRef value) {
  value = LLVMBuildZExtOrBitCast(ir->builder, value, exchange.type, "");
  LLVMSetAlignment(LLVMBuildStore(ir->builder, value, slot_address(ir, exchange, slot)), exchange.alignment);
}

static LLVMValueRef take_value(Ir *ir, Exchange exchange, LLVMValueRef slot, LLVMTypeRef type) {
  LLVMValueRef load = LLVMBuildLoad2(ir->builder, exchange.type, slot_address(ir, exchange, slot), "");
  LLVMSetAlignment(load, exchange.alignment);
  return LLVMBuildTruncOrBitCast(ir->builder, load, type, "");
}

// For each value, each warp leaves one for each of its thread groups, in the order of the threads. The parts of a
// thread group that share a warp then share the reading.
static LLVMValueRef reduce_over_warps(Ir *ir, const Reduction *reduction, const LLVMValueRef *values, int count) {
  ThreadGroup group = reduction->group;
  LLVMValueRef thread = reduction->thread;
  int groups = (int)min_of(group.spacing, WARP), span = group.parts * group.spacing, lanes = ir_lanes(values[0]);
  int64_t warps = span / max_of(group.spacing, WARP), slots = (int64_t)reduction->threads / WARP * groups;
  Exchange exchange = {ir_vector(ir_memory_type(ir, reduction->type), lanes),
                       (unsigned)min_of((int64_t)lanes * type_bytes(reduction->type), PIECE_BYTES)};

  Branch is_first = begin_if(ir, index_below(ir, index_modulo(ir, thread, WARP), groups));
  LLVMValueRef mine =
      index_add(ir, index_times(ir, index_over(ir, thread, WARP), groups), index_modulo(ir, thread, groups));
  for (int i = 0; i < count; i++)
    leave_value(ir, exchange, index_plus(ir, mine, i * slots), values[i]);
  end_if(ir, is_first);
  wait_for_block(ir);

  int readers = (int)min_of(WARP / groups, warps);
  LLVMValueRef first = index_times(ir, index_modulo(ir, index_over(ir, thread, group.spacing), count), slots);
  first = index_add(ir, first, index_times(ir, index_over(ir, thread, span), warps * group.spacing));
  first = index_add(ir, first, index_modulo(ir, thread, (int64_t)readers * group.spacing));
  LLVMValueRef result = take_value(ir, exchange, first, LLVMTypeOf(values[0]));
  for (int warp = readers; warp < warps; warp += readers) {
    LLVMValueRef term =
        take_value(ir, exchange, index_plus(ir, first, (int64_t)warp * group.spacing), LLVMTypeOf(result));
    result = combine_partial_results(ir, reduction->op, reduction->type, result, term);
  }
  wait_for_block(ir);
  return reduce_in_warp(ir, reduction, readers, result);
}

// Reduce-scatter: neighbouring threads each hand the other half of their values, and go on as two groups.
static void halve_values(Ir *ir, Reduction *reduction, LLVMValueRef *values, int count) {
  int distance = reduction->group.spacing;
  LLVMValueRef is_even = index_below(ir, index_modulo(ir, reduction->thread, 2L * distance), distance);
  for (int i = 0; i < count; i += 2) {
    LLVMValueRef kept = LLVMBuildSelect(ir->builder, is_even, values[i], values[i + 1], "");
    LLVMValueRef given = LLVMBuildSelect(ir->builder, is_even, values[i + 1], values[i], "");
    values[i / 2] =
        combine_partial_results(ir, reduction->op, reduction->type, kept, swap_each_lane(ir, given, distance));
  }
  reduction->group = (ThreadGroup){reduction->group.parts / 2, 2 * distance};
}

LLVMValueRef reduce_over_group(Ir *ir, Reduction reduction, LLVMValueRef *values, int count) {
  for (; count > 1 && reduction.group.spacing < WARP; count /= 2)
    halve_values(ir, &reduction, values, count);
  values[0] = reduce_in_warp(ir, &reduction, reduction.group.parts, values[0]);
  return crosses_warps(reduction.group) ? reduce_over_warps(ir, &reduction, values, count) : values[0];
}

LLVMValueRef finish_reduction(const Worker *w, const Point *point, ThreadGroup group, const Value *value) {
  Reduction reduction = {w->thread, w->mapping->threads, group, combining_op(value), value->node->type};
  return reduce_over_group(w->e->ir, reduction, (LLVMValueRef[]){accumulated(w->e, point, value)}, 1);
}

static bool updates_in_place(const Kernel *kernel, Level level) {
  FOR_EACH (store, kernel->stores)
    FOR_EACH (read, kernel->reads)
      if (store.level == level && read->buffer == store.access->buffer)
        return true;
  return false;
}

void wait_before_update(const Worker *w, ThreadGroup group, Level level) {
  if (group.parts > 1 && updates_in_place(w->e->kernel, level))
    (crosses_warps(group) ? wait_for_block : wait_for_warp)(w->e->ir);
}

void begin_block_totals(const Worker *w) {
  int64_t threads = (int64_t)w->mapping->blocks * w->mapping->threads;
  begin_totals(w->e, 1, threads / w->mapping->group.parts);
}

void finish_block_totals(const Worker *w) {
  Emitter *e = w->e;
  if (!has_store_at(e->kernel, LEVEL_TOTAL))
    return;
  Point point = origin(e);
  ThreadGroup everyone = {w->mapping->threads, 1};
  FOR_EACH (value, e->kernel->values)
    if (is_total(value))
      point.values[value->id] = finish_reduction(w, &point, everyone, value);
  wait_before_update(w, everyone, LEVEL_TOTAL);
  Branch is_first = begin_if(e->ir, index_below(e->ir, w->thread, 1));
  if (w->mapping->blocks == 1)
    finish_level(e, &point, LEVEL_TOTAL);
  FOR_EACH (store, e->kernel->stores)
    if (w->mapping->blocks > 1 && store.level == LEVEL_TOTAL)
      emit_store(e, &point, store.access, w->block, point.values[store.value->id]);
  end_if(e->ir, is_first);
}
