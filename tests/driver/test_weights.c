// -weights
#include "fixtures.h"

#include <nncc/runtime.h>

#define BODY                                                                                                           \
  "nn_tensor x = nn_batch_norm(\"bn\", nn_linear(\"body\", nn_input(\"x\", NN_F32, 2, 64), 32), .training = false);\n"
#define BASE "NN_FUNCTION(run) {\n" BODY "nn_output(\"y\", x);\n}\n"
#define TUNED(declarations)                                                                                            \
  "NN_FUNCTION(run) {\n" declarations "nn_freeze(\"body.*\");\n" BODY                                                  \
  "nn_adam(\"opt\", nn_mean(nn_linear(\"head\", x, 1)));\n}\n"

typedef struct {
  float body[32][64], mean[32], head[32];
} Weights;

static Weights weights_of(const char *artifact, uint64_t seed) {
  nncc_model *model = NULL;
  Weights weights = {0};
  ck_assert_int_eq(nncc_open(artifact, NULL, &model), NNCC_OK);
  ck_assert_int_eq(nncc_reset(model, seed), NNCC_OK);
  ck_assert_int_eq(nncc_get(model, "body.weight", weights.body, sizeof weights.body), NNCC_OK);
  ck_assert_int_eq(nncc_get(model, "bn.running_mean", weights.mean, sizeof weights.mean), NNCC_OK);
  nncc_get(model, "head.weight", weights.head, sizeof weights.head); // the base has none
  nncc_close(model);
  return weights;
}

// Its weights are the draws of that seed.
static void save_base(uint64_t seed) {
  write_model("base.c", BASE);
  MUST_RUN(NNCC, "base.c");
  nncc_model *model = NULL;
  ck_assert_int_eq(nncc_open("base.so", NULL, &model), NNCC_OK);
  ck_assert_int_eq(nncc_reset(model, seed), NNCC_OK);
  ck_assert_int_eq(nncc_set(model, "bn.running_mean", (float[32]){[5] = 7}, sizeof(float[32])), NNCC_OK);
  ck_assert_int_eq(nncc_save(model, "base.safetensors"), NNCC_OK);
  nncc_close(model);
}

START_TEST(a_checkpoint_gives_the_initial_values_under_any_seed) {
  save_base((uint64_t)_i);
  write_model("m.c", TUNED("nn_optional(\"head.*\");\n"));
  MUST_RUN(NNCC, "m.c", "-weights", "base.safetensors", "-verify", "-o", "m.so");
  Weights base = weights_of("base.so", (uint64_t)_i), first = weights_of("m.so", 8), second = weights_of("m.so", 9);
  ck_assert_mem_eq(first.body, base.body, sizeof base.body);
  ck_assert_mem_eq(second.body, base.body, sizeof base.body);
  ck_assert_float_eq(first.mean[5], 7);
  ck_assert_float_ne(first.head[0], second.head[0]);
}

START_TEST(a_frozen_layer_then_stays_in_flash) {
  save_base(0);
  write_model("m.c", TUNED("nn_optional(\"head.*\");\n"));
  const char *target = "-target=thumbv7em-none-eabihf", *weights = "-weights=base.safetensors";
  expect_contains(MUST_RUN(NNCC, "m.c", target, weights, "-emit=schedule"), "8192 bytes in flash");
  expect_contains(MUST_RUN(NNCC, "m.c", target, weights, "-frozen=i8", "-emit=schedule"), "2048 bytes in flash");
}

START_TEST(a_checkpoint_that_does_not_fit_is_refused) {
  save_base(0);
  write_model("m.c", TUNED(""));
  expect_failure(RUN(NNCC, "m.c", "-weights", "base.safetensors"),
                 "does not fit m: it lacks head.bias, head.weight; in the model");
  expect_failure(RUN(NNCC, "m.c", "-weights", "absent.safetensors"), "absent.safetensors: No such file");
  write_model("m.c",
              "NN_FUNCTION(run) { nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, 1, 9000), 9000)); }");
  expect_failure(RUN(NNCC, "m.c", "-weights", "base.safetensors"), "at most 134217728 bytes, not 324036000");
}

START_TEST(narrow_weights_are_as_a_load_makes_them) {
  save_base(2);
  write_model("m.c", TUNED("nn_optional(\"head.*\");\n"));
  const char *frozen = _i ? "-frozen=i8" : "-frozen=f16";
  MUST_RUN(NNCC, "m.c", frozen, "-weights", "base.safetensors", "-o", "baked.so");
  MUST_RUN(NNCC, "m.c", frozen);
  nncc_model *model = NULL;
  Weights loaded = {0}, baked = weights_of("baked.so", 5);
  ck_assert_int_eq(nncc_open("m.so", NULL, &model), NNCC_OK);
  ck_assert_int_eq(nncc_load(model, "base.safetensors", NNCC_LOAD_WEIGHTS), NNCC_OK);
  ck_assert_int_eq(nncc_get(model, "body.weight", loaded.body, sizeof loaded.body), NNCC_OK);
  ck_assert_mem_eq(baked.body, loaded.body, sizeof loaded.body);
  nncc_close(model);

  ck_assert_int_eq(nncc_open("base.so", NULL, &model), NNCC_OK);
  ck_assert_int_eq(nncc_set(model, "body.weight", (float[32][64]){{1e6F}}, sizeof loaded.body), NNCC_OK);
  ck_assert_int_eq(nncc_save(model, "large.safetensors"), NNCC_OK);
  nncc_close(model);
  expect_failure(RUN(NNCC, "m.c", "-frozen=f16", "-weights=large.safetensors"), "which -frozen f16 cannot store");
}

void add_weights_tests(TCase *tests) {
  tcase_add_loop_test(tests, narrow_weights_are_as_a_load_makes_them, 0, 2);
  tcase_add_loop_test(tests, a_checkpoint_gives_the_initial_values_under_any_seed, 0, 3);
  tcase_add_test(tests, a_frozen_layer_then_stays_in_flash);
  tcase_add_test(tests, a_checkpoint_that_does_not_fit_is_refused);
}
