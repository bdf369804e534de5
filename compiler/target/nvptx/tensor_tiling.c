// The tilings of a product on tensor cores, and their costs. A warp's tile is from 16 x 16 to 64 x 64, and a block's up
// to 256 x 128. Larger tiles move fewer bytes for each multiply-add, but leave room for only one block.
#include "codegen/emitter.h"
#include "target/nvptx/tensor_cores.h"
#include "target/nvptx/tiling.h"

#include <math.h>

enum {
  MAX_STAGES = 4,
  MAX_MMAS = 64,               // in a round, which is unrolled
  MAX_RESULTS_AT_ONCE = 4,     // vectors whose loads the epilogue issues together
  MAX_RESULT_OPERATIONS = 256, // for all of those, which are unrolled
  MAX_REGISTERS = 255,         // of a thread
  MAX_REGISTERS_IN_TWO = 128,  // if two blocks share a multiprocessor
  OTHER_REGISTERS = 24,        // for counters and shared addresses
  CHECKED_COPY_REGISTERS = 3,  // for an address and a size
  BLOCK_RESERVED_BYTES = 1024, // of shared memory, which the driver takes
};

// The epilogue

static bool stores_vectors(const Kernel *kernel, int axis, int lanes) {
  FOR_EACH (store, kernel->stores)
    if (store.level == LEVEL_ELEMENT && !is_aligned_along(kernel, store.access, axis, lanes))
      return false;
  return true;
}

// As many lanes as make the widest store 16 bytes. A remainder is finished in scalars, which a total cannot gather.
static Strip choose_result_strip(const Kernel *kernel, const Numbering *columns) {
  int axis = first_axis(columns), lanes = 2 * VECTOR_LANES;
  FOR_EACH (store, kernel->stores)
    if (store.level == LEVEL_ELEMENT && type_bytes(store.access->buffer->type) >= (int)sizeof(float))
      lanes = VECTOR_LANES;
  bool may_leave_remainder = columns->count == 1 && !has_total(kernel);
  while (lanes > 1 &&
         !((divides_axis(kernel, axis, lanes) || may_leave_remainder) && stores_vectors(kernel, axis, lanes)))
    lanes /= 2;
  return (Strip){axis, lanes, false};
}

// What changes only along the columns, such as a bias, stays in the L1 cache.
static int count_result_loads(const Kernel *kernel, const Mapping *mapping) {
  int loads = 0, axis = first_axis(&mapping->panels[PANEL_ROWS].span);
  FOR_EACH (access, kernel->reads)
    loads += axis != NONE && access->stride[axis] && !is_product_operand(kernel, access);
  return loads;
}

static int choose_results_at_once(const KernelCounts *counts, const Mapping *mapping) {
  int copies = count_result_loads(counts->kernel, mapping) ? MAX_RESULTS_AT_ONCE : 1;
  while (copies > 1 &&
         copies * mapping->strips[STRIP_COLUMNS].count * counts->finish.operations > MAX_RESULT_OPERATIONS)
    copies /= 2;
  return copies;
}

// Registers

static int count_sums(const Mapping *mapping) {
  return mapping->panels[PANEL_ROWS].count * mapping->panels[PANEL_COLUMNS].count;
}

static int fragment_registers(const Panel *panel) { return panel->count * panel->interleave / (2 * SIDE) * MATRICES; }

static bool has_checks(const Kernel *kernel, const Mapping *mapping, const Panel *panel) {
  return panel->windows || !has_whole_tiles(kernel, panel) || !has_whole_rounds(kernel, mapping);
}

static int copy_registers(const KernelCounts *counts, const Mapping *mapping, const Panel *panel) {
  int each =
      has_checks(counts->kernel, mapping, panel) ? CHECKED_COPY_REGISTERS + __builtin_popcount(panel->windows) : 0;
  if (!copies_async(counts->gpu, mapping, panel))
    each += (int)divide_up((int64_t)panel->lanes * element_bytes(mapping), sizeof(float));
  return each * count_fetches(mapping, panel);
}

