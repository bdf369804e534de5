// The flags of nncc-bench, and the form of what it prints.
#include "bench.h"

#include <stdio.h>

#define NUMBER "[0-9.]+(e[-+][0-9]+)?"

START_TEST(help_and_version_need_no_artifact) {
  expect_contains(MUST_RUN(NNCC_BENCH, "--help"), "usage: nncc-bench");
  expect_matches(MUST_RUN(NNCC_BENCH, "--version"), "^nncc-bench [0-9]+\\.[0-9]+\\.[0-9]+\n$");
  expect_error(RUN(NNCC_BENCH), 2, "no artifact given");
}
END_TEST

static const struct {
  const char *flag, *message;
} mistakes[] = {
    {"--runs=0", "--runs takes a whole number from 1"},
    {"--runs=2x", "not '2x'"},
    {"--runs=", "not ''"},
    {"--threads=-1", "--threads takes a whole number from 1"},
    {"--device=-1", "--device takes 'all' or a GPU's number"},
    {"--device=first", "not 'first'"},
    {"--list-devices", "--list-devices takes no other argument"},
    {"--epochs=1.5", "--epochs takes"},
    {"--warmup-epochs=-1", "--warmup-epochs takes a whole number from 0"},
    {"--samples=1e6", "--samples takes"},
    {"--batch-size=0", "--batch-size takes"},
    {"--seed=99999999999999999999", "--seed takes"},
    {"--samples", "--samples needs a value"},
    {"--data=", "--data needs a folder"},
    {"--json=yes", "'--json=yes' takes no value"},
    {"--fast", "unknown option '--fast'"},
    {"-x", "unknown option '-x'"},
};

START_TEST(a_mistaken_flag_is_named) { expect_error(BENCH("any.so", mistakes[_i].flag), 2, mistakes[_i].message); }
END_TEST

START_TEST(text_has_the_time_and_loss_and_then_the_rates) {
  const char *artifact = compile_workload("linreg", NULL);
  Outcome outcome = BENCH(artifact, "--samples", "1000", "--epochs", "2", "--threads", "2", "--verbose");
  expect_matches(succeeded(outcome),
                 "^\\[linreg\\] train_ms=[0-9]+\\.[0-9]{3} last_loss=" NUMBER "\n"
                 "  steps=8 samples=2000 steps_per_s=" NUMBER " samples_per_s=" NUMBER " gflop_per_s=" NUMBER
                 " peak_gflop_per_s=" NUMBER " share_of_peak=" NUMBER " threads=2\n"
                 "  epoch=1 mean_loss=" NUMBER "\n  epoch=2 mean_loss=" NUMBER "\n$");
  ck_assert_str_eq(outcome.err, "");

  outcome = BENCH(artifact, "--epochs=1", "--data=anywhere");
  expect_contains(succeeded(outcome), "[linreg]");
  expect_contains(outcome.err, "linreg.so: note: --data does not apply");
  expect_error(RUN("sh", "-c", "\"$0\" --epochs=1 linreg.so >/dev/full", NNCC_BENCH), 1, "cannot write the results");
}
END_TEST

START_TEST(sizes_follow_the_artifact_and_the_flags) {
  const char *artifact = compile_workload("mlp_small", "-DBATCH=48");
  ck_assert_int_eq(value_of(succeeded(BENCH(artifact)), "steps"), 30 * 11);
  ck_assert_int_eq(value_of(succeeded(BENCH(artifact, "--batch-size=7", "--samples=50")), "steps"), 30 * 8);
  ck_assert_int_eq(value_of(succeeded(BENCH(artifact, "--samples=1", "--epochs=3")), "samples"), 3);
  expect_error(BENCH(artifact, "--batch-size=49"), 1, "compile the model with -DBATCH=49");
}
END_TEST

START_TEST(a_workload_can_have_its_functions_timed_alone) {
  expect_json(succeeded(BENCH_FUNCTIONS("--functions", "--json", compile_workload("linreg", NULL))),
              "[r['function'] for r in records if r['call_us'] > 0] == ['train_step', 'predict']");
}
END_TEST

START_TEST(every_run_starts_from_the_initial_state) {
  const char *artifact = compile_workload("mlp_small", NULL);
  double loss = value_of(succeeded(BENCH(artifact, "--epochs=2")), "last_loss");
  ck_assert_double_eq(value_of(succeeded(BENCH(artifact, "--epochs=2", "--runs=3", "--warmup-epochs=5")), "last_loss"),
                      loss);
  ck_assert_double_ne(value_of(succeeded(BENCH(artifact, "--epochs=2", "--seed=1")), "last_loss"), loss);
}
END_TEST

START_TEST(json_survives_failures_odd_paths_and_nan) {
  const char *odd_path = "a \"b\"\\\n\xc3\xa9\xff.so";
  ck_assert_int_eq(rename(compile_workload("linreg", NULL), odd_path), 0);
  const char *diverging = compile_source("vae", "NN_FUNCTION(train_step) {"
                                                "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(8), 100);"
                                                "  nn_output(\"loss\", nn_log(nn_sub(nn_mean(x), 2)));"
                                                "}");
  write_file("notes.txt", "no artifact");
  Outcome outcome = BENCH("--json", "--verbose", "--epochs=2", "missing.so", odd_path, "notes.txt", diverging);
  ck_assert_int_eq(outcome.status, 1);
  expect_matches(outcome.err, "error: .*missing.so.*error: .*notes.txt");
  expect_json(outcome.out, "[r['name'] for r in records] == ['linreg', 'vae']"
                           "and records[0]['artifact'] == 'a \"b\"\\\\\\n\\xe9\\ufffd.so'"
                           "and records[0]['steps'] == 782 and records[0]['train_ms'] > 0"
                           "and records[0]['epoch_losses'][0] > records[0]['epoch_losses'][1]"
                           "and records[1]['last_loss'] is None and records[1]['epoch_losses'] == [None, None]");
  expect_json(BENCH("--json", "missing.so").out, "records == []");
}
END_TEST

START_TEST(the_comparison_checks_its_arguments_before_it_installs_anything) {
  const char *run = SOURCE_DIR "/bench/run";
  expect_contains(MUST_RUN(run, "--help"), "--rounds");
  expect_error(RUN(run, "mlp_huge"), 2, "unknown workload 'mlp_huge'");
  expect_error(RUN(run, "--rounds=0"), 2, "--rounds: takes a whole number");
  expect_error(RUN(run, "--threads=100000"), 2, "usable cores");
  expect_error(RUN(run, "--build=nowhere"), 2, "nowhere/bin/nncc is missing");
}
END_TEST

void add_command_tests(TCase *tests) {
  tcase_add_test(tests, help_and_version_need_no_artifact);
  tcase_add_loop_test(tests, a_mistaken_flag_is_named, 0, COUNT_OF(mistakes));
  tcase_add_test(tests, text_has_the_time_and_loss_and_then_the_rates);
  tcase_add_test(tests, sizes_follow_the_artifact_and_the_flags);
  tcase_add_test(tests, a_workload_can_have_its_functions_timed_alone);
  tcase_add_test(tests, every_run_starts_from_the_initial_state);
  tcase_add_test(tests, json_survives_failures_odd_paths_and_nan);
  tcase_add_test(tests, the_comparison_checks_its_arguments_before_it_installs_anything);
}
