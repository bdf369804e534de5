// The only good copy of a file survives, and backups do not pile up.
#include "fixtures.h"

#define REGRESS(...) RUN(NNCC_RUN, "fit", "net.so", "--input=x.csv", __VA_ARGS__)

// Each epoch is one step, which multiplies w - 2 by 1 - 2 * opt.lr. The loss is that of the state before it.
static void prepare_regression(const char *more, int target) {
  write_file("x.csv", "x\n1\n3\n");
  compile_net(arena_format(test_arena(),
                           "NN_FUNCTION(train_step) {\n"
                           "  nn_tensor loss = nn_mse_loss(nn_mean(nn_input(\"x\", NN_F32, nn_batch(2))),\n"
                           "                               nn_param(\"w\", nn_zeros()));\n"
                           "  nn_sgd(\"opt\", loss, .lr = 0.25);\n"
                           "  nn_output(\"loss\", loss);\n"
                           "  %s;\n"
                           "}",
                           more),
              NULL, target);
}

static const char *files_of(const char *stem) {
  return MUST_RUN("sh", "-c", arena_format(test_arena(), "LC_ALL=C; echo %s*", stem));
}

static void keep_a_copy(void) { MUST_RUN("cp", "run", "good"); }

START_TEST(the_last_step_may_be_the_one_that_diverges) {
  prepare_regression("", _i);
  succeeded(REGRESS("--epochs=3", "--save=run"));
  keep_a_copy();
  Outcome outcome = REGRESS("--epochs=4", "--save=run", "--resume", "--set=opt.lr=1000");
  succeeded(outcome);
  expect_contains(outcome.err, "run.lowest-loss keeps an earlier state, whose loss on 2 rows is 0.0625;");
  expect_same_files("run.lowest-loss", "good");

  MUST_RUN("mv", "run.lowest-loss", "run");
  MUST_RUN(NNCC_RUN, "call", "net.so", "--input=x.csv", "--load=run", "--save=run", "--set=opt.lr=1000");
  expect_same_files("run.lowest-loss", "good");
}
END_TEST

START_TEST(a_slow_divergence_over_saves_and_restarts_leaves_the_best_state) {
  prepare_regression("", X86);
  succeeded(REGRESS("--epochs=3", "--save=run"));
  keep_a_copy();
  succeeded(REGRESS("--epochs=4", "--save=run", "--resume", "--set=opt.lr=1.01"));
  succeeded(REGRESS("--epochs=9", "--save=run", "--resume", "--save-every=1"));
  succeeded(REGRESS("--epochs=9", "--save=run", "--load=run", "--save-every=1", "--set=opt.lr=1.01"));
  ck_assert_str_eq(files_of("run"), "run run.lowest-loss\n");
  expect_same_files("run.lowest-loss", "good");

  succeeded(REGRESS("--epochs=9", "--save=run", "--load=run", "--set=opt.lr=0.25"));
  ck_assert_str_eq(files_of("run"), "run\n");
}
END_TEST

START_TEST(a_new_run_keeps_its_own_best_state_and_that_of_the_run_before) {
  prepare_regression("", X86);
  succeeded(REGRESS("--epochs=70", "--save=run", "--save-every=1", "--set=opt.lr=1.01"));
  ck_assert_double_eq(saved_value("run.lowest-loss", "opt.step"), 1);
  ck_assert_double_eq(saved_value("run.bak", "opt.step"), 59); // the last before the loss is ten times that
  MUST_RUN("cp", "run.lowest-loss", "good");
  succeeded(REGRESS("--epochs=2", "--save=run", "--save-every=1", "--set=opt.lr=1.5"));
  expect_same_files("run.lowest-loss.bak", "good");

  MUST_RUN("cp", "run.lowest-loss", "good");
  succeeded(REGRESS("--epochs=2", "--load=run.lowest-loss", "--save=run", "--save-every=1", "--set=opt.lr=2"));
  expect_same_files("run.lowest-loss", "good");
}
END_TEST

START_TEST(without_a_loss_the_size_of_the_parameters_tells) {
  compile_net("NN_FUNCTION(f) { nn_sgd(\"opt\", nn_param(\"w\", nn_zeros()), .lr = 1); }", NULL, X86);
  MUST_RUN(NNCC_RUN, "call", "net.so", "--save=run");
  MUST_RUN(NNCC_RUN, "call", "net.so", "--save=run", "--load=run");
  ck_assert_str_eq(files_of("run"), "run\n");
  keep_a_copy();
  MUST_RUN(NNCC_RUN, "call", "net.so", "--save=run", "--load=run", "--set=opt.lr=1e6");
  expect_same_files("run.lowest-loss", "good");
}
END_TEST

START_TEST(a_file_with_more_or_wider_tensors_is_kept) {
  prepare_regression("nn_output(\"n\", nn_state(\"n\", nn_cast(nn_zeros(), NN_I64)))", X86);
  succeeded(REGRESS("--save=run"));
  keep_a_copy();
  prepare_regression("nn_output(\"n\", nn_state(\"n\", nn_cast(nn_zeros(), NN_I32)))", X86);
  succeeded(REGRESS("--load=run", "--save=run"));
  expect_same_files("run.bak", "good");

  keep_a_copy();
  compile_net("NN_FUNCTION(f) { nn_output(\"y\", nn_add(nn_param(\"w\", nn_zeros()), nn_state(\"n\", nn_zeros()))); }",
              NULL, X86);
  for (int again = 0; again < 3; again++)
    MUST_RUN(NNCC_RUN, "call", "net.so", "--load=run", "--save=run");
  ck_assert_str_eq(files_of("run"), "run run.bak run.bak2\n");
  expect_same_files("run.bak2", "good");

  keep_a_copy();
  MUST_RUN("mv", "run", "run.safetensors");
  MUST_RUN(NNCC_RUN, "call", "net.so", "--output=run.safetensors");
  MUST_RUN(NNCC_RUN, "call", "net.so", "--output=run.safetensors");
  expect_same_files("run.safetensors.bak", "good");
  ck_assert(!exists("run.safetensors.bak2"));
}
END_TEST

