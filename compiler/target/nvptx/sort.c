#include "target/nvptx/sort.h"

#include "codegen/sort.h"
#include "target/nvptx/forms.h"

#include <math.h>

// The records that a thread keeps of its share, at most.
static int64_t run_room(const Kernel *kernel, const Mapping *mapping) {
  return min_of(kept_dim(kernel).size, divide_up(sorted_dim(kernel).size, mapping->group.parts));
}

// Merges go back and forth between two halves of this.
static int64_t group_room(const Kernel *kernel, const Mapping *mapping) {
  return run_room(kernel, mapping) * mapping->group.parts * (mapping->group.parts > 1 ? 2 : 1);
}

Work sort_work(const KernelCounts *counts, const Mapping *mapping) {
  enum { STEP_INSTRUCTIONS = 14 };
  const Kernel *kernel = counts->kernel;
  int parts = mapping->group.parts;
  int64_t share = divide_up(sorted_dim(kernel).size, parts), length = run_room(kernel, mapping);
  double steps = count_sort_steps(share, length);
  Work work = {.stalls = counts->persistent ? SHARED_LATENCY : counts->gpu->global_latency};
  for (int threads = 2; threads <= parts; threads *= 2) {
    length = min_of(2 * length, kept_dim(kernel).size);
    steps += log2((double)length) + (double)divide_up(length, threads);
    work.stalls += BARRIER_CYCLES;
  }
  // Each lane is at a place of its own, which the first-level cache mostly has.
  add_work(&work, (Work){.instructions = STEP_INSTRUCTIONS, .requests = WARP, .stalls = SHARED_LATENCY}, steps);
  return work;
}

void add_sort_runs(Schedule *schedule, Routine *routine, Kernel *kernel) {
  const Mapping *mapping = mapping_of(kernel);
  int64_t groups = min_of(mapping->items.total, (int64_t)mapping->blocks * mapping->threads / mapping->group.parts);
  int64_t bytes = groups * group_room(kernel, mapping) * record_bytes(kernel);
  Shape shape = {1, {fixed_dim(bytes / type_bytes(TYPE_I64))}};
  Access runs = still_access();
  runs.buffer = add_buffer(schedule, SPACE_SCRATCH, TYPE_I64, &shape,
                           arena_format(schedule->arena, "%%%d.runs", kernel->anchor->node->id));
  runs.buffer->reason = "the runs of a sort";
  runs.buffer->strides[0] = 1;
  runs.buffer->bytes = bytes;
  PUSH(schedule->arena, routine->scratch, runs.buffer);
  PUSH(schedule->arena, kernel->writes, arena_copy(schedule->arena, &runs, sizeof(runs)));
}

// Two sorted runs of one length.
typedef struct {
  LLVMValueRef runs[2], length;
} Pair;

static LLVMValueRef difference(Ir *ir, LLVMValueRef a, LLVMValueRef b) { return LLVMBuildSub(ir->builder, a, b, ""); }

static LLVMValueRef pick(Ir *ir, LLVMValueRef condition, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildSelect(ir->builder, condition, a, b, "");
}

// A local that holds how many of the first `count` merged records come from the first run.
static LLVMValueRef search_merge_path(Emitter *e, const Pair *pair, LLVMValueRef count) {
  Ir *ir = e->ir;
  LLVMValueRef low = ir_local(ir, ir->index), high = ir_local(ir, ir->index), most = index_min(ir, count, pair->length);
  LLVMBuildStore(ir->builder, difference(ir, count, most), low);
  LLVMBuildStore(ir->builder, most, high);
  While search = begin_while(ir);
  LLVMValueRef from = ir_read_local(ir, low), to = ir_read_local(ir, high);
  continue_if(ir, search, index_less(ir, from, to));
  LLVMValueRef middle = index_over(ir, index_add(ir, from, to), 2), next = index_plus(ir, middle, 1);
  LLVMValueRef own = load_record(e, pair->runs[0], middle);
  LLVMValueRef is_beyond = index_less(ir, load_record(e, pair->runs[1], difference(ir, count, next)), own);
  LLVMBuildStore(ir->builder, pick(ir, is_beyond, from, next), low);
  LLVMBuildStore(ir->builder, pick(ir, is_beyond, middle, to), high);
  end_while(ir, search);
  return low;
}

static LLVMValueRef head_of_run(Emitter *e, const Pair *pair, int run, LLVMValueRef index) {
  Ir *ir = e->ir;
  LLVMValueRef record = load_record(e, pair->runs[run], index_min(ir, index, index_plus(ir, pair->length, -1)));
  return pick(ir, index_less(ir, index, pair->length), record, last_record(e));
}

