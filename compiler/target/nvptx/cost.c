#include "target/nvptx/cost.h"

#include "schedule/split_k.h"

#include <math.h>

enum {
  WARPS_AT_ONCE = 16, // for which a multiprocessor has registers
  BLOCK_CYCLES = 200, // for which even an idle block keeps one of another kernel waiting
  BANK_BYTES = 4,
  DIGIT_INSTRUCTIONS = 5,    // to take one index from a thread's number
  LOOP_INSTRUCTIONS = 4,     // for each turn
  SHUFFLE_INSTRUCTIONS = 2,  // to swap a value and add it
  SELECT_INSTRUCTIONS = 2,   // to pick the values to keep and to give, in a reduce-scatter
  EXCHANGE_INSTRUCTIONS = 4, // to find a warp's slots in shared memory
};

static const double ACCESS_INSTRUCTIONS = 1.5;  // a load or store, and half of the time its address
static const double NEXT_SECTOR_CYCLES = 0.5;   // for a further sector of the same cache line
static const double POLL_REQUESTS = 2.5;        // for a warp to read an index in each lane, and vote
static const double PIPELINED_CYCLES = 1.5;     // between a lone warp's independent multiply-adds
static const double FINAL_TOTAL_LAUNCHES = 0.5; // the kernel that adds up the blocks' totals often needs its own

// Split-K gains less than it seems to, since the other kernels of the horizontal group would have filled some of the
// idle multiprocessors.
static const double SPLIT_K_MARGIN = 1.3;

KernelCounts count_kernel_work(Arena *arena, const Gpu *gpu, const Kernel *kernel, Placement placement) {
  KernelCounts counts = {.gpu = gpu,
                         .kernel = kernel,
                         .persistent = placement == PERSISTENT_BLOCK,
                         .may_split = placement == MANY_BLOCKS && kernel->axis_count < MAX_LABELS &&
                                      term_axes(kernel) && can_split_sums(kernel),
                         .reductions = kernel->form == FORM_PRODUCT};
  Bits terms = term_axes(kernel);
  FOR_EACH (value, kernel->values) {
    const Value *moving = value->kind == VALUE_REDUCE ? value->operands[0] : value;
    Phase *phase = value_axes(kernel, moving) & terms ? &counts.term : &counts.finish;
    if (value->access && is_product_operand(kernel, value->access))
      continue;
    if (value->access && value->access->buffer->space != SPACE_POSITION)
      PUSH(arena, phase->accesses, value->access);
    else if (!value->access && value->level != LEVEL_TOTAL)
      phase->operations += op_cost(value->node->op);
    counts.reductions += value->kind == VALUE_REDUCE && value->level == LEVEL_ROW;
  }
  FOR_EACH (store, kernel->stores)
    if (store.level != LEVEL_TOTAL)
      PUSH(arena, (access_axes(store.access) & terms ? &counts.term : &counts.finish)->accesses, store.access);
  return counts;
}

// Memory

// Where the threads of the first warp start.
typedef struct {
  const KernelCounts *counts;
  int64_t index[WARP][MAX_AXES];
} Warp;

static void set_digits(int64_t *index, const Numbering *numbering, int64_t number) {
  for (int i = 0; i < numbering->count; i++) {
    Digit digit = numbering->digits[i];
    index[digit.axis] = number % digit.radix * digit.step;
    number /= digit.radix;
  }
}

static void place_warp(Warp *warp, const Mapping *mapping) {
  const Kernel *kernel = warp->counts->kernel;
  ThreadGroup group = mapping->group;
  Strip terms = mapping->strips[STRIP_TERMS];
  for (int lane = 0; lane < WARP; lane++) {
    int64_t *index = warp->index[lane], part = lane / group.spacing % group.parts;
    set_digits(index, &mapping->items, lane % group.spacing + lane / (group.spacing * group.parts) * group.spacing);
    set_digits(index, &mapping->terms, part / mapping->strip_parts);
    if (terms.axis != NONE)
      index[terms.axis] = part % mapping->strip_parts * terms.count;
    for (int i = 0; i < kernel->derived_count; i++) {
      const DerivedAxis *derived = &kernel->derived[i];
      index[derived->axis] = index[derived->kept] * derived->kept_scale + index[derived->summed];
    }
  }
}

// The threads of a group run the epilogue for a row of its tile each.
static void move_to_own_rows(Warp *warp, const Mapping *mapping) {
  Strip rows = mapping->strips[STRIP_ROWS];
  for (int lane = 0; rows.count > 1 && lane < WARP; lane++)
    warp->index[lane][rows.axis] +=
        lane / mapping->group.spacing % count_finishing_threads(mapping) * distance_in(warp->counts->kernel, rows);
}

static bool is_new_piece(const int64_t *addresses, int lane, int64_t piece_bytes) {
  for (int earlier = lane - 1; earlier >= 0; earlier--)
    if (addresses[earlier] / piece_bytes == addresses[lane] / piece_bytes)
      return false;
  return true;
}

