// Signals, and going on with a run.
#include "fixtures.h"

#include <signal.h>

#define RUN_OF_FOUR "--epochs=4", "--validate=0.2", "--seed=3"

START_TEST(an_interrupted_run_resumes_as_the_unbroken_one) {
  prepare_classifier(NULL, _i);
  succeeded(FIT(RUN_OF_FOUR, "--save=whole", "--log=whole.csv"));
  const int signals[][3] = {{SIGINT}, {SIGTERM}, {SIGHUP}, {SIGINT, SIGINT}};
  for (int s = 0; s < 4; s++) {
    Outcome outcome = run_with_signals(FIT_WORDS(RUN_OF_FOUR, "--save=run", "--log=run.csv", "--resume"), signals[s]);
    ck_assert_int_eq(outcome.status, 128 + signals[s][0]);
    ck_assert_double_eq(number_after(outcome.err, "interrupted in epoch 1, after step "), s + 1);
    expect_contains(outcome.out, "--resume goes on from there");
  }
  expect_contains(succeeded(FIT(RUN_OF_FOUR, "--save=run", "--log=run.csv", "--resume")), "resuming run after step 4");
  expect_same_files("run", "whole");
  expect_same_files("run.csv", "whole.csv");
  ck_assert(!exists("run.bak"));
}
END_TEST

START_TEST(an_interruption_saves_even_without_a_file_to_save_to) {
  prepare_classifier(NULL, X86);
  succeeded(FIT(RUN_OF_FOUR, "--save=whole"));
  write_file("net-step-1.safetensors", "taken");
  Outcome outcome = run_with_signals(FIT_WORDS(RUN_OF_FOUR), (int[]){SIGINT, 0});
  ck_assert_int_eq(outcome.status, 130);
  expect_contains(outcome.err, "--resume ./net-step-1-2.safetensors");
  succeeded(FIT(RUN_OF_FOUR, "--resume", "net-step-1-2.safetensors"));
  expect_same_files("net-step-1-2.safetensors", "whole");
  ck_assert_str_eq(read_file("net-step-1.safetensors"), "taken");
}
END_TEST

// As after a kill, which leaves a log that is ahead of the checkpoint.
START_TEST(the_log_is_cut_back_to_the_checkpoint) {
  prepare_classifier(NULL, X86);
  succeeded(FIT(RUN_OF_FOUR, "--save=whole", "--log=whole.csv"));
  succeeded(FIT(RUN_OF_FOUR, "--epochs=2", "--save=run"));
  write_file("run.csv", arena_format(test_arena(), "%s5,5", read_file("whole.csv")));
  const char *out = succeeded(FIT(RUN_OF_FOUR, "--save=run", "--log=run.csv", "--resume"));
  expect_same_files("run", "whole");
  expect_same_files("run.csv", "whole.csv");
  expect_contains(out, "  step 10  "); // the curve starts with the logged epochs

  expect_contains(FIT(RUN_OF_FOUR, "--save=run", "--resume", "--plot=run.svg").err, "run.svg is not written");
  Outcome again = FIT(RUN_OF_FOUR, "--save=run", "--log=run.csv", "--resume", "--plot=run.svg");
  succeeded(again);
  ck_assert_int_eq(count_of(read_file("run.svg"), "<circle"), 8);
  expect_contains(again.err, "run has finished its 4 epochs");
  expect_same_files("run.csv", "whole.csv");
}
END_TEST

START_TEST(another_run_is_not_resumed) {
  prepare_classifier(NULL, X86);
  succeeded(FIT("--epochs=2", "--save=run", "--log=run.csv"));
  MUST_RUN("cp", "run", "before");
  const char *log = read_file("run.csv");
  expect_error(FIT("--epochs=3", "--save=run", "--resume", "--log=run.csv", "--batch-size=4"), 1, "batch");
  expect_error(FIT("--epochs=3", "--save=run", "--resume", "--validate=0.1"), 1,
               "100 rows, and now there are 90; give the same inputs and the same --validate");
  expect_error(FIT("--epochs=3", "--save=run", "--resume", "--log=net.c"), 1, "net.c is not this run's log");
  expect_error(FIT("--resume=absent"), 1, "absent");
  MUST_RUN(NNCC_RUN, "call", "net.so", "eval_step", POINTS, "--save=fresh");
  expect_error(FIT("--resume=fresh"), 1, "fresh holds no run to resume");
  expect_same_files("run", "before");
  ck_assert_str_eq(read_file("run.csv"), log);
}
END_TEST

#define FIXTURES SOURCE_DIR "/tests/runner/fixtures/"
#define FIT_LINE(input, ...) RUN(NNCC_RUN, "fit", "net.so", "--input", input, "--validate=0.2", __VA_ARGS__)

static void prepare_line(const char *optimizer) {
  write_file("x.csv", "x\n1\n2\n3\n4\n5\n");
  MUST_RUN(NNCC, FIXTURES "line.c", "-o", "net.so", arena_format(test_arena(), "-DOPTIMIZER=%s", optimizer));
}

