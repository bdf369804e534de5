// Runs that go wrong, and files that must survive them.
#include "fixtures.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Callbacks come every 10 steps here, so the step is not one at which the run was looked at.
START_TEST(a_loss_that_turns_nan_is_named_by_its_step_and_not_saved) {
  prepare_classifier(NULL, _i);
  Outcome outcome = FIT("--epochs=100", "--set=limit=33", "--save=run", "--save-every=10steps", "--log=log.csv");
  expect_error(outcome, 1, "nn_adam: the loss is NaN or infinity, so there was no update, in step 34 of the run");
  expect_contains(outcome.err, "run still holds step 30");
  ck_assert_double_eq(saved_value("run", "steps"), 30);
  ck_assert_int_eq(count_of(read_file("log.csv"), "\n"), 3);

  MUST_RUN("cp", "run", "before");
  expect_error(FIT("--epochs=100", "--save=run", "--resume"), 1, "in step 34 ");
  expect_error(FIT("--set=limit=0", "--save=run"), 1, "in step 1 ");
  expect_same_files("run", "before");
  expect_error(FIT("--epochs=9", "--set=limit=60", "--save=by_epoch", "--save-every=2"), 1, "still holds step 52");
}
END_TEST

// The loss is 0 where its gradient is infinite. The other output is NaN throughout, but is no loss.
START_TEST(parameters_that_are_not_finite_are_not_saved) {
  compile_net("NN_FUNCTION(train_step) {\n"
              "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(4));\n"
              "  nn_tensor loss = nn_mean(nn_mul(nn_param(\"w\", nn_zeros()), nn_sub(x, 4)));\n"
              "  nn_sgd(\"opt\", loss, .lr = 10);\n"
              "  nn_output(\"precision\", nn_sqrt(nn_sub(-1, loss)));\n"
              "  nn_output(\"loss\", loss);\n"
              "}",
              NULL, X86);
  write_file("good.csv", "x\n4\n");
  write_file("bad.csv", "x\n3e38\n"); // its gradient is finite, and the step is not
  MUST_RUN(NNCC_RUN, "fit", "net.so", "--input=good.csv", "--save=run");
  MUST_RUN("cp", "run", "before");
  expect_error(RUN(NNCC_RUN, "fit", "net.so", "--input=bad.csv", "--save=run"), 1, "w holds infinity after step 1");
  expect_error(RUN(NNCC_RUN, "fit", "net.so", "--input=bad.csv", "--save=run", "--epochs=2", "--save-every=1"), 1,
               "w holds infinity after step 1");
  expect_error(RUN(NNCC_RUN, "call", "net.so", "--input=bad.csv", "--save=run"), 1, "w holds infinity after the call");
  expect_same_files("run", "before");
}
END_TEST

START_TEST(skipped_steps_are_reported_and_a_stall_is_an_error) {
  prepare_classifier("-precision=f16", _i);
  Outcome outcome = FIT("--epochs=2", "--set=opt.loss_scale=1e8", "--save=run", "--log=log.csv");
  succeeded(outcome);
  double skipped = saved_value("run", "opt.skipped_steps");
  ck_assert_double_gt(skipped, 0);
  ck_assert_double_eq(number_after(outcome.err, "loss scaling skipped "), skipped);
  expect_contains(read_file("log.csv"), "epoch,step,loss,skipped_steps\n");
  ck_assert_double_eq(csv_cell("log.csv", 3, 4), skipped);

  MUST_RUN("cp", "run", "before");
  expect_error(FIT("--epochs=2", "--set=limit=20", "--save=run"), 1, "loss became NaN or infinite at step 21,");
  expect_error(FIT("--epochs=2", "--set=limit=0", "--set=opt.loss_scale=1e-4", "--save=run"), 1, "at step 1,");

  compile_net("NN_FUNCTION(train_step) {\n" // the loss is 0, and its gradient infinite
              "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(4), 1);\n"
              "  nn_tensor loss = nn_mean(nn_sqrt(nn_matmul(x, nn_param(\"w\", nn_zeros(1, 1)))));\n"
              "  nn_sgd(\"opt\", loss, .lr = 0.1);\n"
              "  nn_output(\"loss\", loss);\n"
              "}",
              "-precision=f16", _i);
  write_file("x.csv", "x\n1\n");
  expect_error(RUN(NNCC_RUN, "fit", "net.so", "--input=x.csv", "--epochs=100", "--save=run"), 1,
               "training has stalled");
  expect_same_files("run", "before");
}
END_TEST

#define FIT_NAN(...)                                                                                                   \
  RUN(NNCC_RUN, "fit", "net.so", "--input=x=x.idx", "--input=y=points.csv:label", "--no-shuffle", "--save=run",        \
      __VA_ARGS__)

static const char *const precisions[] = {NULL, "-precision=f16", "-precision=bf16"};

START_TEST(a_nan_in_the_data_is_placed_whether_it_is_trained_on_or_held_out) {
  prepare_classifier(precisions[_i], X86);
  succeeded(FIT("--save=run"));
  MUST_RUN("cp", "run", "before");
  MUST_RUN("python3", "-c",
           "import struct\n"
           "open('x.idx', 'wb').write(struct.pack('>4B2I200f', 0, 0, 13, 2, 100, 2, *[1] * 199, float('nan')))");
  Outcome outcomes[] = {
      FIT_NAN("--epochs=1"),
      FIT_NAN("--validate=0.2"),
      FIT_NAN("--validate=0.2", "--validate-with=train_step", "--epochs=2", "--save-every=1"),
  };
  for (int o = 0; o < 3; o++) {
    expect_error(outcomes[o], 1, o ? "val_loss became NaN or infinite after step 10," : " step 13");
    expect_contains(outcomes[o].err, "input x holds NaN at x.idx, index [99, 1]");
  }
  expect_same_files("run", "before");
  ck_assert(!exists("run.bak"));
}
END_TEST