// A block that is alone on its multiprocessor keeps two steps' fragments.
static int count_registers(const KernelCounts *counts, const Mapping *mapping) {
  int registers = OTHER_REGISTERS + count_sums(mapping);
  for (const Panel *panel = mapping->panels; panel <= mapping->panels + PANEL_COLUMNS; panel++)
    registers +=
        fragment_registers(panel) * (mapping->needs_all_registers ? 2 : 1) + copy_registers(counts, mapping, panel);
  return registers;
}

// Costs

enum {
  WARPS = BLOCK_THREADS / WARP,
  COPY_INSTRUCTIONS = 3,
  CHECK_INSTRUCTIONS = 4, // for a copy's bounds, and again for each index that it works out in every round
  ROUND_INSTRUCTIONS = 12,
  TF32_INSTRUCTIONS = 3,     // to round a register
  RESULT_INSTRUCTIONS = 16,  // to locate a vector of results
  SETUP_INSTRUCTIONS = 100,  // before the first copy
  CACHE_PORT_BYTES = 64,     // that a multiprocessor can take from the L2 cache in a cycle
  LOADED_LATENCY_FACTOR = 2, // a copy takes so much longer while all multiprocessors are copying
};

static const double UNOVERLAPPED = 0.2; // of the time of the units that are not the busiest

// The cycles for which one block keeps each unit busy.
typedef struct {
  double tensor_cores, issue, shared_memory, cache;
} Busy;

static double overlapped(Busy busy) {
  double most = fmax(fmax(busy.tensor_cores, busy.issue), fmax(busy.shared_memory, busy.cache));
  return most + UNOVERLAPPED * (busy.tensor_cores + busy.issue + busy.shared_memory + busy.cache - most);
}

static double cache_rate(const Gpu *gpu, const Mapping *mapping) {
  return fmin(CACHE_PORT_BYTES,
              CACHE_SPEEDUP * gpu->memory_rate / (double)min_of(mapping->blocks, gpu->multiprocessors));
}

static Busy round_work(const KernelCounts *counts, const Mapping *mapping) {
  const Kernel *kernel = counts->kernel;
  bool is_tf32 = mapping->panel_type == TYPE_F32;
  double steps = count_steps_in_round(mapping), mmas = steps * count_sums(mapping) / FRAGMENT_SUMS;
  double instructions = ROUND_INSTRUCTIONS + mmas;
  Busy busy = {.tensor_cores = BLOCK_THREADS * steps * count_sums(mapping) * FRAGMENT_TERMS / counts->gpu->tensor_rate};
  for (const Panel *panel = mapping->panels; panel <= mapping->panels + PANEL_COLUMNS; panel++) {
    double registers = steps * fragment_registers(panel), copies = count_fetches(mapping, panel);
    double bytes = (double)panel_bytes(mapping, panel), line = panel_pitch(mapping, panel) * element_bytes(mapping);
    double lines = bytes / (is_dense(kernel, mapping, panel) ? fmin(line, LINE_BYTES) : element_bytes(mapping));
    int checks = has_checks(kernel, mapping, panel) + 2 * __builtin_popcount(panel->windows) + mapping->terms.count - 1;
    instructions += registers / (suits_ldmatrix(mapping, panel) ? MATRICES : 1) +
                    is_tf32 * TF32_INSTRUCTIONS * registers +
                    copies * (COPY_INSTRUCTIONS + CHECK_INSTRUCTIONS * checks);
    busy.shared_memory += WARPS * registers + fmax(lines, WARPS * copies);
    busy.cache += fmax(bytes, lines * SECTOR_BYTES) / cache_rate(counts->gpu, mapping);
  }
  busy.issue = instructions * WARPS / SCHEDULERS;
  return busy;
}

static Busy epilogue_work(const KernelCounts *counts, const Mapping *mapping) {
  double sums = count_sums(mapping), results = sums / mapping->group.parts, bytes = sizeof(float);
  double vectors = fmax(results / mapping->strips[STRIP_COLUMNS].count, 1), operations = 0;
  if (mapping->splits == 1) {
    operations = counts->finish.operations;
    bytes *= count_result_loads(counts->kernel, mapping);
    FOR_EACH (access, counts->kernel->writes)
      bytes += type_bytes(access->buffer->type);
  }
  double instructions = SETUP_INSTRUCTIONS + sums + results * operations +
                        vectors * (RESULT_INSTRUCTIONS + counts->finish.accesses.count);
  return (Busy){.issue = instructions * WARPS / SCHEDULERS,
                .shared_memory = 2 * WARPS * sums,
                .cache = BLOCK_THREADS * results * bytes / cache_rate(counts->gpu, mapping)};
}

