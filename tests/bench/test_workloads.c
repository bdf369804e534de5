// Each model under models/ does the stated amount of work, and learns as its PyTorch twin does.
#include "bench.h"

#include <math.h>
#include <stdlib.h>

// The ranges span PyTorch's last loss over 8 seeds. One seed may well fall outside, there too, so the median of several
// is held to them. linreg's is the noise's variance, 0.25, within the spread of a last batch of 160.
static const struct {
  const char *name;
  int steps, samples;
  double gflop, lowest_loss, highest_loss;
} workloads[] = {
    {"mlp_small", 480, 15360, 0.104, 0.001, 0.09},
    {"mlp_big", 48, 6144, 7.44, 0, 0.001},
    {"vae", 160, 5120, 0.703, 49, 52},
    {"gan", 160, 10240, 0.278, 1.28, 1.48},
    {"dqn", 1001, 64064, 2.85, 0.08, 0.19},
    {"ppo", 320, 20480, 1.21, 25, 43},
    {"lora", 480, 15360, 0.359, 0.002, 0.07},
    {"conv_ae", 80, 2560, 2.80, 0.485, 0.510},
    {"linreg", 19550, 5000000, 0.040, 0.22, 0.28},
};

enum { SEEDS = 7 };

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static void expect_median_within(double values[SEEDS], double low, double high) {
  qsort(values, SEEDS, sizeof *values, compare_doubles);
  ck_assert_double_ge(values[SEEDS / 2], low);
  ck_assert_double_le(values[SEEDS / 2], high);
}

static const char *run_with_seed(const char *artifact, int seed, const char *flag) {
  return succeeded(BENCH(artifact, arena_format(test_arena(), "--seed=%d", seed), flag));
}

// The time cancels out of the two rates.
static void expect_work(const char *out, int steps, int samples, double gflop) {
  ck_assert_int_eq(value_of(out, "steps"), steps);
  ck_assert_int_eq(value_of(out, "samples"), samples);
  ck_assert_double_eq_tol(value_of(out, "gflop_per_s") / value_of(out, "steps_per_s") * steps, gflop, 0.01 * gflop);
}

START_TEST(a_workload_ends_at_the_loss_of_pytorch) {
  const char *artifact = compile_workload(workloads[_i].name, NULL);
  double losses[SEEDS];
  for (int seed = 0; seed < SEEDS; seed++) {
    const char *out = run_with_seed(artifact, seed, NULL);
    expect_work(out, workloads[_i].steps, workloads[_i].samples, workloads[_i].gflop);
    losses[seed] = value_of(out, "last_loss");
  }
  expect_median_within(losses, workloads[_i].lowest_loss, workloads[_i].highest_loss);
}
END_TEST

START_TEST(the_loss_of_tanh_mlp_falls_as_in_pytorch) {
  const char *artifact = compile_workload("tanh_mlp", NULL);
  double falls[SEEDS];
  for (int seed = 0; seed < SEEDS; seed++) {
    const char *out = run_with_seed(artifact, seed, "--verbose");
    ck_assert_int_eq(value_of(out, "steps"), 100);
    ck_assert_int_eq(value_of(out, "samples"), 1600);
    falls[seed] = value_of(out, "mean_loss") / value_of(out, "last_loss");
  }
  expect_median_within(falls, 36, 560);
}
END_TEST

START_TEST(mnist_learns_fashion_mnist_in_one_epoch) {
  const char *out = succeeded(BENCH(compile_workload("mnist", NULL)));
  expect_work(out, 1500, 48000, 22.1);
  ck_assert_double_ge(value_of(out, "validation_accuracy"), 0.79);
  ck_assert_double_eq(value_of(out, "last_loss"), value_of(out, "validation_loss"));
  // Training's figures are means over the epoch, so they include its ignorant start.
  ck_assert_double_gt(value_of(out, "train_loss"), value_of(out, "validation_loss"));
  ck_assert_double_eq_tol(value_of(out, "train_accuracy"), 0.78, 0.02);
}
END_TEST

START_TEST(dqn_follows_the_compiled_batch_and_repeats_itself) {
  const char *artifact = compile_workload("dqn", "-DBATCH=24");
  const char *out = succeeded(BENCH(artifact, "--samples=100"));
  ck_assert_int_eq(value_of(out, "steps"), 77);
  ck_assert_int_eq(value_of(out, "samples"), 77 * 24);
  ck_assert_double_eq(value_of(succeeded(BENCH(artifact, "--samples=100", "--runs=3")), "last_loss"),
                      value_of(out, "last_loss"));
  ck_assert_int_eq(value_of(succeeded(BENCH(artifact, "--samples=100", "--batch-size=5")), "samples"), 96 * 5);
  expect_error(BENCH(artifact, "--samples=23"), 1, "23 transitions never fill a batch of 24");

  Outcome outcome = BENCH(artifact, "--samples=100", "--epochs=2", "--warmup-epochs=2", "--verbose");
  ck_assert_int_eq(value_of(succeeded(outcome), "steps"), 77);
  expect_matches(outcome.err, "note: --epochs does not.*note: --warmup-epochs does not.*note: --verbose does not");
}
END_TEST

START_TEST(ppo_takes_a_short_last_rollout) {
  const char *out =
      succeeded(BENCH(compile_workload("ppo", "-DBATCH=100"), "--samples=1150", "--epochs=2", "--verbose"));
  ck_assert_int_eq(value_of(out, "steps"), 2 * (11 + 2));
  ck_assert_int_eq(value_of(out, "samples"), 2 * 1150);
  expect_matches(out, "epoch=4 mean_loss=[0-9.]+\n$");
}
END_TEST

// Cut down, to be quick. Their labels are random, so the loss stays near that of a guess.
static const struct {
  const char *name, *flag;
  int steps, samples, classes;
} deep_workloads[] = {
    {"cnn", "-DCHANNELS=4", 16, 1024, 10},
    {"resnet", "-DCHANNELS=4", 6, 192, 10},
    {"gpt", "-DLAYERS=0", 8, 128, 256},
};

START_TEST(a_deep_workload_takes_a_few_steps_on_noise) {
  Outcome outcome = BENCH(compile_workload(deep_workloads[_i].name, deep_workloads[_i].flag));
  ck_assert_int_eq(value_of(succeeded(outcome), "steps"), deep_workloads[_i].steps);
  ck_assert_int_eq(value_of(outcome.out, "samples"), deep_workloads[_i].samples);
  ck_assert_double_eq_tol(value_of(outcome.out, "last_loss"), log(deep_workloads[_i].classes), 0.2);
  ck_assert_str_eq(outcome.err, "");
}
END_TEST

void add_workloads_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_workload_ends_at_the_loss_of_pytorch, 0, COUNT_OF(workloads));
  tcase_add_test(tests, the_loss_of_tanh_mlp_falls_as_in_pytorch);
  tcase_add_test(tests, mnist_learns_fashion_mnist_in_one_epoch);
  tcase_add_test(tests, dqn_follows_the_compiled_batch_and_repeats_itself);
  tcase_add_test(tests, ppo_takes_a_short_last_rollout);
  tcase_add_loop_test(tests, a_deep_workload_takes_a_few_steps_on_noise, 0, COUNT_OF(deep_workloads));
}