// Shared memory serves as many lanes at a time as fill its banks, and takes a turn for each word in the busiest bank.
static double bank_cycles(const int64_t *addresses, int bytes) {
  int piece = (int)max_of(bytes, BANK_BYTES), lanes = LINE_BYTES / piece;
  double cycles = 0;
  for (int first = 0; first < WARP; first += lanes) {
    int64_t turns[WARP] = {0}, most = 0;
    for (int lane = 0; lane < lanes; lane++)
      if (is_new_piece(addresses + first, lane, piece))
        most = max_of(most, ++turns[addresses[first + lane] / piece % lanes]);
    cycles += (double)most;
  }
  return cycles;
}

static double sector_cycles(const int64_t *addresses) {
  double cycles = 0;
  for (int lane = 0; lane < WARP; lane++)
    if (is_new_piece(addresses, lane, SECTOR_BYTES))
      cycles += is_new_piece(addresses, lane, LINE_BYTES) ? 1 : NEXT_SECTOR_CYCLES;
  return cycles;
}

static Work request_work(const Warp *warp, const Access *access, int lanes) {
  int64_t addresses[WARP] = {0};
  int bytes = type_bytes(access->buffer->type);
  for (int lane = 0; lane < WARP; lane++)
    for (int axis = 0; axis < warp->counts->kernel->axis_count; axis++)
      addresses[lane] += warp->index[lane][axis] * access->stride[axis] * bytes;
  return (Work){.instructions = ACCESS_INSTRUCTIONS,
                .requests =
                    warp->counts->persistent ? bank_cycles(addresses, lanes * bytes) : sector_cycles(addresses)};
}

// Items

void add_work(Work *sum, Work part, double times) {
  sum->instructions += part.instructions * times;
  sum->requests += part.requests * times;
  sum->stalls += part.stalls * times;
  sum->pipelined += part.pipelined * times;
}

static int elements_along(const Access *access, Strip strip) {
  return strip.count > 1 && access->stride[strip.axis] ? strip.count : 1;
}

static Work phase_work(const Warp *warp, const Phase *phase, Strip strip) {
  Work work = {.instructions = phase->operations * strip.count};
  FOR_EACH (access, phase->accesses) {
    int lanes = moves_as_vector(warp->counts->kernel, access, strip) ? strip.count : 1;
    add_work(&work, request_work(warp, access, lanes), (double)elements_along(access, strip) / lanes);
  }
  return work;
}

static Work product_step_work(const Warp *warp, const Mapping *mapping) {
  const Kernel *kernel = warp->counts->kernel;
  const Strip *strips = mapping->strips;
  Work work = {.instructions = strips[STRIP_ROWS].count * strips[STRIP_COLUMNS].count * strips[STRIP_TERMS].count};
  for (int side = LEFT; side <= RIGHT; side++) {
    const Access *access = kernel->anchor->operands[side]->access;
    int along = vector_strip(kernel, mapping, access), lanes = along == NONE ? 1 : strips[along].count, elements = 1;
    for (int strip = 0; strip < STRIP_COUNT; strip++)
      elements *= elements_along(access, strips[strip]);
    add_work(&work, request_work(warp, access, lanes), (double)elements / lanes);
  }
  return work;
}

Work reduction_work(ThreadGroup group, int rows, int columns) {
  Work work = {0};
  for (; group.parts > 1 && group.spacing < WARP; group = (ThreadGroup){group.parts / 2, 2 * group.spacing}) {
    double instructions = SHUFFLE_INSTRUCTIONS + (rows > 1 ? SELECT_INSTRUCTIONS : 0);
    rows = (int)divide_up(rows, 2);
    add_work(&work, (Work){.instructions = instructions, .requests = 1}, rows * columns);
    work.stalls += SHUFFLE_LATENCY;
  }
  if (group.parts > 1) {
    Work exchange = {.instructions = EXCHANGE_INSTRUCTIONS + rows + group.parts * (1.0 + columns),
                     .requests = (double)(rows + group.parts) * columns,
                     .stalls = 2 * BARRIER_CYCLES + SHARED_LATENCY};
    add_work(&work, exchange, (double)divide_up(rows, group.parts));
  }
  return work;
}

Work item_work(const KernelCounts *counts, const Mapping *mapping) {
  const Kernel *kernel = counts->kernel;
  Warp warp = {.counts = counts};
  place_warp(&warp, mapping);
  Strip terms = mapping->strips[STRIP_TERMS], columns = mapping->strips[STRIP_COLUMNS];
  int rows = mapping->strips[STRIP_ROWS].count, parts = mapping->group.parts;
  double latency = counts->persistent ? SHARED_LATENCY : counts->gpu->global_latency;
  Work work = {.instructions = DIGIT_INSTRUCTIONS * (mapping->items.count + 1), .stalls = latency};

  if (term_axes(kernel)) {
    double sweeps = (double)divide_up(mapping->terms.total, count_parts(mapping) / mapping->strip_parts);
    double steps = sweeps * (double)divide_up(axis_size(kernel, terms.axis) / terms.count, mapping->strip_parts);
    Work step = kernel->form == FORM_PRODUCT ? product_step_work(&warp, mapping)
                                             : phase_work(&warp, &counts->term, is_vector(terms) ? terms : columns);
    steps += divides_axis(kernel, terms.axis, terms.count) ? 0 : sweeps;
    add_work(&work, step, steps);
    add_work(&work, (Work){.instructions = LOOP_INSTRUCTIONS, .stalls = latency},
             fmax(steps / mapping->unroll, sweeps));
    work.instructions += sweeps * DIGIT_INSTRUCTIONS * (mapping->terms.count + 2 * kernel->derived_count);
    add_work(&work, reduction_work(mapping->group, rows, columns.count), counts->reductions);
  }
  move_to_own_rows(&warp, mapping);
  add_work(&work, phase_work(&warp, &counts->finish, columns), (double)divide_up(rows, parts));
  return work;
}

