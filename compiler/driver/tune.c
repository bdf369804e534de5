// Autotuning, by a greedy search over the target's SearchSpace. A candidate is the whole program with one setting
// changed: a layout preference, a knob of one function, or a knob of every product at once. Each product then takes the
// setting that suited it best. Kernels affect one another through the caches, so that mixture must still beat the best
// code so far as a whole, or it is dropped.
#include "driver/tune.h"

#include "common/launch_work.h"
#include "driver/files.h"
#include "driver/timing.h"
#include "driver/tools.h"
#include "driver/tuning_cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// The least fraction of the time that a change must save. A library must save more, as the artifact then depends on it.
static const double PRODUCT_MARGIN = 0.02, FUNCTION_MARGIN = 0.01, LIBRARY_MARGIN = 0.05;

typedef struct {
  const Tuning *tuning;
  const char *artifact;
  uint64_t schedule; // its hash
  Libraries needed;
  bool misses_budget;
} Candidate;

typedef struct {
  const Job *job;
  Arena *arena;
  const Program *program;
  Candidate best;
  int built;
} Tuner;

static Libraries compile_with(const Tuner *tuner, const Tuning *tuning, Stage stage, FILE *out, bool *misses_budget) {
  CompileOptions options = tuner->job->options.compile;
  options.tuning = tuning;
  options.stage = stage;
  options.scratch.is_missed = misses_budget;
  options.shared = options.every_cpu = true;
  return compile_program(tuner->program, &options, out);
}

// Many settings change nothing, and this finds that out long before LLVM would.
static Candidate propose(const Tuner *tuner, const Tuning *tuning) {
  Text text;
  Candidate candidate = {.tuning = tuning};
  compile_with(tuner, tuning, STAGE_SCHEDULE, begin_text(&text), &candidate.misses_budget);
  char *schedule = end_text(&text);
  candidate.schedule = hash_bytes(HASH_START, schedule, strlen(schedule));
  free(schedule);
  return candidate;
}

static void build(Tuner *tuner, Candidate *candidate) {
  const char *object = path_in(tuner->arena, tuner->job->scratch, "candidate.o");
  FILE *file = create_file(object);
  candidate->needed = compile_with(tuner, candidate->tuning, STAGE_OBJECT, file, NULL);
  close_file(file, object);
  candidate->artifact = arena_format(tuner->arena, "%s/candidate%d.so", tuner->job->scratch, tuner->built++);
  link_shared_library(tuner->arena, this_machine(), (PathList){.items = &object, .count = 1}, candidate->needed,
                      candidate->artifact);
}

// The result has no artifact if its schedule is the same as that of the best code so far, or takes too much scratch.
static Candidate build_if_new(Tuner *tuner, const Tuning *tuning) {
  Candidate candidate = propose(tuner, tuning);
  if (candidate.schedule != tuner->best.schedule && !candidate.misses_budget)
    build(tuner, &candidate);
  return candidate;
}

static Tuning *copy_best(const Tuner *tuner) {
  return arena_copy(tuner->arena, tuner->best.tuning, tuning_bytes(tuner->best.tuning->product_count));
}

static bool is_faster(Ratio ratio, double margin) { return ratio.high < 1 && ratio.median < 1 - margin; }
static bool is_slower(Ratio ratio) { return ratio.low > 1 && ratio.median > 1 + FUNCTION_MARGIN; }

static bool is_better(RatioList functions, double margin) {
  bool gains = false, loses = false;
  FOR_EACH (ratio, functions) {
    gains |= is_faster(ratio, margin);
    loses |= is_slower(ratio);
  }
  return gains && !loses;
}

static void keep_if_better(Tuner *tuner, const Tuning *tuning, double margin) {
  Candidate candidate = build_if_new(tuner, tuning);
  if (candidate.artifact &&
      is_better(compare_functions(tuner->arena, tuner->program, tuner->best.artifact, candidate.artifact), margin))
    tuner->best = candidate;
}

static void tune_layouts(Tuner *tuner, int preference_count) {
  for (int preference = 0; preference < preference_count; preference++)
    for (int8_t way = AVOID; way >= FAVOUR && !tuner->best.tuning->preferences[preference]; way--) {
      Tuning *tuning = copy_best(tuner);
      tuning->preferences[preference] = way;
      keep_if_better(tuner, tuning, FUNCTION_MARGIN);
    }
}

static void tune_functions(Tuner *tuner, TuningRound round) {
  for (int s = 0; s < round.count; s++)
    for (int f = 0; f < count_public_functions(tuner->program); f++) {
      Tuning *tuning = copy_best(tuner);
      tuning->products[f].knobs[round.settings[s].knob] = round.settings[s].rank;
      keep_if_better(tuner, tuning, FUNCTION_MARGIN);
    }
}

