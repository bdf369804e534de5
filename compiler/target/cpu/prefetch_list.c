#include "target/cpu/prefetch_list.h"

#include "codegen/arithmetic.h"
#include "target/cpu/loops.h"
#include "target/cpu/prefetch.h"

enum {
  ENTRY_LINES = 4,             // an entry is the address of so many cache lines
  MULTIPLY_ADDS_PER_LINE = 64, // about the pace at which memory serves one core
};

// A longer list, as a fraction of L2, would evict what it fetched first.
static const double MAX_LISTED_FRACTION = 0.5;

static int64_t entry_span(const Processor *processor) { return (int64_t)ENTRY_LINES * core_of(processor)->line_bytes; }

static int64_t most_entries(const Processor *processor) {
  return (int64_t)(MAX_LISTED_FRACTION * core_of(processor)->l2_bytes) / entry_span(processor);
}

// A full list writes to one spare entry.
int64_t prefetch_list_bytes(const Processor *processor) {
  return core_of(processor)->prefetches_in_flight
             ? round_up((most_entries(processor) + 1) * (int64_t)sizeof(int64_t), BUFFER_ALIGNMENT)
             : 0;
}

static LLVMValueRef entry_at(Emitter *e, LLVMValueRef index) {
  return LLVMBuildGEP2(e->ir->builder, e->ir->pointer, thread_of(e)->workspace, &index, 1, "");
}

PrefetchList begin_prefetch_list(Emitter *e) {
  bool has_use = false;
  FOR_EACH (access, e->kernel->reads)
    has_use |= is_likely_uncached(e, access);
  FOR_EACH (access, e->kernel->writes)
    has_use |= is_likely_uncached(e, access);
  return (PrefetchList){has_use ? ir_zeroed_local(e->ir, e->ir->index) : NULL};
}

void clear_prefetch_list(Emitter *e, PrefetchList list) {
  if (list.count)
    LLVMBuildStore(e->ir->builder, ir_index(e->ir, 0), list.count);
}

bool is_listable(const Emitter *e, const Access *access, int axis) {
  return access->stride[axis] == 1 && is_likely_uncached(e, access);
}

void list_run(Emitter *e, PrefetchList list, const Access *access, const Point *point, int axis) {
  Ir *ir = e->ir;
  Range range = range_of(e, axis);
  Loop loop = begin_loop(ir, range.begin, range.end, entry_span(e->processor) / type_bytes(access->buffer->type));
  Point start = moved(e, point, NONE, 0);
  start.index[axis] = loop.index;
  LLVMValueRef count = ir_read_local(ir, list.count);
  LLVMBuildStore(ir->builder, address_of(e, &start, access), entry_at(e, count));
  LLVMBuildStore(ir->builder, index_min(ir, index_plus(ir, count, 1), ir_index(ir, most_entries(e->processor))),
                 list.count);
  end_loop(ir, &loop);
}

void prefetch_listed(Emitter *e, PrefetchList list, LLVMValueRef multiply_adds) {
  if (!list.count)
    return;
  Ir *ir = e->ir;
  const Microarchitecture *core = core_of(e->processor);
  int64_t per_entry = (int64_t)ENTRY_LINES * MULTIPLY_ADDS_PER_LINE;
  LLVMValueRef portion = index_min(ir, index_over(ir, index_plus(ir, multiply_adds, per_entry - 1), per_entry),
                                   ir_index(ir, core->prefetches_in_flight / ENTRY_LINES));
  LLVMValueRef count = ir_read_local(ir, list.count), left = subtract(ir, count, index_min(ir, portion, count));
  LLVMBuildStore(ir->builder, left, list.count);
  Loop entries = begin_loop(ir, left, count, 1);
  LLVMValueRef address = LLVMBuildLoad2(ir->builder, ir->pointer, entry_at(e, entries.index), "");
  for (int64_t line = 0; line < ENTRY_LINES; line++)
    prefetch(ir, address, line * core->line_bytes, INTO_L2);
  end_loop(ir, &entries);
}
