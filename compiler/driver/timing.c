#include "driver/timing.h"

#include "common/launch_work.h"
#include "reference/sample.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

// In a round, each of the two artifacts takes one turn.
enum {
  MIN_ROUNDS = 9,      // even if they take longer than FUNCTION_SECONDS
  PRODUCT_ROUNDS = 25, // fewer are enough, as a timing of whole functions confirms what they find
  MAX_ROUNDS = 151,
  MIN_CALLS = 2, // in a turn, since its first call finds the other artifact's data in the caches
};

static const double TURN_SECONDS = 0.001;             // at least
static const double FUNCTION_SECONDS = 1;             // for all rounds of one function
static const double CLOCK_RESOLUTION_SECONDS = 25e-9; // a smaller difference counts as none

// An instance, and the least time of each thing that is being timed in this turn.
typedef struct {
  void *library;
  nncc_model *model;
  const nncc_abi_variant *variant;       // the one that it runs
  const nncc_abi_profiling_table *table; // of the function in hand
  const nncc_abi_sequence *sequence;     // the same, on a GPU
  double *seconds;
} Runner;

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void check(nncc_status status) {
  if (status != NNCC_OK && status != NNCC_ERROR_FAULT) // random input may well fault, and the step has still run
    fatal("-tune cannot run the code here: %s", nncc_error());
}

static const nncc_program *description_in(const Runner *runner) {
  return *(const nncc_program *const *)dlsym(runner->library, NNCC_ABI_ENTRY);
}

static Runner open_runner(const char *artifact) {
  // Where nncc has OpenBLAS linked in, an artifact loads another, whose idle threads would spin while we time.
  setenv("OPENBLAS_NUM_THREADS", "1", true);
  Runner runner = {.library = dlopen(artifact, RTLD_NOW | RTLD_LOCAL)};
  if (!runner.library)
    fatal("-tune cannot load the code: %s", dlerror());
  const nncc_program *description = description_in(&runner);
  check(nncc_create(description, NULL, &runner.model));
  const nncc_abi_variant *const *variant = description->variants;
  while ((*variant)->cpu != nncc_info(runner.model)->processor)
    variant++;
  runner.variant = *variant;
  return runner;
}

static void close_runner(const Runner *runner) {
  nncc_close(runner->model);
  dlclose(runner->library);
}

static bool is_product(const nncc_abi_profiling_table *table, int kernel) { return table->kernels[kernel]->flops > 0; }

static int count_products(const nncc_abi_profiling_table *table) {
  int count = 0;
  for (int k = 0; k < table->kernel_count; k++)
    count += is_product(table, k);
  return count;
}

const char *tuned_gpu_name(Arena *arena) {
  char name[WORK_TEXT_BYTES];
  if (nncc_device_name(0, name, sizeof(name)) != NNCC_OK)
    fatal("-tune times the code on this machine's GPU, and %s", nncc_error());
  return arena_format(arena, "%s", name);
}

static int count_sites(const Runner *runner) {
  int64_t count = description_in(runner)->function_count;
  for (int f = 0; f < description_in(runner)->function_count; f++) {
    const nncc_abi_sequence *sequence = runner->variant->device->sequences[f];
    LaunchedKernel kernel;
    for (int l = 0; l < sequence->launch_count; l++)
      for (const char *work = sequence->launches[l]->work; next_launched_kernel(&work, &kernel);)
        count = max_of(count, kernel.site + 1);
  }
  return (int)count;
}

ArtifactInfo inspect_artifact(Arena *arena, const char *artifact) {
  Runner runner = open_runner(artifact);
  const nncc_model_info *info = nncc_info(runner.model);
  ArtifactInfo artifact_info = {.cpu = arena_format(arena, "%s", info->processor), .threads = info->threads};
  if (runner.variant->device) {
    artifact_info.device = tuned_gpu_name(arena);
    artifact_info.product_count = count_sites(&runner);
  }
  for (int f = 0; !runner.variant->device && f < info->function_count; f++)
    artifact_info.product_count += count_products(runner.variant->profiling_tables[f]);
  close_runner(&runner);
  return artifact_info;
}

