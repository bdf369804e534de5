// Mapping search: lists the ways to spread a kernel over threads that read their operands where they lie (thread
// groups, strips, grids and split-K), adds the tilings of tiling.c, and chooses by the cost model.
#include "target/nvptx/sort.h"
#include "target/nvptx/tiling.h"

#include <math.h>

enum {
  MAX_BLOCKS = 2048, // enough to fill a card; beyond them, each takes several turns
  MAX_TILE_SIDE = 4,
  MAX_THIN_BLOCKS = 256,        // with idle threads, which still take room
  MAX_FINISH_OPERATIONS = 1000, // for all of a thread's elements, which are unrolled
  REGISTERS_IN_FLIGHT = 32,     // that an unrolled loop loads ahead
  MAX_UNROLL = 8,
  MIN_RAGGED_ROW = 32, // that may end in a short strip, which takes code of its own
  MAX_PARTS = MAX_SPLIT_BLOCKS * BLOCK_THREADS,
  MAX_SCATTERING_GROUPS = 16384,   // each of which reads every index
  MAX_PERSISTENT_WORKSPACE = 4096, // the rest of shared memory is better spent on buffers
};

typedef struct {
  KernelCounts counts;
  int block_threads;
  bool may_spread; // over several blocks
  Numbering items;
  Candidates candidates;
} Search;

static int power_at_least(int64_t count, int limit) {
  int power = 1;
  while (power < count && power < limit)
    power *= 2;
  return power;
}

static void try_grid(Search *search, const Mapping *mapping, Work item) {
  const Kernel *kernel = search->counts.kernel;
  int64_t items_at_once = (int64_t)mapping->blocks * (mapping->threads / mapping->group.parts);
  Work work = {0};
  add_work(&work, item, (double)divide_up(mapping->items.total, items_at_once));
  if (has_total(kernel))
    add_work(&work, reduction_work((ThreadGroup){mapping->threads, 1}, 1, 1), 1);
  add_candidate(&search->candidates, &search->counts, mapping, count_cycles(&search->counts, mapping, work));
}

static void try_grids(Search *search, Mapping *mapping, Work item) {
  int least = (int)max_of(WARP, (int64_t)mapping->group.parts * mapping->group.spacing);
  for (mapping->threads = least; mapping->threads <= search->block_threads; mapping->threads *= 2) {
    if (mapping->threads < search->block_threads && needs_barrier(search->counts.kernel, mapping))
      continue;
    if (search->counts.persistent && workspace_bytes(search->counts.kernel, mapping) > MAX_PERSISTENT_WORKSPACE)
      continue;
    mapping->blocks = 1;
    try_grid(search, mapping, item);
    int64_t blocks = divide_up(mapping->items.total, mapping->threads / mapping->group.parts);
    if (search->may_spread && blocks > 1 && (mapping->threads == search->block_threads || blocks <= MAX_THIN_BLOCKS)) {
      mapping->blocks = (int)divide_up(blocks, divide_up(blocks, MAX_BLOCKS));
      try_grid(search, mapping, item);
    }
  }
}

static int choose_unroll(const KernelCounts *counts, const Mapping *mapping, int64_t steps) {
  const Strip *strips = mapping->strips;
  int64_t loaded = strips[STRIP_TERMS].count * (strips[STRIP_ROWS].count + strips[STRIP_COLUMNS].count);
  if (counts->kernel->form != FORM_PRODUCT)
    loaded = (counts->term.accesses.count + (int64_t)counts->term.operations / 2 + 1) *
             max_of(strips[STRIP_TERMS].count, strips[STRIP_COLUMNS].count);
  int copies = 1;
  while (copies < MAX_UNROLL && 2L * copies <= min_of(steps, REGISTERS_IN_FLIGHT / loaded))
    copies *= 2;
  return copies;
}

static int64_t count_steps(const Kernel *kernel, const Mapping *mapping) {
  return axis_size(kernel, mapping->strips[STRIP_TERMS].axis) / mapping->strips[STRIP_TERMS].count;
}

static void try_group(Search *search, const Mapping *whole, int splits) {
  Mapping mapping = with_splits(search->counts.kernel, whole, splits);
  int64_t steps = count_steps(search->counts.kernel, whole);
  mapping.strip_parts = power_at_least(steps, count_parts(&mapping));
  mapping.unroll = choose_unroll(&search->counts, &mapping, steps / mapping.strip_parts);
  try_grids(search, &mapping, item_work(&search->counts, &mapping));
}