static const char *const restarts[] = {"--resume", "--load=run", "--seed=0"};

START_TEST(restarts_do_not_pile_up_backups) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--epochs=2", "--save=run", "--log=log"));
  for (int again = 0; again < 3; again++)
    succeeded(FIT(_i ? "--epochs=2" : arena_format(test_arena(), "--epochs=%d", 3 + again), "--save=run", "--log=log",
                  "--save-every=1", restarts[_i]));
  ck_assert_str_eq(files_of("run"), "run\n");
  ck_assert_str_eq(files_of("log"), _i == 1 ? "log log.bak\n" : "log\n");
  if (_i == 1)
    ck_assert_int_eq(count_of(read_file("log.bak"), "\n"), 1 + 3 * 2);
}
END_TEST

START_TEST(rows_that_a_resumed_run_does_not_repeat_are_kept) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--epochs=1", "--save=early"));
  succeeded(FIT("--epochs=3", "--log=log"));
  const char *whole = read_file("log");
  expect_error(FIT("--epochs=3", "--resume=early", "--log=log", "--batch-size=4"), 1, "batch");
  succeeded(FIT("--epochs=4", "--resume=early", "--save=a", "--log=log"));
  ck_assert_str_eq(files_of("log"), "log\n");
  write_file("log", whole);
  succeeded(FIT("--epochs=3", "--resume=early", "--save=b", "--log=log", "--set=opt.lr=0.001"));
  ck_assert_str_eq(read_file("log.bak"), whole);
}
END_TEST

START_TEST(a_backup_keeps_its_permissions) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--save=run", "--log=log"));
  MUST_RUN("chmod", "640", "run", "log");
  succeeded(FIT("--save=run", "--log=log", "--seed=1"));
  ck_assert_str_eq(MUST_RUN("stat", "-c", "%a", "run", "run.bak", "log", "log.bak"), "640\n640\n640\n640\n");
}
END_TEST

START_TEST(a_file_is_written_by_one_run_at_a_time) {
  prepare_classifier(NULL, X86);
  write_file("log", "");
  MUST_RUN("sh", "-c", "mkdir folder; ln -s ../run folder/link; ln log hard; touch stderr.txt");
  expect_error(FIT("--save=run", "--log=folder/link"), 2, "are the same file");
  const char *listing = MUST_RUN("ls", "-AR");
  HeldRun first = hold_run(FIT_WORDS("--save=run", "--log=log"));
  const char *seconds[] = {"--save=run", "--save=folder/link", "--log=./run", "--log=hard", "--save=log", "--plot=run"};
  for (int s = 0; s < COUNT_OF(seconds); s++)
    expect_error(FIT(seconds[s]), 1, "is being written by another run");
  ck_assert_str_eq(MUST_RUN("ls", "-AR"), listing);
  succeeded(FIT("--save=other", "--log=/dev/null"));
  kill_run(first);
  succeeded(FIT("--save=run", "--log=log"));
}
END_TEST

START_TEST(a_run_outlives_its_artifact) {
  prepare_classifier(NULL, _i);
  succeeded(FIT("--save=whole", "--validate=0.2"));
  HeldRun run = hold_run(FIT_WORDS("--save=run", "--validate=0.2"));
  write_file("net.so", "");
  succeeded(release_run(run));
  expect_same_files("run", "whole");
}
END_TEST

START_TEST(a_plot_that_cannot_be_written_leaves_the_earlier_one) {
  prepare_regression("", X86);
  write_file("curve.svg", "earlier");
  Outcome outcome =
      RUN("sh", "-c",
          "ulimit -f 3; exec " NNCC_RUN " fit net.so --input x.csv --epochs 9 --save run --plot curve.svg >/dev/null");
  expect_error(outcome, 1, "cannot write curve.svg: File too large");
  ck_assert_str_eq(read_file("curve.svg"), "earlier");
  ck_assert_double_eq(saved_value("run", "opt.step"), 9);
}
END_TEST

void add_keeping_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_last_step_may_be_the_one_that_diverges, X86, TARGETS);
  tcase_add_test(tests, a_slow_divergence_over_saves_and_restarts_leaves_the_best_state);
  tcase_add_test(tests, a_new_run_keeps_its_own_best_state_and_that_of_the_run_before);
  tcase_add_test(tests, without_a_loss_the_size_of_the_parameters_tells);
  tcase_add_test(tests, a_file_with_more_or_wider_tensors_is_kept);
  tcase_add_loop_test(tests, restarts_do_not_pile_up_backups, 0, COUNT_OF(restarts));
  tcase_add_test(tests, rows_that_a_resumed_run_does_not_repeat_are_kept);
  tcase_add_test(tests, a_backup_keeps_its_permissions);
  tcase_add_test(tests, a_file_is_written_by_one_run_at_a_time);
  tcase_add_loop_test(tests, a_run_outlives_its_artifact, X86, TARGETS);
  tcase_add_test(tests, a_plot_that_cannot_be_written_leaves_the_earlier_one);
}
