// Block tiling: sees a product or a convolution as one matrix product (implicit GEMM), and lists the tilings of it.
//
//   before:  c[m, n] = sum over k of a[m, k] * b[k, n]
//   after:   each block makes 64 x 64 of c. In each round it copies a panel of a (64 x 16) and one of b (16 x 64) to
//            shared memory, and each thread adds their product to its own 4 x 4 of c, in registers.
#include "codegen/emitter.h"
#include "target/nvptx/cost.h"

#include <math.h>

enum {
  MIN_DEPTH = 8, // a sector
  MAX_DEPTH_BYTES = 256,
  MAX_WORKSPACE_BYTES = 48 * 1024, // so that two blocks fit
  MAX_FETCHED = 16,                // registers that hold the next terms while a thread multiplies these
  MAX_FINISH_OPERATIONS = 2000,    // for all of a thread's elements, which are unrolled
};

// The matrices

// The windows that an operand must check, and the axes that it changes along, through them too.
static Bits describe_operand(const Kernel *kernel, int side, Panel *panel) {
  panel->access = kernel->anchor->operands[side]->access;
  Bits axes = access_axes(panel->access), right = access_axes(kernel->anchor->operands[RIGHT]->access);
  for (int i = 0; i < kernel->derived_count; i++)
    if (has_bit(right, kernel->derived[i].axis) == (side == RIGHT)) {
      panel->windows |= bit(i);
      axes |= bit(kernel->derived[i].kept);
    }
  return axes & outer_axes(kernel);
}

// How far an operand moves from one number to the next.
static int64_t first_stride(const Kernel *kernel, const Panel *panel, const Numbering *numbering) {
  return numbering->count ? stride_along(kernel, panel->access, numbering->digits[0].axis) : INT64_MAX;
}

static void choose_loads(const Kernel *kernel, const Mapping *mapping, Panel *panel) {
  panel->along_terms = first_stride(kernel, panel, &mapping->terms) < first_stride(kernel, panel, &panel->span);
  const Numbering *along = panel->along_terms ? &mapping->terms : &panel->span;
  int axis = along->count ? along->digits[0].axis : NONE;
  panel->lanes = has_bit(window_axes(kernel), axis) ? 1 : PIECE_BYTES / element_bytes(mapping);
  while (panel->lanes > 1 &&
         !(divides_axis(kernel, axis, panel->lanes) && is_aligned_along(kernel, panel->access, axis, panel->lanes)))
    panel->lanes /= 2;
}

// The columns are those of the operand that changes along the axis in which the results lie closest.
static Mapping describe_matrices(const Kernel *kernel, bool has_tensor_cores) {
  Panel sides[2] = {0};
  Bits axes[2] = {describe_operand(kernel, LEFT, &sides[LEFT]), describe_operand(kernel, RIGHT, &sides[RIGHT])};
  Bits apart = axes[LEFT] ^ axes[RIGHT];
  Numbering results = number_axes(kernel, apart);
  int columns = results.count && has_bit(axes[LEFT], results.digits[0].axis) ? LEFT : RIGHT;
  Mapping mapping = {.threads = BLOCK_THREADS,
                     .splits = 1,
                     .has_tensor_cores = has_tensor_cores,
                     .items = number_axes(kernel, outer_axes(kernel) & ~apart),
                     .terms = number_axes(kernel, inner_axes(kernel))};
  for (int which = PANEL_ROWS; which <= PANEL_COLUMNS; which++) {
    int side = which == PANEL_COLUMNS ? columns : !columns;
    mapping.panels[which] = sides[side];
    mapping.panels[which].span = number_axes(kernel, axes[side] & apart);
    choose_loads(kernel, &mapping, &mapping.panels[which]);
  }
  const Numbering *span = &mapping.panels[PANEL_COLUMNS].span;
  int axis = span->count ? span->digits[0].axis : NONE;
  int run = has_tensor_cores ? 2 : VECTOR_LANES;
  mapping.strips[STRIP_COLUMNS] = (Strip){axis, divides_axis(kernel, axis, run) ? run : 1, false};
  return mapping;
}

