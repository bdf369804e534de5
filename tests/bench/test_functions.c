// An artifact that is no workload, whatever its name, has each function timed.
#include "bench.h"

static const char *const assorted = //
    "NN_FUNCTION(train) {"
    "  nn_dim rows = nn_batch(12);"
    "  nn_tensor x = nn_cast(nn_input(\"x\", NN_U8, rows, 5), NN_F32);"
    "  nn_tensor kept = nn_where(nn_input(\"mask\", NN_BOOL, rows, 5), x, 0);"
    "  nn_tensor loss = nn_cross_entropy(nn_linear(\"fc\", kept, 3), nn_input(\"y\", NN_I32, rows));"
    "  nn_sgd(\"opt\", loss, .lr = 0.001);"
    "  nn_output(\"loss\", loss);"
    "}"
    "NN_FUNCTION(square) {"
    "  nn_tensor a = nn_input(\"a\", NN_F32, 10, 10);"
    "  nn_output(\"b\", nn_matmul(a, a));"
    "}"
    "NN_FUNCTION(draw) { nn_output(\"z\", nn_randn(\"z\", nn_batch(4), 2)); }";

START_TEST(each_function_gets_valid_input_and_a_record) {
  const char *artifact = compile_source("assorted", assorted);
  Outcome outcome = BENCH_FUNCTIONS(artifact);
  expect_matches(succeeded(outcome), "^\\[assorted.train\\] call_us=[0-9.]+ calls_per_s=[^\n]* rows=12 [^\n]*\n"
                                     "\\[assorted.square\\] call_us=[^\n]*\n"
                                     "\\[assorted.draw\\] call_us=[^\n]* rows=4 [^\n]*\n$");
  ck_assert_str_eq(outcome.err, "");
  const char *square = strstr(outcome.out, "[assorted.square]");
  ck_assert_double_eq_tol(value_of(square, "gflop_per_s") * 1e9 / value_of(square, "calls_per_s"), 2000, 5);

  outcome = BENCH_FUNCTIONS(artifact, "--json", "--batch-size=5", "--epochs=2", "--samples=9");
  expect_json(succeeded(outcome), "[(r['name'], r['function'], r.get('rows')) for r in records] =="
                                  "[('assorted', 'train', 5), ('assorted', 'square', None), ('assorted', 'draw', 4)]");
  expect_contains(outcome.err, "note: --epochs does not apply");
  expect_contains(outcome.err, "note: --samples does not apply");
  expect_contains(outcome.err, "square takes no row count");
  expect_contains(outcome.err, "too large for draw, which is timed at its 4 rows");
}
END_TEST

START_TEST(indices_are_valid_at_the_given_sizes) {
  const char *artifact = compile_source(
      "graph", "NN_FUNCTION(send) {"
               "  nn_tensor x = nn_input(\"x\", NN_F32, nn_dynamic(\"nodes\", 90), 4);"
               "  nn_output(\"y\", nn_index_select(x, 0, nn_input(\"from\", NN_I32, nn_dynamic(\"edges\", 500))));"
               "}");
  expect_matches(succeeded(BENCH_FUNCTIONS(artifact, "--size=nodes=3")), " nodes=3 edges=500");
  expect_error(BENCH_FUNCTIONS(artifact, "--size=nodes"), 2, "takes a name and a whole number");
}
END_TEST

// The function faults on any value outside (0, 1).
START_TEST(sixteen_bit_inputs_are_fractions_too) {
  const char *artifact = compile_source(
      "halves", "NN_FUNCTION(find) {"
                "  nn_tensor a = nn_cast(nn_input(\"a\", NN_F16, 9999), NN_F32);"
                "  nn_tensor b = nn_cast(nn_input(\"b\", NN_BF16, 9999), NN_F32), both = nn_cat(0, a, b);"
                "  nn_tensor place = nn_cast(nn_gt(nn_mul(both, nn_sub(1, both)), 0), NN_I32);"
                "  nn_output(\"y\", nn_cast(nn_index_select(nn_cast(nn_input(\"one\", NN_F16, 1), NN_F32), 0, "
                "nn_sub(1, place)), NN_BF16));"
                "}");
  Outcome outcome = BENCH_FUNCTIONS(artifact);
  expect_contains(succeeded(outcome), "[halves.find] call_us=");
  ck_assert_str_eq(outcome.err, "");
}
END_TEST

START_TEST(an_index_that_random_input_puts_out_of_range_is_noted_once) {
  const char *artifact =
      compile_source("lookup", "NN_FUNCTION(find) {"
                               "  nn_tensor place = nn_cast(nn_add(nn_input(\"x\", NN_F32, 3), 100), NN_I32);"
                               "  nn_output(\"y\", nn_index_select(nn_input(\"table\", NN_F32, 4, 2), 0, place));"
                               "}");
  Outcome outcome = BENCH_FUNCTIONS(artifact);
  expect_contains(succeeded(outcome), "[lookup.find] call_us=");
  expect_matches(outcome.err, "^lookup.so: note: on random input: [^\n]*\n$");
}
END_TEST

#define CLASSIFIER(function, type, width, classes)                                                                     \
  "NN_FUNCTION(" #function ") {"                                                                                       \
  "  nn_dim rows = nn_batch(4);"                                                                                       \
  "  nn_tensor x = nn_cast(nn_input(\"x\", " #type ", rows, " #width "), NN_F32);"                                     \
  "  nn_output(\"loss\", nn_cross_entropy(nn_linear(\"fc\", x, " #classes "), nn_input(\"y\", NN_I32, rows)));"        \
  "}"

static const struct {
  const char *name, *functions, *reason;
} namesakes[] = {
    {"mlp_small", CLASSIFIER(train_step, NN_F32, 300, 2), "is (f32[rows, 300], i32[rows] -> f32), not (f32[rows, 2],"},
    {"lora", CLASSIFIER(train_step, NN_U8, 2, 2), "train_step is (u8[rows, 2],"},
    {"mnist", CLASSIFIER(train_step, NN_U8, 784, 10), "-> f32), not (u8[rows, 784], i32[rows] -> f32, f32)"},
    {"mlp_big", CLASSIFIER(train_step, NN_F32, 784, 3), "train_step takes 3 classes in 'y', not 10"},
    {"gan", CLASSIFIER(step, NN_F32, 2, 2), "it has no function train_step"},
    {"vae", "NN_FUNCTION(train_step) { nn_output(\"loss\", nn_sum(nn_input(\"x\", NN_F32, 32, 100))); }",
     "train_step is (f32[32, 100] -> f32)"},
};

START_TEST(a_namesake_of_a_workload_is_not_taken_for_it) {
  Outcome outcome = BENCH_FUNCTIONS(compile_source(namesakes[_i].name, namesakes[_i].functions));
  expect_contains(succeeded(outcome), "step] call_us=");
  expect_contains(outcome.err, arena_format(test_arena(), "note: this is not the %s workload", namesakes[_i].name));
  expect_contains(outcome.err, namesakes[_i].reason);
}
END_TEST

void add_functions_tests(TCase *tests) {
  tcase_add_test(tests, each_function_gets_valid_input_and_a_record);
  tcase_add_test(tests, indices_are_valid_at_the_given_sizes);
  tcase_add_test(tests, sixteen_bit_inputs_are_fractions_too);
  tcase_add_test(tests, an_index_that_random_input_puts_out_of_range_is_noted_once);
  tcase_add_loop_test(tests, a_namesake_of_a_workload_is_not_taken_for_it, 0, COUNT_OF(namesakes));
}