static void tune_products(Tuner *tuner, TuningRound round, double margin) {
  Tuning *mixture = copy_best(tuner);
  double *gains = NEW_ARRAY(tuner->arena, double, mixture->product_count);
  for (int s = 0; s < round.count; s++) {
    Tuning *tuning = copy_best(tuner);
    for (int p = 0; p < tuning->product_count; p++)
      tuning->products[p].knobs[round.settings[s].knob] = round.settings[s].rank;
    Candidate candidate = build_if_new(tuner, tuning);
    if (!candidate.artifact)
      continue;
    RatioList ratios = compare_products(tuner->arena, tuner->program, tuner->best.artifact, candidate.artifact);
    for (int p = 0; p < ratios.count && p < mixture->product_count; p++)
      if (is_faster(ratios.items[p], PRODUCT_MARGIN) && 1 - ratios.items[p].median > gains[p]) {
        gains[p] = 1 - ratios.items[p].median;
        mixture->products[p] = tuning->products[p];
      }
  }
  keep_if_better(tuner, mixture, margin);
}

static const char *summarize(const Tuner *tuner, RatioList functions, ArtifactInfo info) {
  if (info.device && is_simulated_gpu(info.device))
    return arena_format(tuner->arena, "%s for %s, by the simulator's count of instructions, which is not a speed",
                        functions.count ? "changed the code" : "kept the untuned code", info.cpu);
  const char *text = functions.count ? "" : "nothing was faster than the untuned code";
  for (int f = 0; f < functions.count; f++)
    text = arena_format(tuner->arena, "%s%s%s %.2fx", text, f ? ", " : "", tuner->program->functions.items[f]->name,
                        1 / functions.items[f].median);
  const char *hardware =
      info.device ? info.device : arena_format(tuner->arena, "%d thread%s", info.threads, info.threads == 1 ? "" : "s");
  text = arena_format(tuner->arena, "%s%s, for %s on %s", text, functions.count ? " as fast" : "", info.cpu, hardware);
  FOR_EACH (library, tuner->best.needed)
    text = arena_format(tuner->arena, "%s; it calls %s", text, library->name);
  return text;
}

static Finding search(const Job *job, const Program *program) {
  Tuner tuner = {.job = job, .arena = job->arena, .program = program};
  Candidate untuned = propose(&tuner, NULL);
  build(&tuner, &untuned);
  ArtifactInfo info = inspect_artifact(job->arena, untuned.artifact);
  Tuning *blank = arena_allocate(job->arena, tuning_bytes(info.product_count));
  snprintf(blank->cpu, sizeof(blank->cpu), "%s", info.cpu);
  blank->product_count = info.product_count;
  untuned.tuning = blank;
  tuner.best = untuned;

  const SearchSpace *space = job->options.compile.target->search_space;
  tune_layouts(&tuner, space->preference_count);
  tune_functions(&tuner, space->of_functions);
  for (int round = 0; round < space->round_count; round++)
    tune_products(&tuner, space->rounds[round], FUNCTION_MARGIN);
  const Library *library = job->options.compile.target->gemm_library;
  if (library && space->use_library.rank && job->options.compile.gemm == GEMM_AUTO &&
      can_link(job->arena, library, job->scratch))
    tune_products(&tuner, (TuningRound){&space->use_library, 1}, LIBRARY_MARGIN);

  // Among so many comparisons, some are won by noise. So the winner is timed once more, against the untuned code.
  RatioList gains = {0};
  if (tuner.best.artifact != untuned.artifact)
    gains = compare_functions(job->arena, program, untuned.artifact, tuner.best.artifact);
  if (!is_better(gains, FUNCTION_MARGIN)) {
    tuner.best = untuned;
    gains.count = 0;
  }
  return (Finding){tuner.best.tuning, summarize(&tuner, gains, info)};
}

const Tuning *tune(const Job *job, const Program *program) {
  const char *folder = job->options.tuning_cache;
  bool is_for_gpu = job->options.compile.target->search_space->is_timed_by_events;
  uint64_t key = tuning_key(program, &job->options.compile, is_for_gpu ? tuned_gpu_name(job->arena) : NULL);
  Finding finding = folder ? load_finding(job->arena, folder, key) : (Finding){0};
  bool is_cached = finding.tuning;
  if (!is_cached) {
    finding = search(job, program);
    if (!folder)
      fputs("nncc: warning: -tune has no cache; set HOME or XDG_CACHE_HOME, or give -tune=FOLDER\n", stderr);
    else if (!store_finding(job->arena, folder, key, finding))
      fprintf(stderr, "nncc: warning: -tune cannot write its cache in %s: %s\n", folder, strerror(errno));
  }
  fprintf(stderr, "nncc: tuned%s: %s\n", is_cached ? " earlier" : "", finding.summary);
  return finding.tuning;
}
