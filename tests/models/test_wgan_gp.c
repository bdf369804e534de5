#include "instances.h"
#include "reference/sample.h"

#include <math.h>

enum { BATCH = 64, STEPS = 4000, SHOWN = 1000, SECTORS = 8 };

// Without the penalty's own gradient, the critic's slope would grow without end.
START_TEST(the_penalty_holds_the_critic_while_the_generator_finds_a_ring) {
  nncc_model *model = open_model(SOURCE_DIR "/models/wgan_gp.c", "-O2");
  Sampler sampler = {1};
  float real[BATCH][2], penalty = INFINITY;
  for (int step = 0; step < STEPS; step++) {
    for (int row = 0; row < BATCH; row++) {
      double angle = sample_between(&sampler, 0, 2 * M_PI);
      real[row][0] = (float)(2 * cos(angle));
      real[row][1] = (float)(2 * sin(angle));
    }
    expect_ok(nncc_call(model, "train_step", BATCH, INPUTS(real), OUTPUTS(NULL, NULL, &penalty)));
  }
  ck_assert_float_lt(penalty, 1);

  float x[SHOWN][2];
  expect_ok(nncc_call(model, "sample", SHOWN, NULL, 0, OUTPUTS(x)));
  int near[SECTORS] = {0};
  for (int i = 0; i < SHOWN; i++)
    near[(int)((atan2f(x[i][1], x[i][0]) / M_PI + 1) * SECTORS / 2) % SECTORS] +=
        fabsf(hypotf(x[i][0], x[i][1]) - 2) < 0.5;
  for (int sector = 0; sector < SECTORS; sector++)
    ck_assert_int_gt(near[sector], SHOWN / SECTORS / 2);
  nncc_close(model);
}

void add_wgan_gp_tests(TCase *tests) {
  tcase_add_test(tests, the_penalty_holds_the_critic_while_the_generator_finds_a_ring);
}
