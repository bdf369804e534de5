// Each model trains for a few steps beside the reference. nvptx.models does so for f32 on the simulator.
#include "instances.h"

#include <stdbool.h>
#include <stdlib.h>

static const char *const models[] = {"cnn", "resnet", "gpt", "wgan_gp", "gru"};

static const struct {
  const char *target, *precision;
} builds[] = {{"x86", "f32"}, {"x86", "bf16"}, {"x86", "f16"}, {"nvptx", "bf16"}, {"nvptx", "f16"}};

START_TEST(a_model_follows_the_reference) {
  const char *model = models[_i / COUNT_OF(builds)];
  const char *target = builds[_i % COUNT_OF(builds)].target, *precision = builds[_i % COUNT_OF(builds)].precision;
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  Outcome outcome = RUN(NNCC, small_model(model), "-target", target, "-precision", precision, "-verify=3");
  ck_assert_msg(outcome.status == 0, "%s for %s in %s: %.2000s%.1000s", model, target, precision, outcome.out,
                outcome.err);
  expect_contains(outcome.out, "matches the reference");
}

void add_reference_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_model_follows_the_reference, 0, COUNT_OF(models) * COUNT_OF(builds));
}