static double tiling_cycles(const KernelCounts *counts, const Mapping *mapping) {
  const Gpu *gpu = counts->gpu;
  int64_t rounds = count_block_terms(mapping) / mapping->depth,
          turns = divide_up(mapping->blocks, gpu->multiprocessors);
  double round = overlapped(round_work(counts, mapping)), latency = LOADED_LATENCY_FACTOR * gpu->global_latency;
  double busy = (double)rounds * round + overlapped(epilogue_work(counts, mapping));
  double waiting = 2 * latency + 2.0 * BARRIER_CYCLES * count_exchange_passes(mapping) +
                   (double)rounds * (BARRIER_CYCLES + UNOVERLAPPED * latency / (mapping->stages - 1)) +
                   (double)(rounds - 1) * fmax(latency / (mapping->stages - 1) - round, 0);
  bool shares =
      !mapping->needs_all_registers &&
      2 * (workspace_bytes(counts->kernel, mapping) + BLOCK_RESERVED_BYTES) <= gpu->multiprocessor_shared_bytes;
  return (double)turns * busy + (double)divide_up(turns, shares ? 2 : 1) * waiting;
}

// The search

// Without cp.async, a round's copies must end in that round, so a third stage would gain nothing.
static void try_pipelines(Candidates *candidates, const KernelCounts *counts, Mapping mapping) {
  bool is_ampere = counts->gpu->capability >= AMPERE;
  for (mapping.depth = step_terms(&mapping) * mapping.group.parts;
       mapping.depth * element_bytes(&mapping) <= MAX_DEPTH_BYTES &&
       count_steps_in_round(&mapping) * count_sums(&mapping) <= MAX_MMAS * FRAGMENT_SUMS;
       mapping.depth *= 2) {
    mapping.needs_all_registers = false;
    mapping.needs_all_registers = count_registers(counts, &mapping) > MAX_REGISTERS_IN_TWO;
    if (count_registers(counts, &mapping) > MAX_REGISTERS ||
        count_fetches(&mapping, &mapping.panels[PANEL_ROWS]) + count_fetches(&mapping, &mapping.panels[PANEL_COLUMNS]) >
            MAX_FETCHED)
      return;
    for (mapping.stages = is_ampere ? 3 : 2; mapping.stages <= (is_ampere ? MAX_STAGES : 2); mapping.stages++)
      if (workspace_bytes(counts->kernel, &mapping) <= counts->gpu->shared_bytes)
        try_splits(candidates, counts, &mapping, tiling_cycles);
  }
}

// Of a block's tile: so many warps, each with so many rows or columns.
typedef struct {
  int warps, extent;
} Side;

// mma gives each thread single rows, with 8 threads interleaved, and pairs of columns, with 4.
static void set_side(Panel *panel, int run, Side side) {
  panel->run = run;
  panel->interleave = SIDE / run;
  panel->threads = side.warps * panel->interleave;
  panel->count = side.extent / panel->interleave;
}

void add_tensor_tilings(Candidates *candidates, const KernelCounts *counts, Mapping mapping) {
  static const Side sides[] = {{1, 16}, {2, 16}, {4, 16}, {1, 32}, {2, 32}, {4, 32}, {2, 64}, {4, 64}};
  mapping.strips[STRIP_COLUMNS] = choose_result_strip(counts->kernel, &mapping.panels[PANEL_COLUMNS].span);
  mapping.unroll = choose_results_at_once(counts, &mapping);
  for (int rows = 0; rows < COUNT_OF(sides); rows++)
    for (int columns = 0; columns < COUNT_OF(sides); columns++) {
      set_side(&mapping.panels[PANEL_ROWS], 1, sides[rows]);
      set_side(&mapping.panels[PANEL_COLUMNS], 2, sides[columns]);
      if (divide_block(&mapping))
        try_pipelines(candidates, counts, mapping);
    }
}
