// Runs, groups and accumulation, with a length that varies. Each must do what a function of that fixed length does.
#include "support/application.h"

enum { ROWS = 7, BATCH = 3, LENGTH = 5, LIMIT = 12, WIDTH = 2, CLASSES = 3 };

static float x[ROWS][LENGTH][WIDTH];
static int32_t labels[ROWS][LENGTH];
static const void *const inputs[] = {x, labels};
static const int64_t length = LENGTH;

static void draw_inputs(void) {
  for (int r = 0; r < ROWS; r++)
    for (int t = 0; t < LENGTH; t++) {
      labels[r][t] = draw(CLASSES);
      for (int k = 0; k < WIDTH; k++)
        x[r][t][k] = (float)draw(16) / 8 - 1;
    }
}

static void record_tagger(const char *name, bool varies, int accumulate) {
  begin_function(name);
  nn_dim rows = nn_batch(BATCH), tokens = varies ? nn_dynamic("length", LIMIT) : nn_dim_mul(LENGTH, 1);
  nn_tensor features = nn_input("x", NN_F32, rows, tokens, WIDTH);
  nn_tensor weight = nn_param(nn_name("%s.weight", name), nn_sin(nn_reshape(nn_arange(WIDTH * CLASSES), WIDTH, -1)));
  nn_tensor logits = nn_reshape(nn_matmul(features, weight), -1, CLASSES);
  nn_tensor loss = nn_cross_entropy(logits, nn_flatten(nn_input("labels", NN_I32, rows, tokens)));
  nn_sgd(nn_name("%s_opt", name), loss, .params = nn_name("%s.*", name), .lr = 0.5, .accumulate = accumulate);
  nn_output("loss", loss);
  nn_output("spread", nn_var(logits));
  nn_output("logits", logits);
}

static nncc_run_options at_length(void) {
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.sizes = &length;
  options.size_count = 1;
  return options;
}

static void expect_close(const float *got, const float *wanted, int count) {
  for (int i = 0; i < count; i++)
    ck_assert_float_eq_tol(got[i], wanted[i], 1e-5);
}

static void expect_same_weights(void) {
  expect_close(get_variable("varying.weight"), get_variable("fixed.weight"), WIDTH * CLASSES);
}

START_TEST(a_run_keeps_one_length) {
  record_tagger("fixed", false, 1);
  record_tagger("varying", true, 1);
  start(_i);
  draw_inputs();
  nncc_run_options options = at_length();
  expect_ok(nncc_fit(instance, "fixed", ROWS, inputs, 2, NULL, NULL));
  expect_ok(nncc_fit(instance, "varying", ROWS, inputs, 2, &options, NULL));
  expect_same_weights();

  float wanted[ROWS * LENGTH * CLASSES], got[ROWS * LENGTH * CLASSES];
  const nncc_progress *result = NULL;
  expect_ok(nncc_evaluate(instance, "fixed", ROWS, inputs, 2, (void *[]){NULL, NULL, wanted}, 3, NULL, &result));
  double loss = result->means[0], spread = result->means[1];
  options.batch_size = 2;
  expect_ok(nncc_evaluate(instance, "varying", ROWS, inputs, 2, (void *[]){NULL, NULL, got}, 3, &options, &result));
  expect_close(got, wanted, COUNT_OF(got));
  ck_assert_double_eq_tol(result->means[0], loss, 1e-5);
  ck_assert_double_eq_tol(result->means[1], spread, 1e-5);

  ck_assert_int_eq(nncc_fit(instance, "varying", ROWS, inputs, 2, NULL, NULL), NNCC_ERROR_ARGUMENT);
  expect_contains(nncc_error(), "length");
}

// One row of 3 tokens, and then one of 12, are the 15 tokens of a fixed batch.
START_TEST(accumulation_weighs_each_call_by_its_tokens) {
  record_tagger("fixed", false, 1);
  record_tagger("varying", true, 2);
  start(_i);
  draw_inputs();
  void *const none[3] = {0};
  const void *const rest[] = {x[0][3], &labels[0][3]};
  expect_ok(nncc_call(instance, "fixed", BATCH, inputs, 2, none, 3));
  expect_ok(nncc_call_with_sizes(instance, "varying", 1, &(int64_t){3}, 1, inputs, 2, none, 3));
  expect_ok(nncc_call_with_sizes(instance, "varying", 1, &(int64_t){12}, 1, rest, 2, none, 3));
  expect_same_weights();
}

// The slope of the mean of w * x is the mean of x, which over both calls is (1 + 2 + 3 + 10) / 4. The loop has it
// 0 + 1 + 2 times.
START_TEST(accumulation_weighs_calls_without_rows_too) {
  begin_function("step");
  nn_tensor terms = nn_input("x", NN_F32, nn_dynamic("length", LIMIT));
  nn_sgd("opt", nn_mean(nn_mul(terms, nn_param("w", nn_zeros()))), .lr = 1, .accumulate = 2);
  nn_tensor sum = nn_ones();
  NN_LOOP (t, 3, &sum)
    sum = nn_add(sum, nn_mean(nn_mul(nn_mul(terms, t), nn_param("v", nn_zeros()))));
  nn_sgd("loop_opt", sum, .lr = 1, .accumulate = 2);
  start(_i);
  const void *const first[] = {(const float[]){1, 2, 3}}, *const second[] = {&(const float){10}};
  expect_ok(nncc_call_with_sizes(instance, "step", 0, &(int64_t){3}, 1, first, 1, NULL, 0));
  expect_ok(nncc_call_with_sizes(instance, "step", 0, &(int64_t){1}, 1, second, 1, NULL, 0));
  expect_close(get_variable("w"), &(float){-4}, 1);
  expect_close(get_variable("v"), &(float){-12}, 1);
}

START_TEST(a_group_shares_the_sizes) {
  record_tagger("fixed", false, 1);
  record_tagger("varying", true, 1);
  start(_i);
  draw_inputs();
  nncc_model *group[] = {instance, NULL};
  expect_ok(nncc_open("recorded.so", NULL, &group[1]));
  nncc_run_options options = at_length();
  expect_ok(nncc_call_many(group, 2, "fixed", 2, inputs, 2, NULL, 0, NULL));
  expect_ok(nncc_call_many_with_sizes(group, 2, "varying", 2, &length, 1, inputs, 2, NULL, 0, NULL));
  expect_ok(nncc_fit_many(group, 2, "fixed", ROWS, inputs, 2, NULL, NULL, NULL));
  expect_ok(nncc_fit_many(group, 2, "varying", ROWS, inputs, 2, &options, NULL, NULL));
  expect_same_weights();
  float second[WIDTH * CLASSES];
  expect_ok(nncc_get(group[1], "varying.weight", second, sizeof second));
  expect_close(second, get_variable("fixed.weight"), COUNT_OF(second));
  nncc_close(group[1]);
}

void add_runs_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_run_keeps_one_length, 0, TARGETS);
  tcase_add_loop_test(tests, accumulation_weighs_each_call_by_its_tokens, 0, TARGETS);
  tcase_add_loop_test(tests, accumulation_weighs_calls_without_rows_too, 0, TARGETS);
  tcase_add_loop_test(tests, a_group_shares_the_sizes, 0, TARGETS);
}