// Sums are split only where a thread group that fills its block is not enough.
static void try_groups(Search *search, Mapping *mapping) {
  static const int spacings[] = {1, SECTOR_BYTES / sizeof(float), WARP};
  int64_t most = power_at_least(count_steps(search->counts.kernel, mapping), MAX_PARTS);
  most *= power_at_least(mapping->terms.total, MAX_PARTS);
  for (int parts = 1; parts <= min_of(most, search->block_threads); parts *= 2)
    for (int i = 0; i < (parts > 1 ? COUNT_OF(spacings) : 1); i++) {
      mapping->group = (ThreadGroup){parts, power_at_least(mapping->items.total, spacings[i])};
      int span = parts * mapping->group.spacing;
      if (span <= search->block_threads)
        try_group(search, mapping, 1);
      if (span != search->block_threads || !search->counts.may_split)
        continue;
      int64_t room = MAX_SPLIT_BLOCKS / divide_up(mapping->items.total, mapping->group.spacing);
      for (int splits = 2; splits <= min_of(room, most / parts); splits *= 2)
        try_group(search, mapping, splits);
    }
}

static Numbering number_strips(Numbering items, const Mapping *mapping) {
  for (Digit *digit = items.digits; digit < items.digits + items.count; digit++)
    for (const Strip *strip = mapping->strips; strip < mapping->strips + STRIP_COUNT; strip++)
      if (strip->axis == digit->axis) {
        items.total = items.total / digit->radix * divide_up(digit->radix, strip->count);
        *digit = (Digit){digit->axis, divide_up(digit->radix, strip->count), strip->interleaved ? 1 : strip->count};
      }
  return items;
}

static bool can_have_strip(const Kernel *kernel, const Mapping *mapping, int which, Strip strip) {
  if (strip.count == 1)
    return !strip.interleaved;
  // A window's terms come and go for all of a thread's elements at once.
  if (strip.axis == NONE || has_bit(window_axes(kernel), strip.axis))
    return false;
  if (strip.interleaved)
    return kernel->form == FORM_PRODUCT && which != STRIP_TERMS && strip.count <= kernel->axes[strip.axis].size;
  Dim dim = kernel->axes[strip.axis];
  if (which == STRIP_TERMS && kernel->form == FORM_LOOP && !is_dynamic(dim) && dim.size >= MIN_RAGGED_ROW)
    return true;
  bool has_vector = which != STRIP_TERMS && is_vector(mapping->strips[STRIP_TERMS]);
  return divides_axis(kernel, strip.axis, strip.count) && (kernel->form == FORM_PRODUCT || !has_vector);
}

static void try_strips(Search *search, Mapping *mapping, int which) {
  if (which == STRIP_COUNT) {
    int elements = mapping->strips[STRIP_ROWS].count * mapping->strips[STRIP_COLUMNS].count;
    mapping->items = number_strips(search->items, mapping);
    if (elements == 1 || elements * search->counts.finish.operations <= MAX_FINISH_OPERATIONS)
      try_groups(search, mapping);
    return;
  }
  for (int count = 1; count <= MAX_TILE_SIDE; count *= 2)
    for (int interleaved = 0; interleaved < 2; interleaved++) {
      Strip strip = {mapping->strips[which].axis, count, interleaved};
      mapping->strips[which] = strip;
      if (can_have_strip(search->counts.kernel, mapping, which, strip))
        try_strips(search, mapping, which + 1);
    }
}

// Where a window divides, only every so many of its taps are terms. for_each_term finds the first.
static void skip_absent_taps(const Kernel *kernel, Numbering *terms) {
  for (Digit *digit = terms->digits; digit < terms->digits + terms->count; digit++)
    for (const DerivedAxis *derived = kernel->derived; derived < kernel->derived + kernel->derived_count; derived++)
      if (derived->summed == digit->axis && skips_taps(kernel, derived)) {
        terms->total = terms->total / digit->radix * divide_up(digit->radix, derived->divisor);
        *digit = (Digit){digit->axis, divide_up(digit->radix, derived->divisor), derived->divisor};
      }
}

static void map_loops(Search *search, Mapping *mapping) {
  const Kernel *kernel = search->counts.kernel;
  Strip *strips = mapping->strips;
  strips[STRIP_TERMS].axis = nearest_axis(kernel, term_axes(kernel) & ~window_axes(kernel));
  mapping->terms = number_axes(kernel, term_axes(kernel) & ~bit(strips[STRIP_TERMS].axis));
  skip_absent_taps(kernel, &mapping->terms);
  strips[STRIP_COLUMNS].axis = nearest_axis(kernel, item_axes(kernel));
  if (kernel->form == FORM_PRODUCT)
    strips[STRIP_ROWS].axis =
        nearest_axis(kernel, item_axes(kernel) & ~window_axes(kernel) & ~bit(strips[STRIP_COLUMNS].axis));
  try_strips(search, mapping, 0);
}