static void merge_part(Emitter *e, const Pair *pair, LLVMValueRef merged, LLVMValueRef begin, LLVMValueRef end) {
  Ir *ir = e->ir;
  Branch has_part = begin_if(ir, index_less(ir, begin, end));
  LLVMValueRef taken = search_merge_path(e, pair, begin);
  Loop each = begin_loop(ir, begin, end, 1);
  LLVMValueRef index = ir_read_local(ir, taken), first = head_of_run(e, pair, 0, index);
  LLVMValueRef second = head_of_run(e, pair, 1, difference(ir, each.index, index));
  LLVMValueRef takes_second = index_less(ir, second, first);
  store_record(e, merged, each.index, pick(ir, takes_second, second, first));
  LLVMBuildStore(ir->builder, pick(ir, takes_second, index, index_plus(ir, index, 1)), taken);
  end_loop(ir, &each);
  end_if(ir, has_part);
}

// A run starts where that of its first thread did, in the half that the round's number gives.
static LLVMValueRef run_address(const Worker *w, LLVMValueRef records, LLVMValueRef round, LLVMValueRef thread) {
  Ir *ir = w->e->ir;
  LLVMValueRef run = index_add(ir, index_times(ir, index_modulo(ir, round, 2), w->mapping->group.parts), thread);
  return record_address(w->e, records, index_times(ir, run, run_room(w->e->kernel, w->mapping)));
}

static void merge_runs(const Worker *w, LLVMValueRef records, LLVMValueRef first_length, LLVMValueRef round) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  LLVMValueRef kept = size_now(e, kept_dim(e->kernel)), next = index_plus(ir, round, 1);
  LLVMValueRef apart = LLVMBuildShl(ir->builder, ir_index(ir, 1), round, ""),
               last = index_plus(ir, index_times(ir, apart, 2), -1);
  LLVMValueRef own = LLVMBuildAnd(ir->builder, w->part, last, ""), leader = difference(ir, w->part, own);
  Pair pair = {.length = index_min(ir, LLVMBuildShl(ir->builder, first_length, round, ""), kept)};
  pair.runs[0] = run_address(w, records, round, leader);
  pair.runs[1] = run_address(w, records, round, index_add(ir, leader, apart));
  LLVMValueRef length = index_min(ir, index_times(ir, pair.length, 2), kept);
  LLVMValueRef share = LLVMBuildLShr(ir->builder, index_add(ir, length, last), next, "");
  LLVMValueRef begin = LLVMBuildMul(ir->builder, own, share, ""),
               end = index_min(ir, index_add(ir, begin, share), length);
  merge_part(e, &pair, run_address(w, records, next, leader), begin, end);
}

static void wait_for_group(const Worker *w) {
  if (w->mapping->group.parts > 1)
    (crosses_warps(w->mapping->group) ? wait_for_block : wait_for_warp)(w->e->ir);
}

// Together the runs hold all the results, even where the call has fewer elements.
static LLVMValueRef first_run_length(const Worker *w) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  int parts = w->mapping->group.parts;
  LLVMValueRef kept = size_now(e, kept_dim(e->kernel)), size = size_now(e, sorted_dim(e->kernel));
  LLVMValueRef spread = pick(ir, index_less(ir, size, kept), kept, size);
  return index_min(ir, kept, index_over(ir, index_plus(ir, spread, parts - 1), parts));
}

static LLVMValueRef records_of_group(const Worker *w) {
  Emitter *e = w->e;
  int parts = w->mapping->group.parts;
  LLVMValueRef group = index_times(e->ir, w->block, w->mapping->threads / parts);
  group = ir_resize(e->ir, index_add(e->ir, group, index_over(e->ir, w->thread, parts)), e->ir->i64);
  LLVMValueRef offset = LLVMBuildMul(e->ir->builder, group, ir_i64(e->ir, group_room(e->kernel, w->mapping)), "");
  return record_address(e, *pointer_to(e, e->kernel->writes.items[e->kernel->writes.count - 1]->buffer), offset);
}

static void sort_row(const Worker *w, Point *row, LLVMValueRef is_real) {
  Ir *ir = w->e->ir;
  int parts = w->mapping->group.parts;
  LLVMValueRef zero = ir_index(ir, 0), rounds = ir_index(ir, __builtin_ctz((unsigned)parts));
  LLVMValueRef records = records_of_group(w), length = first_run_length(w);
  Branch real = begin_if(ir, is_real);
  emit_heap_selection(w->e, row, w->part, parts, run_address(w, records, zero, w->part), length);
  end_if(ir, real);
  wait_for_group(w);

  if (parts > 1) {
    Loop round = begin_loop(ir, zero, rounds, 1);
    real = begin_if(ir, is_real);
    merge_runs(w, records, length, round.index);
    end_if(ir, real);
    wait_for_group(w);
    end_loop(ir, &round);
  }

  real = begin_if(ir, is_real);
  store_places(w->e, row, w->part, parts, run_address(w, records, rounds, zero));
  end_if(ir, real);
  wait_for_group(w); // before the next row takes the records' place
}

void emit_gpu_sort(const Worker *w) { for_each_item(w, sort_row); }