static const Runner *running; // an entry is given nothing but its frame

static void time_products(const nncc_abi_frame *frame) {
  double *least = running->seconds;
  for (int k = 0; k < running->table->kernel_count; k++) {
    double start = seconds_now();
    running->table->run_kernel(frame, k);
    if (is_product(running->table, k)) {
      *least = fmin(*least, seconds_now() - start);
      least++;
    }
  }
}

// The new instance is of a copy of the description, in which every function's entry is ours.
static void instrument_products(Arena *arena, Runner *runner) {
  nncc_program *description = arena_copy(arena, description_in(runner), sizeof(*description));
  nncc_abi_variant *variant = arena_copy(arena, runner->variant, sizeof(*variant));
  nncc_abi_entry **entries = NEW_ARRAY(arena, nncc_abi_entry *, description->function_count);
  for (int f = 0; f < description->function_count; f++)
    entries[f] = time_products;
  variant->entries = entries;
  const nncc_abi_variant **variants = NEW(arena, const nncc_abi_variant *);
  variants[0] = variant;
  description->variants = variants;
  description->variant_count = 1;
  nncc_options options = NNCC_OPTIONS_INIT;
  options.threads = 1;
  nncc_close(runner->model);
  check(nncc_create(description, &options, &runner->model));
}

typedef struct {
  Arena *arena; // for this timing alone
  Runner runners[2];
  bool by_product;
  bool is_simulated; // its clock has no noise, so one round is enough
  const Graph *function;
  int number; // of the function
  void **arguments;
  int count; // of the things timed in this function
} Timing;

// A launch counts whole for each site that has a kernel in it, as its kernels run side by side.
static void add_launch(const char *work, double seconds, int count, double *sites) {
  LaunchedKernel kernel, other;
  while (next_launched_kernel(&work, &kernel)) {
    bool comes_again = false;
    for (const char *rest = work; !comes_again && next_launched_kernel(&rest, &other);)
      comes_again = other.site == kernel.site;
    if (!comes_again && kernel.site >= 0 && kernel.site < count)
      sites[kernel.site] += seconds;
  }
}

static void read_events(const Timing *timing, Runner *runner) {
  Arena *arena = arena_create();
  double *spans = NEW_ARRAY(arena, double, runner->sequence->launch_count + 1);
  double *totals = NEW_ARRAY(arena, double, timing->count);
  check(nncc_abi_read_launch_times(runner->model, timing->number, spans));
  if (!timing->by_product)
    totals[0] = spans[1];
  for (int l = 0; timing->by_product && l < runner->sequence->launch_count; l++)
    add_launch(runner->sequence->launches[l]->work, spans[l + 1], timing->count, totals);
  for (int i = 0; i < timing->count; i++)
    runner->seconds[i] = fmin(runner->seconds[i], totals[i]);
  arena_destroy(arena);
}

static void take_turn(const Timing *timing, Runner *runner) {
  const Graph *function = timing->function;
  for (int i = 0; i < timing->count; i++)
    runner->seconds[i] = INFINITY;
  running = runner;
  double end = seconds_now() + TURN_SECONDS;
  for (int call = 0; call < MIN_CALLS || seconds_now() < end; call++) {
    double start = seconds_now();
    check(nncc_call_with_sizes(runner->model, function->name, function->max_rows, largest_sizes(function).dynamic,
                               function->sizes->dynamic.count, (const void *const *)timing->arguments,
                               function->inputs.count, timing->arguments + function->inputs.count,
                               count_public_outputs(function)));
    if (runner->sequence)
      read_events(timing, runner);
    else if (!timing->by_product)
      runner->seconds[0] = fmin(runner->seconds[0], seconds_now() - start);
  }
  running = NULL;
}

