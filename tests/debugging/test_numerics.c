// -check-numerics: what it reports, what it lets pass, and what a failing call leaves.
#include "support/application.h"

enum { ROWS = 4, WIDTH = 3, COUNT = ROWS * WIDTH };

static const char *target_of(int index) { return index % TARGETS == NVPTX ? "nvptx" : "x86"; }

// The body starts at line 5.
static void write_function(const char *body) {
  write_model(arena_format(test_arena(),
                           "#include <math.h>\n"
                           "NN_FUNCTION(run) {\n"
                           "nn_dim rows = nn_batch(4); nn_tensor x = nn_input(\"x\", NN_F32, rows, 3), y = x;\n"
                           "%s; }",
                           body));
}

static void compile(int index, const char *body) {
  write_function(body);
  MUST_RUN(NNCC, "model.c", "-check-numerics", "-target", target_of(index));
  open_artifact("model.so");
}

// On two rows of ones, but for the last element.
static nncc_status run_with(float last) {
  float x[] = {1, 1, 1, 1, 1, last}, y[COUNT];
  return nncc_call(instance, "run", 2, (const void *[]){x}, 1, (void *[]){y},
                   nncc_find_function(instance, "run")->output_count);
}

static void expect_fault(nncc_status status, const char *message) {
  ck_assert_int_eq(status, NNCC_ERROR_FAULT);
  expect_contains(nncc_error(), message);
}

#define OUT(y) "nn_output(\"y\", " y ")"
#define W "nn_param(\"w\", nn_ones(3))"
#define MASK "nn_where(nn_eq(nn_arange(3), 0), -INFINITY, 0)"

static const struct {
  const char *body;
  float last;
  const char *message;
} faults[] = {
    {"y = nn_log(x);\n" OUT("nn_tanh(y)"), -1, "run: model.c:5: nn_log gave NaN, in f32[rows, 3]"},
    {"y = nn_exp(x);\n" OUT("nn_sub(y, y)"), 100, "model.c:5: nn_exp gave an infinity"},
    {"y = nn_sqrt(x);\n" OUT("nn_add(nn_log(x), y)"), -1, "model.c:5: nn_sqrt gave NaN"},
    {OUT("nn_linear(\"fc\", x, 2)"), NAN, "model.c:4: the input \"x\" holds NaN"},
    {OUT("nn_sum(x)"), -INFINITY, "model.c:4: the input \"x\" holds an infinity"},
    {"y = nn_sqrt(nn_mul(x, " W "));\nnn_adam(\"opt\", nn_sum(y))", 0,
     "model.c:5: the gradient of nn_sqrt gave an infinity"},
    {"y = nn_mul(x, " W ");\nnn_sgd(\"opt\", nn_sum(y), .lr = 1e10)", 1e30F, "model.c:6: nn_sgd gave an infinity"},
    {"nn_state(\"s\", nn_zeros(3));\nnn_assign(\"s\", nn_sum(nn_div(1, x), .dim = 0))", 0, "model.c:6: nn_div gave an"},
    {"y = nn_log(x);\n" OUT("nn_argmax(y, .dim = 1)"), -1, "model.c:5: nn_log gave NaN"},
    {"nn_mixed_precision(NN_F16);\n" OUT("nn_matmul(x, nn_ones(3, 2))"), 1e5F, "model.c:6: nn_matmul gave an infinity"},
    {"y = nn_log(x);\n" OUT("nn_categorical(\"draw\", y)"), -1, "model.c:5: nn_log gave NaN"},
    // What is harmless does not take the blame.
    {"y = nn_log(x);\n" OUT("nn_where(nn_gt(x, 0), y, nn_sqrt(x))"), -1, "model.c:6: nn_sqrt gave NaN"},
    {"y = " MASK ";\n" OUT("nn_softmax(nn_add(nn_exp(x), y), 1)"), 100, "model.c:6: nn_exp gave an infinity"},
    {"y = nn_where(nn_lt(nn_amin(x), 0), -INFINITY, x);\n" OUT("nn_softmax(y, 1)"), -1,
     "model.c:6: nn_softmax gave NaN"},
    {OUT("nn_softmax(nn_add(x, nn_exp(nn_abs(x))), 1)"), -INFINITY, "the input \"x\" holds an infinity"},
    // The dropped arm does reach the gradient.
    {"y = nn_sqrt(nn_mul(x, " W "));\ny = nn_sum(nn_where(nn_gt(x, 0), y, 0)); nn_sgd(\"opt\", y);" OUT("y"), -1,
     "model.c:5: nn_sqrt gave NaN"},
    {OUT("nn_gather(x, 1, nn_cast(x, NN_I32))"), 7, "model.c:5: nn_gather: an index is out of range"},
};

START_TEST(a_fault_names_the_place_where_it_arose) {
  compile(_i, faults[_i / TARGETS].body);
  Snapshot before = take_snapshot();
  expect_fault(run_with(faults[_i / TARGETS].last), faults[_i / TARGETS].message);
  ck_assert_str_eq(changed_since(before), "");
  expect_ok(run_with(0.5F));
}
END_TEST

