// The models on the simulator, beside the reference and beside x86.
#include "models.h"
#include "reference/sample.h"
#include "sim/control.h"

#include <nncc/runtime.h>

#include <math.h>
#include <stdlib.h>

START_TEST(a_model_passes_verify) {
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  expect_contains(MUST_RUN(NNCC, model_at(_i), "-target", "nvptx", "-verify=2"),
                  "The sm_80 code matches the reference");
}

static nncc_model *open_model(const char *name, const char *target) {
  const char *artifact = arena_format(test_arena(), "%s.so", target);
  MUST_RUN(NNCC, model_named(name), "-target", target, "-o", artifact);
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = 1;
  nncc_model *model = NULL;
  ck_assert_msg(nncc_open(artifact, &options, &model) == NNCC_OK, "%s", nncc_error());
  return model;
}

enum { MOST_ARGUMENTS = 4 };

// Takes a step on a batch that is always the same, with floats in [0, 1] and labels of 0. The outputs are scalars.
static int train(nncc_model *model, float *losses) {
  const nncc_function_info *step = nncc_find_function(model, "train_step");
  const void *inputs[MOST_ARGUMENTS];
  Sampler sampler = {1};
  for (int i = 0; i < step->input_count; i++) {
    float *data = arena_allocate(test_arena(), step->inputs[i]->bytes);
    for (size_t at = 0; step->inputs[i]->type == NNCC_F32 && at < step->inputs[i]->bytes / sizeof(float); at++)
      data[at] = (float)sample_between(&sampler, 0, 1);
    inputs[i] = data;
  }
  void *outputs[MOST_ARGUMENTS] = {losses, losses + 1, losses + 2, losses + 3};
  nncc_status status =
      nncc_call(model, step->name, step->max_rows, inputs, step->input_count, outputs, step->output_count);
  ck_assert_msg(status == NNCC_OK, "%s", nncc_error());
  return step->output_count;
}

static const struct {
  const char *name;
  int steps;
} runs[] = {{"tanh_mlp", 100}, {"gan", 100}, {"vae", 20}};

// Nothing passes between the two but the seed, so the initial values and every random draw must agree as well.
START_TEST(a_run_follows_that_on_x86) {
  nncc_model *gpu = open_model(runs[_i].name, "nvptx"), *x86 = open_model(runs[_i].name, "x86");
  float got[MOST_ARGUMENTS] = {0}, wanted[MOST_ARGUMENTS] = {0}, first = 0;
  for (int step = 0; step < runs[_i].steps; step++) {
    train(gpu, got);
    for (int i = train(x86, wanted) - 1; i >= 0; i--)
      ck_assert_msg(fabsf(got[i] - wanted[i]) <= 1e-4 * fabsf(wanted[i]), "step %d: %.9g, and %.9g on x86", step,
                    got[i], wanted[i]);
    first = step == 0 ? got[0] : first;
  }
  ck_assert_float_gt(fabsf(got[0] / first - 1), 0.01);
  ck_assert_str_eq(read_declarations("nvptx.h"), read_declarations("x86.h"));
  nncc_close(gpu);
  nncc_close(x86);
}

static const char *const large_models[] = {"mlp_big", "mnist"};

START_TEST(a_large_step_is_few_kernels_that_use_memory_well) {
  nncc_model *model = open_model(large_models[_i], "nvptx");
  float losses[MOST_ARGUMENTS];
  nncc_sim_reset_counts();
  train(model, losses);
  nncc_sim_counts counts = nncc_sim_get_counts();
  ck_assert_int_eq(counts.graph_launches, 1);
  ck_assert_int_le(counts.kernels, 12);
  ck_assert_int_le(counts.uncoalesced_accesses + counts.bank_conflicts, counts.instructions / 1000);
  nncc_close(model);
}

void add_models_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_model_passes_verify, 0, count_models());
  tcase_add_loop_test(tests, a_run_follows_that_on_x86, 0, COUNT_OF(runs));
  tcase_add_loop_test(tests, a_large_step_is_few_kernels_that_use_memory_well, 0, COUNT_OF(large_models));
}
