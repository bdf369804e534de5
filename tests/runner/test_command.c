// The command line, and info.
#include "fixtures.h"

START_TEST(help_and_version_need_no_artifact) {
  expect_contains(MUST_RUN(NNCC_RUN, "--help"), "nncc-run call ARTIFACT FUNCTION");
  expect_contains(MUST_RUN(NNCC_RUN, "info", "--help"), "usage: nncc-run info");
  expect_contains(MUST_RUN(NNCC_RUN, "fit", "--help"), "--save-every");
  expect_contains(MUST_RUN(NNCC_RUN, "call", "-h"), "--output");
  ck_assert_double_gt(number_after(MUST_RUN(NNCC_RUN, "--version"), "nncc-run "), 0);
}
END_TEST

START_TEST(a_mistake_is_named_before_anything_is_opened) {
  expect_error(RUN(NNCC_RUN), 2, "no command given");
  expect_error(RUN(NNCC_RUN, "train", "net.so"), 2, "unknown command 'train'");
  expect_error(RUN(NNCC_RUN, "info"), 2, "no artifact given");
  expect_error(RUN(NNCC_RUN, "info", "net.so", "--epochs=2"), 2, "--epochs is no option of info");
  expect_error(FIT("--colour"), 2, "unknown option '--colour'; see nncc-run fit --help");
  expect_error(FIT("-epochs", "2"), 2, "two hyphens");
  expect_error(FIT("--epochs"), 2, "--epochs needs a value");
  expect_error(FIT("--save="), 2, "--save needs a value");
  expect_error(FIT("--save", "--resume"), 2, "--save needs a value, but --resume follows it");
  expect_error(FIT("--log", "-h"), 2, "--log needs a value, but -h follows it");
  expect_error(FIT("--input", "--epochs=2"), 2, "--input needs a value");
  expect_error(FIT("--no-shuffle=1"), 2, "takes no value");
  expect_error(FIT("--epochs", "0"), 2, "--epochs takes a whole number from 1 to");
  expect_error(FIT("--batch-size", "8x"), 2, "not '8x'");
  expect_error(FIT("--seed", "99999999999999999999"), 2, "--seed takes a whole number");
  expect_error(FIT("--validate", "20"), 2, "a fraction between 0 and 1");
  expect_error(FIT("--validate", "nan"), 2, "not 'nan'");
  expect_error(FIT("--save=a", "--save-every=5min"), 2, "as in 500steps, not '5min'");
  expect_error(FIT("--save-every=5"), 2, "--save-every needs --save");
  expect_error(FIT("--resume"), 2, "--resume needs a file");
  expect_error(FIT("--set", "opt.lr"), 2, "--set takes NAME=NUMBER");
  expect_error(FIT("z=more.csv"), 2, "each NAME=VALUE needs its own option");
  expect_error(FIT("--plot=curve.png"), 2, "should end in .svg");
  expect_error(FIT("--epochs=1"), 1, "net.so");
}
END_TEST

START_TEST(what_does_not_fit_the_artifact_is_named) {
  prepare_classifier(NULL, X86);
  expect_error(FIT("learn"), 2, "no function 'learn'; its functions are: train_step, eval_step, predict");
  expect_error(FIT("--input=z=points.csv"), 2, "train_step has no input 'z'; its inputs are: x, y");
  expect_error(FIT("--input=x=points.csv"), 2, "input x is given twice");
  expect_error(RUN(NNCC_RUN, "fit", "net.so", "--input=x=points.csv:a,b"), 2, "needs --input y=FILE, with i32 [rows]");
  expect_error(RUN(NNCC_RUN, "fit", "net.so", "--input=points.csv"), 2, "needs a name");
  expect_error(FIT("--batch-size=9"), 2, "at most 8 rows");
  expect_error(FIT("--rows=9"), 2, "input x decides the rows");
  expect_error(FIT("--set=lr=1"), 2, "opt.lr");
  expect_error(FIT("--set=opt.lr=fast"), 2, "not 'fast'");
  expect_error(FIT("--set=opt.lr=1e99"), 2, "finite number that fits f32");
  expect_error(FIT("--set=opt.step=1.5"), 2, "whole number");
  expect_error(FIT("--set=fc.bias=0"), 2, "fc.bias is f32 [2]");
  expect_error(FIT("--validate=0.001"), 2, "leaves none of the 100 rows for validation");
  expect_error(FIT("--validate=0.2", "--validate-with=predict"), 2, "predict cannot validate");
  expect_error(FIT("--load=absent.safetensors"), 1, "absent.safetensors");
}
END_TEST

START_TEST(bad_data_is_named_by_its_line) {
  prepare_classifier(NULL, X86);
  write_file("short.csv", "label\n0\n1\n");
  Outcome outcome = RUN(NNCC_RUN, "fit", "net.so", "--input=x=points.csv:a,b", "--input=y=short.csv");
  expect_error(outcome, 1, "points.csv, line 4: the inputs differ in length: x has 100 rows, but y (short.csv) ends");

  write_file("points.csv", "a,b,label\n0,0,1\n0,1,-100\n1,0,0\n1,1,2\n");
  outcome = FIT("--validate=0.5");
  expect_error(outcome, 1, "points.csv, line 5, column 3");
  expect_contains(outcome.err, "input y is 2, and must be from 0 to 1");
  write_file("points.csv", "a,b,label\n0,0,1\n0,1,-100\n"); // which the loss ignores
  succeeded(FIT("--epochs=1"));
}
END_TEST

START_TEST(info_lists_functions_and_variables) {
  prepare_classifier(NULL, _i);
  const char *listing = MUST_RUN(NNCC_RUN, "info", "net.so");
  expect_contains(listing, _i == X86 ? "program net, for x86-64-v" : " on GPU 0 (Simulated GPU 0)\n");
  expect_contains(listing, "function train_step: up to 8 rows\n"
                           "  input   x       f32   [rows, 2]\n"
                           "  input   y       i32   [rows]     from 0 to 1\n"
                           "  output  loss    f32   []\n");
  expect_contains(listing, "\nparameters: 6 numbers in 2 variables\n  fc.bias ");
  expect_contains(listing, "\nstate: 2 numbers in 2 variables\n");
  expect_contains(strstr(listing, "\noptimizer state: "), "= 0.05\n");
  if (_i == SIMULATOR)
    expect_error(RUN(NNCC_RUN, "info", "net.so", "--device=3"), 1, "GPU");
  expect_error(RUN("sh", "-c", NNCC_RUN " info net.so >/dev/full"), 1, "standard output");
}
END_TEST

void add_command_tests(TCase *tests) {
  tcase_add_test(tests, help_and_version_need_no_artifact);
  tcase_add_test(tests, a_mistake_is_named_before_anything_is_opened);
  tcase_add_test(tests, what_does_not_fit_the_artifact_is_named);
  tcase_add_test(tests, bad_data_is_named_by_its_line);
  tcase_add_loop_test(tests, info_lists_functions_and_variables, X86, TARGETS);
}