// Each thread goes through all the terms, in order.
static void map_scan(Search *search, Mapping *mapping) {
  mapping->strips[STRIP_TERMS].axis = last_bit(search->counts.kernel->inner);
  mapping->unroll = REGISTERS_IN_FLIGHT / 2;
  try_grids(search, mapping, item_work(&search->counts, mapping));
}

static void try_owners(Search *search, const Mapping *columns) {
  const Kernel *kernel = search->counts.kernel;
  int groups = search->may_spread ? MAX_SCATTERING_GROUPS : search->block_threads / columns->group.parts;
  int most = power_at_least(kernel->stores.items[0].access->picked.size, (int)(groups / columns->items.total));
  for (int owners = 1; owners <= most; owners *= 2) {
    Mapping mapping = *columns;
    mapping.items.digits[mapping.items.count++] = (Digit){PICKED_AXIS, owners, 1};
    mapping.items.total *= owners;
    try_grids(search, &mapping, (mapping.group.parts > 1 ? warp_scatter_work : item_work)(&search->counts, &mapping));
  }
}

// A warp can share the reading of the indices if it then takes columns that have the same ones.
static void map_scatter(Search *search, Mapping *mapping) {
  const Kernel *kernel = search->counts.kernel;
  mapping->terms = number_axes(kernel, term_axes(kernel));
  try_owners(search, mapping);

  Bits columns = item_axes(kernel) & ~value_axes(kernel, kernel->stores.items[0].index);
  FOR_EACH_BIT (axis, columns)
    columns &= is_dynamic(kernel->axes[axis]) ? ~bit(axis) : ~0U;
  mapping->group = (ThreadGroup){WARP, 1};
  mapping->strips[STRIP_COLUMNS] = (Strip){nearest_axis(kernel, columns), WARP, false};
  mapping->items = number_strips(search->items, mapping);
  mapping->strips[STRIP_COLUMNS].count = 1;
  try_owners(search, mapping);
}

static void map_sort(Search *search, Mapping *mapping) {
  const Kernel *kernel = search->counts.kernel;
  int most = power_at_least(count_points(kernel, inner_axes(kernel)), search->block_threads);
  for (mapping->group.parts = 1; mapping->group.parts <= most; mapping->group.parts *= 2)
    try_grids(search, mapping, sort_work(&search->counts, mapping));
}

static Candidates search_mappings(Arena *arena, const Gpu *gpu, const Kernel *kernel, Placement placement, int wanted) {
  Search search = {.counts = count_kernel_work(arena, gpu, kernel, placement),
                   .block_threads = placement == PERSISTENT_BLOCK ? PERSISTENT_THREADS : BLOCK_THREADS,
                   .may_spread = placement == MANY_BLOCKS,
                   .items = number_axes(kernel, item_axes(kernel)),
                   .candidates = {.arena = arena, .wanted = wanted, .mapping = {.cycles = INFINITY}}};
  Mapping mapping = {
      .group = {1, 1}, .splits = 1, .items = search.items, .terms = {.total = 1}, .strip_parts = 1, .unroll = 1};
  for (int strip = 0; strip < STRIP_COUNT; strip++)
    mapping.strips[strip] = (Strip){.axis = NONE, .count = 1};
  if (kernel->form == FORM_LOOP || kernel->form == FORM_PRODUCT)
    map_loops(&search, &mapping);
  else if (kernel->form == FORM_SORT)
    map_sort(&search, &mapping);
  else
    (kernel->form == FORM_SCAN ? map_scan : map_scatter)(&search, &mapping);
  if (kernel->form == FORM_PRODUCT && search.may_spread)
    add_tilings(&search.candidates, &search.counts);
  return search.candidates;
}

// The blocks that run at one time should cover about a square of the result, so that they share the most operands.
static int choose_band(Chooser *chooser, const Mapping *mapping) {
  static const int bands[] = {8, 16, 4, 2, 1};
  int64_t rows = count_tiles(&mapping->panels[PANEL_ROWS]), columns = count_tiles(&mapping->panels[PANEL_COLUMNS]);
  if (rows == 1 || columns == 1)
    return 1;
  return (int)min_of(bands[choose_in_order(chooser, UNTUNED, COUNT_OF(bands))], rows);
}

Mapping map_kernel(const Processor *processor, const Kernel *kernel, Placement placement, int site) {
  Arena *arena = arena_create();
  Candidates candidates = search_mappings(arena, gpu_of(processor), kernel, placement, NONE);
  int chosen = choose_by_traits(processor->chooser, site, candidates.costs.count, candidates.costs.items,
                                candidates.traits.items);
  if (chosen != candidates.kept)
    candidates = search_mappings(arena, gpu_of(processor), kernel, placement, chosen);
  arena_destroy(arena);
  if (candidates.mapping.depth)
    candidates.mapping.band = choose_band(processor->chooser, &candidates.mapping);
  return candidates.mapping;
}
