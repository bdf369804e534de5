// The tilings of a product by f32 multiply-adds, and their costs. A thread's tile is up to 8 x 8, and a block's up to
// 128 x 128.
#include "target/nvptx/tiling.h"

#include <math.h>

enum {
  MIN_DEPTH = 8,                   // a sector
  MAX_WORKSPACE_BYTES = 48 * 1024, // so that two blocks fit
  MAX_FINISH_OPERATIONS = 2000,    // for all of a thread's elements, which are unrolled
};

// Costs

enum {
  FETCH_INSTRUCTIONS = 4,       // for a fetch's address and bounds check
  FETCH_DIGIT_INSTRUCTIONS = 4, // for each index that changes from round to round
  VECTOR_READ_REQUESTS = 2,     // for a warp's 16-byte reads of shared memory, which its threads partly share
  RESULT_INSTRUCTIONS = 2,      // to locate an element for the epilogue
  RESULT_REQUESTS = 3,          // for each access of the epilogue
};

static const double COALESCED_SECTOR_CYCLES = 0.6;
static const double EXPOSED_LATENCY = 1 / 3.0; // of a round's loads: double buffering hides the rest

static Work fetch_work(const Kernel *kernel, const Mapping *mapping, const Panel *panel) {
  double words = (double)panel->lanes * type_bytes(panel->access->buffer->type) / sizeof(float);
  double sectors = is_dense(kernel, mapping, panel) ? words * WARP * sizeof(float) / SECTOR_BYTES : WARP;
  double digits = mapping->terms.count + 2 * __builtin_popcount(panel->windows);
  Work load = {.instructions =
                   FETCH_INSTRUCTIONS + FETCH_DIGIT_INSTRUCTIONS * digits + (panel->along_terms ? panel->lanes : 1),
               .requests = (panel->along_terms ? sectors : COALESCED_SECTOR_CYCLES * sectors) + ceil(words)};
  Work work = {0};
  add_work(&work, load, (double)count_fetches(mapping, panel));
  return work;
}

// For one term.
static Work term_work(const Mapping *mapping) {
  double rows = mapping->panels[PANEL_ROWS].count, columns = mapping->panels[PANEL_COLUMNS].count;
  return (Work){.instructions = (rows + columns) / VECTOR_LANES,
                .requests = VECTOR_READ_REQUESTS * (rows + columns) / VECTOR_LANES,
                .pipelined = rows * columns};
}

static double tiling_cycles(const KernelCounts *counts, const Mapping *mapping) {
  const Panel *rows = &mapping->panels[PANEL_ROWS], *columns = &mapping->panels[PANEL_COLUMNS];
  Work round = {.stalls = 2 * BARRIER_CYCLES + EXPOSED_LATENCY * counts->gpu->global_latency},
       work = {.stalls = 2 * counts->gpu->global_latency};
  add_work(&round, term_work(mapping), (double)mapping->depth / mapping->group.parts);
  add_work(&round, fetch_work(counts->kernel, mapping, rows), 1);
  add_work(&round, fetch_work(counts->kernel, mapping, columns), 1);
  add_work(&work, round, (double)count_block_terms(mapping) / mapping->depth);
  add_work(&work, reduction_work(mapping->group, rows->count, columns->count), 1);
  double accesses = counts->finish.accesses.count;
  add_work(&work,
           (Work){.instructions = counts->finish.operations + accesses + RESULT_INSTRUCTIONS,
                  .requests = RESULT_REQUESTS * accesses},
           (double)divide_up(rows->count, mapping->group.parts) * columns->count);
  return count_cycles(counts, mapping, work);
}

// The search

static bool fits(const Kernel *kernel, const Mapping *mapping) {
  int registers = 0;
  for (const Panel *panel = mapping->panels; panel <= mapping->panels + PANEL_COLUMNS; panel++)
    registers += count_fetches(mapping, panel) * panel->lanes;
  return registers <= MAX_FETCHED && workspace_bytes(kernel, mapping) <= MAX_WORKSPACE_BYTES;
}

static void try_depths(Candidates *candidates, const KernelCounts *counts, Mapping *mapping) {
  int elements = mapping->panels[PANEL_ROWS].count * mapping->panels[PANEL_COLUMNS].count;
  if (!divide_block(mapping) || elements * counts->finish.operations > MAX_FINISH_OPERATIONS)
    return;
  mapping->needs_all_registers = elements == MAX_STRIP * MAX_STRIP;
  for (mapping->depth = MIN_DEPTH;
       mapping->depth <= MAX_DEPTH_BYTES / element_bytes(mapping) && fits(counts->kernel, mapping); mapping->depth *= 2)
    try_splits(candidates, counts, mapping, tiling_cycles);
}

typedef struct {
  int threads, count;
} Side;

static void set_side(Panel *panel, Side side) {
  panel->threads = panel->interleave = side.threads;
  panel->count = side.count;
  panel->run = VECTOR_LANES;
}

void add_fma_tilings(Candidates *candidates, const KernelCounts *counts, Mapping mapping) {
  static const Side sides[] = {{4, 4}, {8, 4}, {16, 4}, {32, 4}, {16, MAX_STRIP}, {32, MAX_STRIP}};
  int axis = first_axis(&mapping.panels[PANEL_COLUMNS].span);
  mapping.strips[STRIP_COLUMNS] =
      (Strip){axis, divides_axis(counts->kernel, axis, VECTOR_LANES) ? VECTOR_LANES : 1, false};
  for (int rows = 0; rows < COUNT_OF(sides); rows++)
    for (int columns = 0; columns < COUNT_OF(sides); columns++) {
      set_side(&mapping.panels[PANEL_ROWS], sides[rows]);
      set_side(&mapping.panels[PANEL_COLUMNS], sides[columns]);
      try_depths(candidates, counts, &mapping);
    }
}