// The indices are taken to be spread evenly among the owners.
Work warp_scatter_work(const KernelCounts *counts, const Mapping *mapping) {
  double latency = counts->persistent ? SHARED_LATENCY : counts->gpu->global_latency,
         terms = (double)mapping->terms.total;
  double placing = DIGIT_INSTRUCTIONS * (mapping->terms.count + 2);
  Work work = {.instructions = DIGIT_INSTRUCTIONS * (mapping->items.count + 1)};
  add_work(&work, (Work){.instructions = placing, .requests = POLL_REQUESTS, .stalls = latency}, ceil(terms / WARP));
  Warp warp = {.counts = counts};
  int axis = mapping->strips[STRIP_COLUMNS].axis;
  for (int lane = 0; lane < min_of(WARP, axis_size(counts->kernel, axis)) && axis != NONE; lane++)
    warp.index[lane][axis] = lane;
  Work adding = phase_work(&warp, &counts->term, (Strip){NONE, 1, false});
  add_work(&adding, (Work){.instructions = placing, .stalls = latency}, 1);
  add_work(&work, adding, terms / (double)mapping->items.digits[mapping->items.count - 1].radix);
  return work;
}

double count_cycles(const KernelCounts *counts, const Mapping *mapping, Work work) {
  int64_t warps =
      divide_up(mapping->blocks, counts->persistent ? 1 : counts->gpu->multiprocessors) * (mapping->threads / WARP);
  double alone = LONE_WARP_CYCLES * work.instructions + PIPELINED_CYCLES * work.pipelined + work.requests + work.stalls;
  double crowded = (double)warps * fmax((work.instructions + work.pipelined) / SCHEDULERS, work.requests);
  double cycles = hypot(alone * (double)divide_up(warps, WARPS_AT_ONCE), crowded); // they overlap, though never wholly
  return cycles + (double)mapping->blocks * BLOCK_CYCLES / counts->gpu->multiprocessors;
}

// Split-K's partial sums go to memory and back, in one more launch.
static double with_final_reduction(const KernelCounts *counts, const Mapping *mapping, double cycles) {
  const Kernel *kernel = counts->kernel;
  double bytes = (double)sizeof(float) * (double)count_points(kernel, outer_axes(kernel)) * mapping->splits;
  return SPLIT_K_MARGIN *
         (cycles + counts->gpu->launch_cycles + 2 * bytes / (CACHE_SPEEDUP * counts->gpu->memory_rate));
}

static Traits traits_of(const Mapping *mapping) {
  const Strip *strips = mapping->strips;
  int64_t results = mapping->depth ? mapping->panels[PANEL_ROWS].count * mapping->panels[PANEL_COLUMNS].count
                                   : strips[STRIP_ROWS].count * strips[STRIP_COLUMNS].count;
  int family = mapping->has_tensor_cores ? FAMILY_TENSOR_CORES : mapping->depth ? FAMILY_TILED : FAMILY_DIRECT;
  return (Traits){{[GPU_KNOB_FAMILY] = (int8_t)family,
                   [GPU_KNOB_SPLITS] = size_trait(mapping->splits),
                   [GPU_KNOB_BLOCKS] = size_trait(mapping->blocks),
                   [GPU_KNOB_TILE] = size_trait(results),
                   [GPU_KNOB_DEPTH] = size_trait(mapping->depth ? mapping->depth : mapping->group.parts)}};
}

void add_candidate(Candidates *candidates, const KernelCounts *counts, const Mapping *mapping, double cycles) {
  if (mapping->blocks > 1 && has_store_at(counts->kernel, LEVEL_TOTAL))
    cycles += FINAL_TOTAL_LAUNCHES * counts->gpu->launch_cycles;
  if (mapping->splits > 1)
    cycles = with_final_reduction(counts, mapping, cycles);
  int number = candidates->costs.count;
  if (candidates->wanted == NONE ? cycles < candidates->mapping.cycles : number == candidates->wanted) {
    candidates->kept = number;
    candidates->mapping = *mapping;
    candidates->mapping.cycles = cycles;
  }
  PUSH(candidates->arena, candidates->costs, cycles);
  PUSH(candidates->arena, candidates->traits, traits_of(mapping));
}