// Costs

enum {
  FETCH_INSTRUCTIONS = 4,       // for a fetch's address and bounds check
  FETCH_DIGIT_INSTRUCTIONS = 4, // for each index that changes from round to round
  VECTOR_READ_REQUESTS = 2,     // for a warp's 16-byte reads of shared memory, which its threads partly share
  LDMATRIX_REQUESTS = 4,
  RESULT_INSTRUCTIONS = 2, // to locate an element for the epilogue
  RESULT_REQUESTS = 3,     // for each access of the epilogue
};

static const double COALESCED_SECTOR_CYCLES = 0.6;
static const double EXPOSED_LATENCY = 1 / 3.0; // of a round's loads: double buffering hides the rest

static int64_t count_fetches(const Mapping *mapping, const Panel *panel) {
  return divide_up((int64_t)panel_extent(panel) * mapping->depth / panel->lanes, BLOCK_THREADS);
}

static Work fetch_work(const Kernel *kernel, const Mapping *mapping, const Panel *panel) {
  bool is_dense = first_stride(kernel, panel, panel->along_terms ? &mapping->terms : &panel->span) == 1;
  bool is_transposed = panel->along_terms && !mapping->has_tensor_cores;
  double words = (double)panel->lanes * type_bytes(panel->access->buffer->type) / sizeof(float);
  double sectors = is_dense ? words * WARP * sizeof(float) / SECTOR_BYTES : WARP;
  double digits = mapping->terms.count + 2 * __builtin_popcount(panel->windows);
  Work load = {.instructions =
                   FETCH_INSTRUCTIONS + FETCH_DIGIT_INSTRUCTIONS * digits + (is_transposed ? panel->lanes : 1),
               .requests = (is_transposed ? sectors : COALESCED_SECTOR_CYCLES * sectors) + ceil(words)};
  Work work = {0};
  add_work(&work, load, (double)count_fetches(mapping, panel));
  return work;
}

// For one term.
static Work term_work(const Gpu *gpu, const Mapping *mapping) {
  double rows = mapping->panels[PANEL_ROWS].count, columns = mapping->panels[PANEL_COLUMNS].count;
  if (!mapping->has_tensor_cores)
    return (Work){.instructions = (rows + columns) / VECTOR_LANES,
                  .requests = VECTOR_READ_REQUESTS * (rows + columns) / VECTOR_LANES,
                  .pipelined = rows * columns};
  double loads = (rows / 2 + columns / 4) / FRAGMENT_TERMS;
  return (Work){.instructions = loads,
                .requests = LDMATRIX_REQUESTS * loads,
                .pipelined = rows * columns / tensor_core_speedup(gpu)};
}

static Work block_work(const KernelCounts *counts, const Mapping *mapping) {
  const Panel *rows = &mapping->panels[PANEL_ROWS], *columns = &mapping->panels[PANEL_COLUMNS];
  Work round = {.stalls = 2 * BARRIER_CYCLES + EXPOSED_LATENCY * counts->gpu->global_latency},
       work = {.stalls = 2 * counts->gpu->global_latency};
  add_work(&round, term_work(counts->gpu, mapping), (double)mapping->depth / mapping->group.parts);
  add_work(&round, fetch_work(counts->kernel, mapping, rows), 1);
  add_work(&round, fetch_work(counts->kernel, mapping, columns), 1);
  add_work(&work, round, (double)count_block_terms(mapping) / mapping->depth);
  add_work(&work, reduction_work(mapping->group, rows->count, columns->count), 1);
  double accesses = counts->finish.accesses.count;
  add_work(&work,
           (Work){.instructions = counts->finish.operations + accesses + RESULT_INSTRUCTIONS,
                  .requests = RESULT_REQUESTS * accesses},
           (double)divide_up(rows->count, mapping->group.parts) * columns->count);
  return work;
}

// The search

static bool fits(const Kernel *kernel, const Mapping *mapping) {
  int64_t registers = 0;
  for (const Panel *panel = mapping->panels; panel <= mapping->panels + PANEL_COLUMNS; panel++)
    registers +=
        count_fetches(mapping, panel) * divide_up((int64_t)panel->lanes * element_bytes(mapping), sizeof(float));
  return registers <= MAX_FETCHED && workspace_bytes(kernel, mapping) <= MAX_WORKSPACE_BYTES;
}

