// Compiled code and the reference each train tanh_mlp by themselves, and stay together.
#include "models.h"
#include "reference/reference.h"
#include "reference/sample.h"
#include "support/compiled.h"
#include "support/shell.h"

#include <math.h>

enum { ROWS = 16, WIDTH = 4, STEPS = 100, SEED = 1 };

static double normal(Sampler *sampler) {
  double radius = sqrt(-2 * log(sample_between(sampler, 0x1p-24, 1)));
  return radius * cos(sample_between(sampler, 0, 2 * M_PI));
}

static void make_batch(float x[ROWS][WIDTH], float y[ROWS]) {
  static const double weights[WIDTH] = {2, -1, 0.5, 3};
  Sampler sampler = {SEED};
  for (int row = 0; row < ROWS; row++) {
    double target = 0.1 * normal(&sampler);
    for (int i = 0; i < WIDTH; i++) {
      x[row][i] = (float)normal(&sampler);
      target += weights[i] * x[row][i];
    }
    y[row] = (float)target;
  }
}

static void expect_same_falling_losses(const Program *program, Compiled *compiled) {
  const Graph *train_step = program->functions.items[0];
  float x[ROWS][WIDTH], y[ROWS], loss = 0, first_loss = 0;
  make_batch(x, y);
  Scalar exact_loss, fault;
  Scalar *arguments[] = {load_scalars(test_arena(), TYPE_F32, x, ROWS * WIDTH),
                         load_scalars(test_arena(), TYPE_F32, y, ROWS), &exact_loss, &fault};
  Reference *reference = reference_create(program, SEED);
  for (int step = 0; step < STEPS; step++) {
    compiled_call(compiled, train_step, with_rows(ROWS), (void *[]){x, y, &loss});
    reference_call(reference, train_step, with_rows(ROWS), arguments);
    ck_assert_msg(fabs(loss - exact_loss.real) <= 1e-4 * exact_loss.real, "step %d: the loss is %.9g, not %.9g", step,
                  loss, exact_loss.real);
    first_loss = step == 0 ? loss : first_loss;
  }
  ck_assert_float_gt(first_loss / loss, 100);
  reference_destroy(reference);
}

static const Build builds[] = {{.cpu = AVX2, .seed = SEED},
                               {.cpu = AVX512, .seed = SEED},
                               {.cpu = AVX2, .unoptimized = true, .seed = SEED},
                               {.cpu = GPU, .seed = SEED}};

START_TEST(tanh_mlp_follows_the_reference_as_its_loss_falls) {
  Program *program = record_model("tanh_mlp");
  Compiled *compiled = compiled_create(program, builds[_i]);
  if (compiled) {
    expect_same_falling_losses(program, compiled);
    compiled_destroy(compiled);
  }
  arena_destroy(program->arena);
}

void add_training_tests(TCase *tests) {
  tcase_add_loop_test(tests, tanh_mlp_follows_the_reference_as_its_loss_falls, 0, COUNT_OF(builds));
}
