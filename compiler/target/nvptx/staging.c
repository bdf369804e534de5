// Sees a product or a convolution as one matrix product, and chooses the tile that each block makes of it.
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

// Shared memory

static int element_bytes(const Mapping *mapping) {
  return mapping->has_tensor_cores ? sizeof(uint16_t) : sizeof(float);
}

// The odd piece spreads a column over the banks. Lines that are only ever used whole do better without it.
int panel_pitch(const Mapping *mapping, const Panel *panel) {
  bool is_crossed = panel->along_terms || mapping->has_tensor_cores;
  return (has_lines_of_terms(mapping, panel) ? mapping->depth : panel_extent(panel)) +
         (is_crossed ? PIECE_BYTES / element_bytes(mapping) : 0);
}

int64_t panel_bytes(const Mapping *mapping, const Panel *panel) {
  int64_t lines = has_lines_of_terms(mapping, panel) ? panel_extent(panel) : mapping->depth;
  return lines * panel_pitch(mapping, panel) * element_bytes(mapping);
}

int64_t round_bytes(const Mapping *mapping) {
  return panel_bytes(mapping, &mapping->panels[PANEL_ROWS]) + panel_bytes(mapping, &mapping->panels[PANEL_COLUMNS]);
}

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
  Mapping mapping = {.threads = WAVE_THREADS,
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

static int64_t count_fetches(const Mapping *mapping, const Panel *panel) {
  return divide_up((int64_t)panel_extent(panel) * mapping->depth / panel->lanes, WAVE_THREADS);
}

static Work fetch_work(const Kernel *kernel, const Mapping *mapping, const Panel *panel) {
  bool is_dense = first_stride(kernel, panel, panel->along_terms ? &mapping->terms : &panel->span) == 1;
  bool is_turned = panel->along_terms && !mapping->has_tensor_cores;
  double words = (double)panel->lanes * type_bytes(panel->access->buffer->type) / sizeof(float);
  double sectors = is_dense ? words * WARP * sizeof(float) / SECTOR_BYTES : WARP;
  double digits = mapping->terms.count + 2 * __builtin_popcount(panel->windows);
  Work load = {.instructions = 4 + 4 * digits + (is_turned ? panel->lanes : 1),
               .requests = (is_turned ? sectors : 0.6 * sectors) + ceil(words)};
  Work work = {0};
  add_work(&work, load, (double)count_fetches(mapping, panel));
  return work;
}

// For one term. A tensor core is taken to be four times as fast as multiply-adds, as the slowest are.
static Work term_work(const Mapping *mapping) {
  double rows = mapping->panels[PANEL_ROWS].count, columns = mapping->panels[PANEL_COLUMNS].count;
  if (!mapping->has_tensor_cores)
    return (Work){.instructions = (rows + columns) / VECTOR_LANES,
                  .requests = 2 * (rows + columns) / VECTOR_LANES,
                  .streamed = rows * columns};
  double loads = (rows / 2 + columns / 4) / FRAGMENT_TERMS;
  return (Work){.instructions = loads, .requests = 4 * loads, .streamed = rows * columns / 4};
}

static Work block_work(const Profile *profile, const Mapping *mapping) {
  const Panel *rows = &mapping->panels[PANEL_ROWS], *columns = &mapping->panels[PANEL_COLUMNS];
  Work round = {.stalls = 2 * BARRIER_CYCLES + GLOBAL_LATENCY / 3.0}, work = {.stalls = 2 * GLOBAL_LATENCY};
  add_work(&round, term_work(mapping), (double)mapping->depth / mapping->crew.parts);
  add_work(&round, fetch_work(profile->kernel, mapping, rows), 1);
  add_work(&round, fetch_work(profile->kernel, mapping, columns), 1);
  add_work(&work, round, (double)count_staged_terms(mapping) / mapping->depth);
  add_work(&work, reduction_work(mapping->crew, rows->count, columns->count), 1);
  double accesses = profile->finish.accesses.count;
  add_work(&work, (Work){.instructions = profile->finish.operations + accesses + 2, .requests = 3 * accesses},
           (double)divide_up(rows->count, mapping->crew.parts) * columns->count);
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

static void try_splits(Contest *contest, const Profile *profile, const Mapping *whole) {
  int64_t rounds = divide_up(whole->terms.total, whole->depth), tiles = whole->blocks;
  int64_t most = profile->may_split ? rounds : 1;
  enter_mapping(contest, profile, whole, block_work(profile, whole));
  for (int64_t blocks = MAX_SPLIT_BLOCKS, tried = 0; blocks >= 2 * tiles; blocks /= 2) {
    int64_t splits = divide_up(rounds, divide_up(rounds, min_of(blocks / tiles, most))); // none is left idle
    if (splits == 1 || splits == tried)
      continue;
    Mapping mapping = with_splits(profile->kernel, whole, (int)(tried = splits));
    mapping.blocks *= mapping.splits;
    enter_mapping(contest, profile, &mapping, block_work(profile, &mapping));
  }
}

static void try_depths(Contest *contest, const Profile *profile, Mapping *mapping) {
  const Panel *rows = &mapping->panels[PANEL_ROWS], *columns = &mapping->panels[PANEL_COLUMNS];
  int spacing = rows->threads * columns->threads, elements = rows->count * columns->count;
  if (spacing < WARP || spacing > WAVE_THREADS || (elements > VECTOR_LANES * VECTOR_LANES && spacing < WAVE_THREADS) ||
      elements * profile->finish.operations > MAX_FINISH_OPERATIONS)
    return;
  mapping->crew = (Crew){WAVE_THREADS / spacing, spacing};
  mapping->blocks = (int)(mapping->items.total * count_tiles(rows) * count_tiles(columns));
  mapping->depth = mapping->has_tensor_cores ? FRAGMENT_TERMS * mapping->crew.parts : MIN_DEPTH;
  for (; mapping->depth <= MAX_DEPTH_BYTES / element_bytes(mapping) && fits(profile->kernel, mapping);
       mapping->depth *= 2)
    try_splits(contest, profile, mapping);
}

typedef struct {
  int threads, count;
} Side;

// A warp's tensor cores give each thread single rows, 8 abreast, and pairs of columns, 4 abreast.
static bool set_side(Mapping *mapping, int which, Side side) {
  Panel *panel = &mapping->panels[which];
  panel->threads = side.threads;
  panel->count = side.count;
  panel->run = !mapping->has_tensor_cores ? VECTOR_LANES : which == PANEL_ROWS ? 1 : 2;
  panel->abreast = mapping->has_tensor_cores ? FRAGMENT_TERMS / 2 / panel->run : side.threads;
  if (mapping->has_tensor_cores)
    return side.threads >= panel->abreast && side.count >= 2 * panel->run;
  return side.count >= panel->run;
}

static void try_sides(Contest *contest, const Profile *profile, Mapping mapping) {
  static const Side sides[] = {{8, 2},  {16, 2}, {32, 2},         {4, 4},         {8, 4},
                               {16, 4}, {32, 4}, {16, MAX_STRIP}, {32, MAX_STRIP}};
  for (int rows = 0; rows < COUNT_OF(sides); rows++)
    for (int columns = 0; columns < COUNT_OF(sides); columns++)
      if (set_side(&mapping, PANEL_ROWS, sides[rows]) && set_side(&mapping, PANEL_COLUMNS, sides[columns]))
        try_depths(contest, profile, &mapping);
}

void enter_stagings(Contest *contest, const Profile *profile, int capability) {
  Type type = factor_type(profile->kernel);
  bool has_tensor_cores = type == TYPE_F16 || (type == TYPE_BF16 && capability >= AMPERE);
  try_sides(contest, profile, describe_matrices(profile->kernel, has_tensor_cores));
}
