#include "fixtures.h"

#define CALL(...) RUN(NNCC_RUN, "call", "net.so", __VA_ARGS__)

static const char functions[] = "NN_FUNCTION(scale) {\n"
                                "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(2), 2);\n"
                                "  nn_tensor y = nn_mul(x, nn_state(\"factor\", nn_add(nn_zeros(), 2)));\n"
                                "  nn_output(\"y\", y);\n"
                                "  nn_output(\"mean\", nn_mean(y));\n"
                                "  nn_output(\"sums\", nn_sum(y, .dim = 0));\n"
                                "}\n"
                                "NN_FUNCTION(sample) { nn_output(\"z\", nn_randn(\"z\", nn_batch(16), 1)); }\n"
                                "NN_FUNCTION(negate) { nn_output(\"y\", nn_neg(nn_input(\"x\", NN_I32, 1, 2))); }\n"
                                "NN_FUNCTION(grow) { nn_assign(\"factor\", nn_add(nn_read(\"factor\"), 1)); }";

START_TEST(a_trained_model_predicts_every_row) {
  prepare_classifier(NULL, _i);
  succeeded(FIT("--epochs=4", "--save=run"));
  expect_contains(CALL("eval_step", POINTS).err, "there is no --load, so the parameters have their initial");
  ck_assert_str_eq(CALL("eval_step", POINTS, "--load=run").err, "");
  const char *out = succeeded(CALL("predict", "--load", "run", "--input", "x=points.csv:^label", "--output",
                                   "logits=out.npy", "--output", "label=labels.csv"));
  expect_contains(out, "logits: f32 [100, 2], written to out.npy\n");
  expect_contains(read_file("out.npy") + 10, "(100, 2)");
  for (int line = 2; line <= 101; line++)
    ck_assert_double_eq(csv_cell("labels.csv", line, 1), csv_cell("points.csv", line, 3));
}
END_TEST

START_TEST(outputs_are_printed_or_written) {
  compile_net(functions, NULL, _i);
  write_file("one.csv", "a,b\n1,2\n");
  write_file("three.csv", "a,b\n1,2\n3,4\n5,9\n");
  ck_assert_str_eq(succeeded(CALL("scale", "--input=one.csv")), "y: f32 [1, 2]\n"
                                                                "            2            4\n"
                                                                "mean = 3\n"
                                                                "sums: f32 [2]\n"
                                                                "            2\n"
                                                                "            4\n");
  const char *out = succeeded(CALL("scale", "--input=three.csv", "--set=factor=3", "--output=y=both.safetensors",
                                   "--output=mean=both.safetensors"));
  expect_contains(out, "mean = 12 (over 2 batches)\nsums: f32 [2], not collected");
  expect_contains(succeeded(CALL("scale", "--input=both.safetensors:y", "--batch-size=1")),
                  "30           54\nmean = 24");
  expect_error(CALL("scale", "--input=three.csv", "--output=sums=sums.npy"), 1, "cannot be collected over 2 batches");
  expect_error(CALL("scale", "--input=one.csv", "--output=z=z.npy"), 2,
               "no output 'z'; its outputs are: y, mean, sums");
  expect_error(CALL("scale", "--input=one.csv", "--output=y=y.png"), 2, "y.png");
  expect_error(CALL("scale", "--input=one.csv", "--output=y=y.npy", "--output=mean=y.npy"), 2, "y.npy");
  expect_error(CALL("--input=one.csv"), 2, "name the function to call after the artifact: scale, sample, negate, grow");
}
END_TEST

START_TEST(a_function_needs_neither_inputs_nor_rows) {
  compile_net(functions, NULL, _i);
  expect_contains(succeeded(CALL("sample")), "z: f32 [16, 1]\n");
  expect_contains(succeeded(CALL("sample", "--rows=1000")), "too large to print; use --output z=FILE");
  succeeded(CALL("sample", "--rows=40", "--output=z.csv"));
  ck_assert_int_eq(count_of(read_file("z.csv"), "\n"), 41);
  ck_assert_double_ne(csv_cell("z.csv", 2, 1), csv_cell("z.csv", 18, 1));

  write_file("one.csv", "a,b\n1,2\n");
  expect_contains(succeeded(CALL("negate", "--input=one.csv")), " -1           -2\n");
  expect_error(CALL("negate", "--input=one.csv", "--rows=2"), 2, "negate takes no row count");

  succeeded(CALL("grow", "--save=state"));
  succeeded(CALL("grow", "--load=state", "--save=state"));
  ck_assert_double_eq(saved_value("state", "factor"), 4);
  const char *seeded = succeeded(CALL("sample", "--load=state", "--seed=7"));
  ck_assert_str_ne(seeded, succeeded(CALL("sample", "--load=state")));
  ck_assert_str_eq(seeded, succeeded(CALL("sample", "--seed=7")));
}
END_TEST

void add_call_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_trained_model_predicts_every_row, X86, TARGETS);
  tcase_add_loop_test(tests, outputs_are_printed_or_written, X86, TARGETS);
  tcase_add_loop_test(tests, a_function_needs_neither_inputs_nor_rows, X86, TARGETS);
}