static void expect_refusal(Outcome outcome, int status, const char *message) {
  expect_error(outcome, status, message);
  ck_assert_str_eq(outcome.out, "");
}

START_TEST(files_are_checked_before_training) {
  prepare_classifier(NULL, X86);
  ck_assert_int_eq(mkdir("folder", 0700), 0);
  ck_assert_int_eq(symlink("points.csv", "link.csv"), 0);
  ck_assert_int_eq(mkfifo("pipe", 0600), 0);
  succeeded(FIT("--save=start"));
  const char *table = read_file("points.csv"), *listing = MUST_RUN("ls", "-AR");
  expect_refusal(FIT("--save=absent/run"), 1, "--save absent/run cannot be written: No such file or directory");
  expect_refusal(FIT("--log=absent/log.csv"), 1, "--log absent/log.csv cannot be written");
  expect_refusal(FIT("--plot=net.c/curve.svg"), 1, "--plot net.c/curve.svg cannot be written");
  expect_refusal(FIT("--save=folder"), 1, "it is a folder");
  expect_refusal(FIT("--save=pipe"), 1, "it is not an ordinary file");
  expect_refusal(FIT("--save=./net.so"), 2, "would overwrite the artifact");
  expect_refusal(FIT("--log=link.csv"), 2, "--log link.csv would overwrite an input");
  expect_refusal(FIT("--load=start", "--log=start"), 2, "would overwrite the checkpoint to start from");
  expect_refusal(FIT("--save=run", "--log=folder/../run"), 2, "are the same file");
  expect_refusal(RUN(NNCC_RUN, "call", "net.so", "predict", "--input=points.csv:a,b", "--output=label=points.csv"), 2,
                 "would overwrite an input");
  ck_assert_str_eq(read_file("points.csv"), table);
  ck_assert_str_eq(MUST_RUN("ls", "-AR"), listing);
}
END_TEST

START_TEST(an_earlier_run_in_the_file_is_kept) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--epochs=3", "--save=run"));
  expect_contains(FIT("--epochs=2", "--save=run", "--save-every=1").err, "the earlier run is kept as run.bak");
  ck_assert_double_eq(saved_value("run.bak", "steps"), 39);
  ck_assert_double_eq(saved_value("run", "steps"), 26);
  succeeded(FIT("--load=run.bak", "--save=run"));
  ck_assert_double_eq(saved_value("run.bak", "steps"), 39);
  ck_assert_double_eq(saved_value("run.bak2", "steps"), 26);
  succeeded(FIT("--save=run"));
  ck_assert_double_eq(saved_value("run.bak", "steps"), 39);
  ck_assert_double_eq(saved_value("run.bak2", "steps"), 26);
  ck_assert_double_eq(saved_value("run.bak3", "steps"), 52);
}
END_TEST

START_TEST(an_earlier_log_is_kept_and_backups_are_announced) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--epochs=3", "--save=run", "--log=log"));
  const char *first = read_file("log");
  const char *screen = succeeded(run_on_terminal(FIT_WORDS("--epochs=2", "--save=run", "--log=log"), 100));
  expect_contains(screen, "run exists, and will be kept as run.bak ");
  expect_contains(screen, "log exists, and will be kept as log.bak ");
  expect_contains(strstr(screen, "will be kept as log.bak"), "epoch 1/2  loss");
  const char *second = read_file("log");
  succeeded(FIT("--log=log"));
  ck_assert_str_eq(read_file("log.bak"), first);
  ck_assert_str_eq(read_file("log.bak2"), second);
  ck_assert_int_eq(count_of(read_file("log"), "\n"), 2);
}
END_TEST

START_TEST(a_file_that_fails_later_does_not_lose_the_run) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--epochs=2", "--save=whole"));
  expect_error(FIT("--epochs=2", "--save=run", "--log=/dev/full"), 1, "cannot write /dev/full");
  expect_same_files("run", "whole");

  const char *longest = arena_format(test_arena(), "%0*d", NAME_MAX, 0); // so that it can have no backup
  write_file(longest, "earlier");
  expect_error(FIT("--epochs=2", "--save", longest), 1, "saved the run as ./net-step-26.safetensors");
  expect_error(FIT("--log", longest), 1, "cannot keep the earlier");
  ck_assert_str_eq(read_file(longest), "earlier");
  expect_same_files("net-step-26.safetensors", "whole");

  MUST_RUN("sh", "-c",
           NNCC_RUN
           " fit net.so --input x=points.csv:a,b --input y=points.csv:label --epochs 1000 --save piped | true");
  ck_assert_double_eq(saved_value("piped", "steps"), 13000);
}
END_TEST

void add_safety_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_loss_that_turns_nan_is_named_by_its_step_and_not_saved, X86, TARGETS);
  tcase_add_test(tests, parameters_that_are_not_finite_are_not_saved);
  tcase_add_loop_test(tests, skipped_steps_are_reported_and_a_stall_is_an_error, X86, TARGETS);
  tcase_add_loop_test(tests, a_nan_in_the_data_is_placed_whether_it_is_trained_on_or_held_out, 0, 3);
  tcase_add_test(tests, an_earlier_log_is_kept_and_backups_are_announced);
  tcase_add_test(tests, files_are_checked_before_training);
  tcase_add_test(tests, an_earlier_run_in_the_file_is_kept);
  tcase_add_test(tests, a_file_that_fails_later_does_not_lose_the_run);
}
