#include "target/nvptx/knobs.h"

#include "schedule/summary.h"
#include "target/nvptx/mapping.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert((int)GPU_KNOB_COUNT <= MAX_KNOBS, "a Tuning must hold them");

enum { LEAST_HEAVY_POINTS = 1 << 14 }; // a kernel with fewer takes about as long as its launch, however it is mapped

static const Setting grids[] = {
    {GPU_KNOB_FAMILY, 1}, {GPU_KNOB_SPLITS, 1}, {GPU_KNOB_SPLITS, 2}, {GPU_KNOB_BLOCKS, 1}, {GPU_KNOB_BLOCKS, 2}};
static const Setting threads[] = {{GPU_KNOB_TILE, 1}, {GPU_KNOB_TILE, 2}, {GPU_KNOB_DEPTH, 1}, {GPU_KNOB_DEPTH, 2}};
static const TuningRound rounds[] = {{grids, COUNT_OF(grids)}, {threads, COUNT_OF(threads)}};
static const Setting persistence = {GPU_KNOB_PERSISTENT, 1};

const SearchSpace gpu_search_space = {.rounds = rounds,
                                      .round_count = COUNT_OF(rounds),
                                      .of_functions = {&persistence, 1},
                                      .knob_names = "family, splits, blocks, tile, depth, persistent",
                                      .is_timed_by_events = true};

int choose_by_traits(Chooser *chooser, int site, int count, double *costs, const Traits *traits) {
  Arena *arena = arena_create();
  int *groups = NEW_ARRAY(arena, int, count), chosen = choose_among(cost_model_chooser(), UNTUNED, count, costs);
  for (int trait = 0; trait < TRAIT_COUNT; trait++) {
    for (int i = 0; i < count; i++)
      groups[i] = traits[i].of[trait] ^ traits[chosen].of[trait]; // the favourite's is 0, and so wins a tie
    chosen = choose_among_groups(chooser, knob_decision(trait, site), count, costs, groups);
    for (int i = 0; i < count; i++)
      costs[i] = groups[i] == groups[chosen] ? costs[i] : INFINITY;
  }
  arena_destroy(arena);
  return choose_among(chooser, UNTUNED, count, costs);
}

int function_site(const Schedule *schedule, const Routine *routine) {
  for (int f = 0; f < schedule->program->functions.count; f++)
    if (schedule->routines.items[f] == routine)
      return f;
  return NO_PRODUCT;
}

static bool is_heavy(const Kernel *kernel) {
  return kernel->form == FORM_PRODUCT || kernel->form == FORM_ATTENTION ||
         count_points(kernel, loop_axes(kernel)) >= LEAST_HEAVY_POINTS;
}

int find_site(const Schedule *schedule, const Routine *routine, const Kernel *kernel, Map *sites) {
  int function = function_site(schedule, routine);
  if (function == NO_PRODUCT || !is_heavy(kernel))
    return NO_PRODUCT;
  Arena *arena = schedule->arena;
  const char *key =
      arena_format(arena, "%d %s %s %d %d %d", function, kernel_form_text(kernel), kernel_axes_text(arena, kernel),
                   kernel->values.count, kernel->reads.count, kernel->writes.count);
  return schedule->program->functions.count + map_number(arena, sites, key, strlen(key));
}

const char *add_launched_kernel(Arena *arena, const char *work, const Kernel *kernel, int copies) {
  const Mapping *mapping = mapping_of(kernel);
  char *lines = arena_format(arena, "%s", kernel_lines_text(arena, kernel, false));
  for (char *at = lines; (at = strpbrk(at, "\t\n"));) // a file may have any name
    *at = ' ';
  return arena_format(arena, "%s%d\t%d\t%" PRId64 "\t%.0f\t%s\t%s\t%s\t%s\n", work ? work : "", mapping->site, copies,
                      count_kernel_flops(kernel), mapping->cycles, kernel_form_text(kernel),
                      kernel_axes_text(arena, kernel), mapping->blocks ? mapping_text(arena, mapping) : "by cuBLASLt",
                      lines);
}
