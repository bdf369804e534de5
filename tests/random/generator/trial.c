#include "trial.h"

#include "generator.h"
#include "reference/reference.h"
#include "transform/data_parallel.h"
#include "transform/frozen_weights.h"

#include <string.h>

// The simulator is far slower than a processor.
enum { LARGE_ON_X86 = 300000, LARGE_ON_GPU = 30000 };

static Build any_x86_build(Generator *g) {
  Build build = {.cpu = g->half == TYPE_BF16 && one_in(g, 2) ? AVX512_BF16 : ONE_OF(g, const char *, AVX2, AVX512)};
  build.threads = one_in(g, 6) ? 2 + below(g, 4) : 0;
  return build;
}

static Build any_gpu_build(Generator *g) {
  return (Build){.cpu = ONE_OF(g, const char *, GPU, "sm_86", "sm_75", "sm_90")};
}

// Parameters that a function assigns stay as they are, frozen or not.
static Type freeze_weights(Generator *g, Program *program) {
  Type storage = ONE_OF(g, Type, TYPE_F32, TYPE_F32, TYPE_BF16, TYPE_F16, TYPE_I8, TYPE_I8);
  if (storage == TYPE_F32)
    return storage;
  FOR_EACH (variable, program->variables)
    variable->frozen |= variable->role == ROLE_PARAMETER && variable->type == TYPE_F32 && !one_in(g, 8);
  return choose_frozen_weights(program, storage) ? storage : TYPE_F32;
}

static bool can_be_partitioned(const Program *program) {
  FOR_EACH (graph, program->functions)
    if (graph->max_rows == 1 || find_sharding(graph).mixer)
      return false;
  return true;
}

Trial draw_trial(TargetKind target, int64_t seed) {
  Generator generator = {.sampler = {(uint64_t)seed << 1 | target}}, *g = &generator;
  g->half = ONE_OF(g, Type, TYPE_F32, TYPE_F32, TYPE_F32, TYPE_F32, TYPE_BF16, TYPE_F16);
  choose_sizes(g, target == TARGET_X86 ? LARGE_ON_X86 : LARGE_ON_GPU);
  Trial trial = {.precision = g->half, .is_model = one_in(g, 4), .is_large = is_large(g)};
  trial.build = target == TARGET_X86 ? any_x86_build(g) : any_gpu_build(g);
  trial.build.seed = seed;
  trial.build.unoptimized = one_in(g, trial.is_model ? 50 : 20);
  trial.build.fuzz_seed = one_in(g, trial.is_large ? 4 : 2) ? (uint64_t)seed + 1 : 0;
  trial.build.gemm_library = seed % 8 == 0;
  trial.build.scratch_percent = seed % 5 < 2 ? 40 + (int)(seed % 59) : 0;
  trial.program = trial.is_model ? random_model(g, &trial.calls) : random_graph(g);
  trial.allows_tf32 =
      target == TARGET_NVPTX && g->half == TYPE_F32 && strcmp(trial.build.cpu, "sm_75") != 0 && seed % 3 == 0;
  for (int f = 0; trial.allows_tf32 && f < trial.program->functions.count; f++)
    allow_tf32(trial.program->functions.items[f]);
  trial.frozen = freeze_weights(g, trial.program);
  verify_program(trial.program, "generating");
  trial.build.data_parallel = seed % 3 == 1 && can_be_partitioned(trial.program);
  return trial;
}

// Parameters move a little, since a norm's ones and a bias's zeros would hide a wrong index.
static void copy_variables(Arena *arena, Sampler *sampler, const Program *program, Reference *from, Compiled *to) {
  FOR_EACH (variable, program->variables) {
    void *data = allocate_dense(arena, variable->type, &variable->shape, with_rows(0));
    for (int64_t i = 0, count = element_count(&variable->shape); i < count; i++) {
      Scalar value = reference_variable(from, variable)[i];
      if (variable->role == ROLE_PARAMETER)
        value.real += sample_between(sampler, -0.1, 0.1);
      store_scalar(variable->type, data, i, value);
    }
    compiled_set(to, variable, data);
  }
}

// Initializers are all alike and slow to compile, so most trials take their first state from the reference.
static Compiled *create_instance(Sampler *sampler, Trial trial) {
  enum { INITIALIZED_ONE_IN = 10 };
  Program *program = trial.program;
  if (sample_below(sampler, INITIALIZED_ONE_IN) == 0 || (is_narrow(trial.frozen) && trial.build.seed % 3 == 0))
    return compiled_create(program, trial.build);
  Reference *reference = reference_create(program, trial.build.seed);
  program->initializer = graph_create(program->arena, program->initializer->name);
  Compiled *compiled = compiled_create(program, trial.build);
  if (compiled)
    copy_variables(program->arena, sampler, program, reference, compiled);
  reference_destroy(reference);
  return compiled;
}

// A short batch comes first: the simulator notices a read past it only while those rows have never been written.
static void expect_calls_match(Sampler *sampler, Trial trial, Compiled *compiled) {
  for (int call = 1; call <= (trial.is_large ? 2 : 3); call++)
    for (int f = 0; f < count_public_functions(trial.program); f++) {
      const Graph *function = trial.program->functions.items[f];
      Arena *arena = arena_create();
      Sizes sizes = sample_sizes(sampler, function, call);
      expect_call_matches_reference(compiled, function, sizes,
                                    sample_arguments(arena, sampler, function, sizes, -2, 2));
      arena_destroy(arena);
    }
}

void expect_trial_passes(Trial trial) {
  Sampler sampler = {(uint64_t)trial.build.seed};
  Compiled *compiled = create_instance(&sampler, trial);
  if (compiled) {
    expect_calls_match(&sampler, trial, compiled);
    compiled_destroy(compiled);
  }
  arena_destroy(trial.program->arena);
}