static const struct {
  const char *body;
  float last;
} harmless[] = {
    {OUT("nn_where(nn_gt(x, 0), nn_log(x), 0)"), -1},
    {OUT("nn_where(nn_isfinite(x), x, 0)"), NAN},
    {OUT("nn_log_softmax(nn_add(x, " MASK "), 1)"), 2},
    {OUT("nn_add(x, nn_constant(((float[]){0, -INFINITY, 0}), NN_F32, 3))"), 2},
    {"nn_sgd(\"opt\", nn_cross_entropy(nn_add(x, " W "), 0))", -INFINITY}, // a mask as an input
    {OUT("nn_argmax(x, .dim = 1)"), -INFINITY},
    {OUT("nn_categorical(\"draw\", x)"), -INFINITY},
    {"y = nn_unsqueeze(nn_mul(x, " W "), 2); y = nn_scaled_dot_product_attention(y, y, y, .is_causal = true);"
     "nn_sgd(\"opt\", nn_sum(y));" OUT("y"),
     2},
    {"nn_assign(\"best\", nn_where(nn_eq(nn_arange(3), 0), nn_sum(x), nn_state(\"best\", nn_full(INFINITY, 3))))", 2},
    {OUT("nn_add(nn_sigmoid(x), nn_softplus(x))"), 1000},
    {"nn_mixed_precision(NN_F16); y = nn_sum(nn_linear(\"fc\", x, 2)); nn_adam(\"opt\", y);" OUT("y"), 1000},
    {"nn_mixed_precision(NN_F16); nn_sgd(\"opt\", nn_sum(nn_linear(\"fc\", x, 2)), .accumulate = 2)", 1000},
};

START_TEST(what_does_no_harm_is_no_fault) {
  compile(_i, harmless[_i / TARGETS].body);
  for (int call = 0; call < 2; call++)
    expect_ok(run_with(harmless[_i / TARGETS].last));
  if (has_variable("opt.skipped_steps"))
    ck_assert_int_gt(get_count("opt.skipped_steps"), 0);
}
END_TEST

START_TEST(rows_left_from_a_longer_call_are_not_checked) {
  compile(_i, OUT("nn_log(x)"));
  float x[COUNT] = {1, 1, 1, 1, 1, 1, NAN, -1}, y[COUNT];
  expect_fault(nncc_call(instance, "run", 3, (const void *[]){x}, 1, (void *[]){y}, 1), "holds NaN");
  expect_ok(run_with(1));
}
END_TEST

#define TRAINING                                                                                                       \
  "y = nn_mul(nn_rand(\"noise\", rows, 5), nn_tanh(nn_linear(\"fc\", nn_log(x), 5)));\n"                               \
  "y = nn_mse_loss(y, 1); nn_adam(\"opt\", y); nn_output(\"loss\", y)"

START_TEST(a_variable_is_named) {
  compile(_i, TRAINING);
  fill_variable("opt.fc.bias.exp_avg", NAN);
  expect_fault(run_with(1), "model.c:6: the variable \"opt.fc.bias.exp_avg\" held NaN before the call");
}
END_TEST

START_TEST(a_run_stops_at_the_step_with_the_state_from_before_it) {
  compile(_i, TRAINING);
  float x[COUNT] = {1, 2, 3, 4, 5, 6, 7, -8, 9, 1, 2, 3};
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = 1;
  options.shuffle = false;
  expect_fault(nncc_fit(instance, "run", ROWS, (const void *[]){x}, 1, &options, NULL),
               "model.c:5: nn_log gave NaN, in f32[rows, 3], in step 3 of the run");
  ck_assert_int_eq(get_count("opt.step"), 2);
  ck_assert_int_eq(get_count("nncc.draws.noise"), 2);
}
END_TEST

START_TEST(nncc_run_names_the_line_and_the_step) {
  compile(X86, TRAINING);
  write_file("x.csv", "1,2,3\n1,2,3\n1,-2,3\n1,2,3\n");
  Outcome outcome = RUN(BUILD_DIR "/bin/nncc-run", "fit", "model.so", "run", "--input", "x=x.csv", "--batch-size", "1",
                        "--no-shuffle");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, "model.c:5: nn_log gave NaN, in f32[rows, 3], in step 3 of the run");
}
END_TEST

static const float *weights_after_training(void) {
  for (int step = 0; step < 5; step++)
    expect_ok(run_with((float)step + 2));
  return get_variable("fc.weight");
}

START_TEST(training_goes_as_without_the_checks) {
  compile(_i, TRAINING);
  const float *checked = weights_after_training();
  MUST_RUN(NNCC, "model.c", "-target", target_of(_i), "-o", "plain.so");
  open_artifact("plain.so");
  const float *plain = weights_after_training();
  for (int i = 0; i < 5 * WIDTH; i++)
    ck_assert_float_eq_tol(checked[i], plain[i], 1e-6);
}
END_TEST

// Some of -verify's inputs are negative.
START_TEST(the_checks_match_the_reference) {
  write_function(TRAINING);
  expect_contains(MUST_RUN(NNCC, "model.c", "-check-numerics", "-verify=4", _i ? "-O0" : "-precision=bf16"),
                  "matches the reference");
}
END_TEST

void add_numerics_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_fault_names_the_place_where_it_arose, 0, COUNT_OF(faults) * TARGETS);
  tcase_add_loop_test(tests, what_does_no_harm_is_no_fault, 0, COUNT_OF(harmless) * TARGETS);
  tcase_add_loop_test(tests, rows_left_from_a_longer_call_are_not_checked, 0, TARGETS);
  tcase_add_loop_test(tests, a_variable_is_named, 0, TARGETS);
  tcase_add_loop_test(tests, a_run_stops_at_the_step_with_the_state_from_before_it, 0, TARGETS);
  tcase_add_test(tests, nncc_run_names_the_line_and_the_step);
  tcase_add_loop_test(tests, training_goes_as_without_the_checks, 0, TARGETS);
  tcase_add_loop_test(tests, the_checks_match_the_reference, 0, 2);
}