static void try_splits(Candidates *candidates, const KernelCounts *counts, const Mapping *whole) {
  int64_t rounds = divide_up(whole->terms.total, whole->depth), tiles = whole->blocks;
  int64_t most = counts->may_split ? rounds : 1;
  add_candidate(candidates, counts, whole, block_work(counts, whole));
  for (int64_t blocks = MAX_SPLIT_BLOCKS, tried = 0; blocks >= 2 * tiles; blocks /= 2) {
    int64_t splits = divide_up(rounds, divide_up(rounds, min_of(blocks / tiles, most))); // none is left idle
    if (splits == 1 || splits == tried)
      continue;
    Mapping mapping = with_splits(counts->kernel, whole, (int)(tried = splits));
    mapping.blocks *= mapping.splits;
    add_candidate(candidates, counts, &mapping, block_work(counts, &mapping));
  }
}

static void try_depths(Candidates *candidates, const KernelCounts *counts, Mapping *mapping) {
  const Panel *rows = &mapping->panels[PANEL_ROWS], *columns = &mapping->panels[PANEL_COLUMNS];
  int spacing = rows->threads * columns->threads, elements = rows->count * columns->count;
  if (spacing < WARP || spacing > BLOCK_THREADS ||
      (elements > VECTOR_LANES * VECTOR_LANES && spacing < BLOCK_THREADS) ||
      elements * counts->finish.operations > MAX_FINISH_OPERATIONS)
    return;
  mapping->needs_all_registers = elements == MAX_STRIP * MAX_STRIP;
  mapping->group = (ThreadGroup){BLOCK_THREADS / spacing, spacing};
  mapping->blocks = (int)(mapping->items.total * count_tiles(rows) * count_tiles(columns));
  mapping->depth = mapping->has_tensor_cores ? FRAGMENT_TERMS * mapping->group.parts : MIN_DEPTH;
  for (; mapping->depth <= MAX_DEPTH_BYTES / element_bytes(mapping) && fits(counts->kernel, mapping);
       mapping->depth *= 2)
    try_splits(candidates, counts, mapping);
}

typedef struct {
  int threads, count;
} Side;

// A warp's tensor cores give each thread single rows, with 8 threads interleaved, and pairs of columns, with 4.
static bool set_side(Mapping *mapping, int which, Side side) {
  Panel *panel = &mapping->panels[which];
  panel->threads = side.threads;
  panel->count = side.count;
  panel->run = !mapping->has_tensor_cores ? VECTOR_LANES : which == PANEL_ROWS ? 1 : 2;
  panel->interleave = mapping->has_tensor_cores ? FRAGMENT_TERMS / 2 / panel->run : side.threads;
  if (mapping->has_tensor_cores)
    return side.threads >= panel->interleave && side.count >= 2 * panel->run;
  return side.count >= panel->run;
}

static void try_sides(Candidates *candidates, const KernelCounts *counts, Mapping mapping) {
  static const Side sides[] = {{8, 2},  {16, 2}, {32, 2},         {4, 4},         {8, 4},
                               {16, 4}, {32, 4}, {16, MAX_STRIP}, {32, MAX_STRIP}};
  for (int rows = 0; rows < COUNT_OF(sides); rows++)
    for (int columns = 0; columns < COUNT_OF(sides); columns++)
      if (set_side(&mapping, PANEL_ROWS, sides[rows]) && set_side(&mapping, PANEL_COLUMNS, sides[columns]))
        try_depths(candidates, counts, &mapping);
}

void add_tilings(Candidates *candidates, const KernelCounts *counts) {
  Type type = factor_type(counts->kernel);
  bool has_tensor_cores = type == TYPE_F16 || (type == TYPE_BF16 && counts->gpu->capability >= AMPERE);
  try_sides(candidates, counts, describe_matrices(counts->kernel, has_tensor_cores));
}