static int compare_reals(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// By chance, the number of rounds below the true median strays from half by sqrt(count) / 2. This allows twice that.
static Ratio estimate(double *ratios, int count) {
  qsort(ratios, (size_t)count, sizeof(*ratios), compare_reals);
  int outside = (int)fmax(floor(count / 2.0) - ceil(sqrt(count)), 0);
  return (Ratio){ratios[outside], ratios[count / 2], ratios[count - 1 - outside]};
}

static void time_function(Timing *timing, Arena *arena, RatioList *results) {
  Runner *runners = timing->runners;
  for (int r = 0; r < 2; r++)
    runners[r].seconds = NEW_ARRAY(timing->arena, double, timing->count);
  double(*ratios)[MAX_ROUNDS] = arena_allocate(timing->arena, sizeof(*ratios) * (size_t)timing->count);
  double end = seconds_now() + FUNCTION_SECONDS;
  int round = 0, least = timing->is_simulated ? 1 : MIN_ROUNDS;
  int most = timing->is_simulated ? 1 : timing->by_product ? PRODUCT_ROUNDS : MAX_ROUNDS;
  for (; round < least || (round < most && seconds_now() < end); round++) {
    take_turn(timing, &runners[round % 2]);
    take_turn(timing, &runners[1 - round % 2]);
    for (int i = 0; i < timing->count; i++) {
      double baseline = runners[0].seconds[i], candidate = runners[1].seconds[i];
      ratios[i][round] = fabs(candidate - baseline) > CLOCK_RESOLUTION_SECONDS ? candidate / baseline : 1;
    }
  }
  for (int i = 0; i < timing->count; i++)
    PUSH(arena, *results, estimate(ratios[i], round));
}

static void aim_runner(Runner *runner, int function, bool by_product) {
  if (!runner->variant->device) {
    runner->table = runner->variant->profiling_tables[function];
    return;
  }
  runner->sequence = runner->variant->device->sequences[function];
  check(nncc_abi_time_launches(runner->model, function, by_product));
}

// Each function has timed all the sites, and found no difference at those of the others.
static RatioList merge_sites(RatioList results, int count) {
  for (int i = count; i < results.count; i++)
    if (results.items[i].low != 1 || results.items[i].high != 1)
      results.items[i % count] = results.items[i];
  results.count = count;
  return results;
}

static RatioList compare_artifacts(Arena *arena, const Program *program, const char *const artifacts[2],
                                   bool by_product) {
  Timing timing = {.arena = arena_create(), .by_product = by_product};
  for (int r = 0; r < 2; r++) {
    timing.runners[r] = open_runner(artifacts[r]);
    if (by_product && !timing.runners[r].variant->device)
      instrument_products(timing.arena, &timing.runners[r]);
  }
  int sites = by_product && timing.runners[0].variant->device ? count_sites(&timing.runners[0]) : 0;
  timing.is_simulated = timing.runners[0].variant->device && is_simulated_gpu(tuned_gpu_name(arena));
  RatioList results = {0};
  for (int f = 0; f < count_public_functions(program); f++) {
    for (int r = 0; r < 2; r++)
      aim_runner(&timing.runners[r], f, by_product);
    timing.function = program->functions.items[f];
    timing.number = f;
    timing.arguments =
        sample_arguments(timing.arena, &(Sampler){0}, timing.function, largest_sizes(timing.function), 0, 1);
    timing.count = sites ? sites : by_product ? count_products(timing.runners[0].table) : 1;
    if (timing.count > 0)
      time_function(&timing, arena, &results);
  }
  for (int r = 0; r < 2; r++)
    close_runner(&timing.runners[r]);
  arena_destroy(timing.arena);
  return sites && results.items ? merge_sites(results, sites) : results;
}

RatioList compare_functions(Arena *arena, const Program *program, const char *baseline, const char *candidate) {
  return compare_artifacts(arena, program, (const char *[]){baseline, candidate}, false);
}

RatioList compare_products(Arena *arena, const Program *program, const char *baseline, const char *candidate) {
  return compare_artifacts(arena, program, (const char *[]){baseline, candidate}, true);
}