START_TEST(another_optimizer_or_other_values_are_not_resumed) {
  prepare_line("nn_adam");
  succeeded(FIT_LINE("x.csv", "--save=run"));
  write_file("other.csv", "x\n2\n1\n4\n3\n5\n");
  expect_error(FIT_LINE("other.csv", "--epochs=2", "--resume=run"), 1, "input x (other.csv) has other values");
  expect_error(FIT_LINE("x.csv", "--epochs=2", "--resume=run", "--no-shuffle"), 1, "shuffle");
  MUST_RUN("python3", "-c", "open('x.idx', 'wb').write(bytes([0, 0, 8, 1, 0, 0, 0, 5, 1, 2, 3, 4, 5]))");
  succeeded(FIT_LINE("x.idx", "--epochs=2", "--resume=run"));

  prepare_line("nn_adamw");
  expect_error(FIT_LINE("x.csv", "--epochs=3", "--resume=run"), 1, "opt is an nn_adamw, and was an nn_adam");
  succeeded(FIT_LINE("other.csv", "--load=run", "--save=run"));
  succeeded(FIT_LINE("other.csv", "--epochs=2", "--resume=run"));
  prepare_classifier(NULL, X86);
  expect_contains(FIT("--resume=run").err, "--resume needs the program that it had");
}
END_TEST

START_TEST(a_run_from_version_1_goes_on) {
  prepare_line("nn_sgd");
  MUST_RUN("cp", FIXTURES "version1.safetensors", "run");
  MUST_RUN("cp", FIXTURES "version1.csv", "log");
  expect_error(FIT_LINE("x.csv", "--epochs=4", "--resume=run"), 1, "another optimizer");
  prepare_line("nn_adam");
  succeeded(FIT_LINE("x.csv", "--load=run"));
  succeeded(FIT_LINE("x.csv", "--epochs=4", "--resume=run", "--log=log"));
  succeeded(FIT_LINE("x.csv", "--epochs=4", "--save=whole", "--log=whole.csv"));
  expect_contains(read_file("log"), read_file(FIXTURES "version1.csv"));
  ck_assert_double_eq_tol(csv_cell("log", 5, 3), csv_cell("whole.csv", 5, 3), 1e-5);
  ck_assert_double_eq_tol(saved_value("run", "w"), saved_value("whole", "w"), 1e-5);
  ck_assert(!exists("run.bak") && !exists("log.bak"));
}
END_TEST

#define RESUME(...) FIT("--epochs=2", "--save=next", __VA_ARGS__)

START_TEST(an_overruled_setting_is_noted) {
  prepare_classifier(NULL, X86);
  compile_net("NN_FUNCTION(train_step) { nn_dim n = nn_batch(8);"
              "nn_tensor x = nn_dropout(\"d\", nn_input(\"x\", NN_F32, n, 2), 0.25);"
              "nn_tensor loss = nn_cross_entropy(nn_linear(\"fc\", x, 4), nn_input(\"y\", NN_I32, n));"
              "nn_param_group(\"opt\", \"biases\", \"*.bias\", .weight_decay = 0);"
              "nn_adamw(\"opt\", loss); nn_output(\"loss\", loss); }",
              NULL, X86);
  expect_error(FIT("--set=opt.beta2=1"), 2, "--set opt.beta2 must be at least 0 and below 1, not 1");
  succeeded(FIT("--save=run", "--set=nncc.dropout.d=0.5", "--set=opt.groups.biases.weight_decay=2"));
  const char *err = RESUME("--resume=run").err;
  expect_contains(err, "the model's nncc.dropout.d with 0.5; --set nncc.dropout.d=0.25 restores");
  expect_contains(err, "the model's opt.groups.biases.weight_decay with 2;");
  ck_assert_int_eq(count_of(err, "overrules"), 2);
}
END_TEST

START_TEST(an_overruled_learning_rate_or_a_foreign_loss_scale_is_noted) {
  prepare_classifier("-precision=f16", X86);
  succeeded(FIT("--save=f16", "--set=opt.lr=0.25", "--set=opt.loss_scale=512"));
  const char *err = RESUME("--resume=f16").err;
  expect_contains(err, "f16 overrules the model's opt.lr with 0.25; --set opt.lr=0.05 restores the compiled value\n");
  ck_assert_ptr_null(strstr(err, "loss_scale"));
  ck_assert_ptr_null(strstr(RESUME("--resume=f16", "--set=opt.lr=0.1").err, "opt.lr"));
  prepare_classifier("-precision=bf16", X86);
  expect_contains(RESUME("--resume=f16").err, "with 512, which suits another precision; --set opt.loss_scale=1 ");
  succeeded(FIT("--save=bf16"));
  prepare_classifier("-precision=f16", X86);
  expect_contains(RESUME("--resume=bf16").err, "with 1, which suits another precision; --set opt.loss_scale=65536 ");
}
END_TEST

void add_resume_tests(TCase *tests) {
  tcase_add_loop_test(tests, an_interrupted_run_resumes_as_the_unbroken_one, X86, TARGETS);
  tcase_add_test(tests, an_interruption_saves_even_without_a_file_to_save_to);
  tcase_add_test(tests, the_log_is_cut_back_to_the_checkpoint);
  tcase_add_test(tests, another_run_is_not_resumed);
  tcase_add_test(tests, another_optimizer_or_other_values_are_not_resumed);
  tcase_add_test(tests, a_run_from_version_1_goes_on);
  tcase_add_test(tests, an_overruled_setting_is_noted);
  tcase_add_test(tests, an_overruled_learning_rate_or_a_foreign_loss_scale_is_noted);
}
