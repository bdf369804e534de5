#include "instances.h"
#include "reference/sample.h"

#include <math.h>

enum { BATCH = 3, STEPS = 4 }; // as small_model has them

// Each sequence is noise, and its target is that noise one step late. So a call's first target is in the call before.
typedef struct {
  Sampler sampler;
  float x[BATCH][STEPS], y[BATCH][STEPS];
} Echo;

static void advance(Echo *echo) {
  for (int row = 0; row < BATCH; row++)
    for (int t = 0; t < STEPS; t++) {
      echo->y[row][t] = echo->x[row][(t + STEPS - 1) % STEPS];
      echo->x[row][t] = (float)sample_between(&echo->sampler, -1, 1);
    }
}

// The mean squared error at the first step of a call
static double first_error(nncc_model *model, Echo *echo, bool forget) {
  enum { CALLS = 50 };
  double total = 0;
  for (int call = 0; call < CALLS; call++) {
    advance(echo);
    if (forget)
      expect_ok(nncc_call(model, "reset", 0, NULL, 0, NULL, 0));
    float y[BATCH][STEPS];
    expect_ok(nncc_call(model, "predict", 0, INPUTS(echo->x), OUTPUTS(y)));
    for (int row = 0; row < BATCH; row++)
      total += pow(y[row][0] - echo->y[row][0], 2);
  }
  return total / (CALLS * BATCH);
}

static const char *const targets[] = {"-target=x86", "-target=nvptx"};

START_TEST(the_state_carries_from_call_to_call_until_a_reset) {
  nncc_model *model = open_model(small_model("gru"), targets[_i]);
  Echo echo = {.sampler = {1}};
  for (int call = 0; call < 150; call++) {
    advance(&echo);
    expect_ok(nncc_call(model, "train_step", 0, INPUTS(echo.x, echo.y), OUTPUTS(NULL)));
  }
  ck_assert_double_lt(first_error(model, &echo, false), 0.03);
  ck_assert_double_gt(first_error(model, &echo, true), 0.25); // a guess has the noise's variance, 1/3
  nncc_close(model);
}

void add_gru_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_state_carries_from_call_to_call_until_a_reset, 0, COUNT_OF(targets));
}
