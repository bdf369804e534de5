// What nncc_evaluate and nncc_fit report is what one batch of all the rows gives.
#include "numbers.h"

static void record_numbers(void) {
  begin_function("score");
  Batch b = declare_batch("net");
  for (int n = 0; n < number_count; n++)
    nn_output(nn_name("%s_of_all", numbers[n].name), nn_cast(numbers[n].record(b), NN_F32));
}

static const float *score_one_batch(void) {
  float *values = NEW_ARRAY(test_arena(), float, number_count);
  void **outputs = NEW_ARRAY(test_arena(), void *, number_count);
  for (int n = 0; n < number_count; n++)
    outputs[n] = &values[n];
  expect_ok(nncc_call(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, outputs, number_count));
  return values;
}

static void expect_scores(const nncc_progress *progress, const float *wanted, int64_t batch_size) {
  for (int n = 0; n < number_count; n++)
    ck_assert_msg(fabs(progress->means[n] - wanted[n]) <= 1e-5 * fmax(1, fabsf(wanted[n])),
                  "in batches of %d, %s is %g, not %g", (int)batch_size, numbers[n].name, progress->means[n],
                  wanted[n]);
}

START_TEST(no_score_depends_on_the_batch_size) {
  record_numbers();
  start(_i);
  const float *wanted = score_one_batch();
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  for (options.batch_size = 1; options.batch_size <= ALL_ROWS; options.batch_size += 3) {
    const nncc_progress *result = NULL;
    expect_ok(nncc_evaluate(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, NULL, 0, &options, &result));
    expect_scores(result, wanted, options.batch_size);
  }
  const nncc_function_info *info = nncc_find_function(instance, "score");
  ck_assert(nncc_info(instance)->function_count == 1 && info->output_count == number_count);
  for (int n = 0; n < number_count; n++)
    ck_assert_msg(!info->outputs[n]->estimated, "%s is said to be an estimate", numbers[n].name);
}
END_TEST

static int stop(const nncc_progress *progress, void *context) {
  (void)progress, (void)context;
  return 1;
}

START_TEST(scores_go_on_from_a_checkpoint_within_an_epoch) {
  record_numbers();
  start(_i);
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = 3;
  options.shuffle = 1;
  options.callback = stop;
  options.callback_steps = 2;
  const nncc_progress *result = NULL;
  expect_ok(nncc_fit(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, &options, &result));
  const double *before = arena_copy(test_arena(), result->means, number_count * sizeof(double));
  expect_ok(nncc_save(instance, "run.safetensors"));
  open_artifact("recorded.so");
  expect_ok(nncc_load(instance, "run.safetensors", 0));
  for (int n = 0; n < number_count; n++)
    EXPECT_SAME(nncc_fit_position(instance)->progress->means[n], before[n]);
  options.callback = NULL;
  options.resume = 1;
  expect_ok(nncc_fit(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, &options, &result));
  expect_scores(result, score_one_batch(), options.batch_size);
}
END_TEST

START_TEST(a_batch_without_labels_is_not_reported_but_nan_is) {
  begin_function("score");
  Batch b = declare_batch("net");
  nn_output("empty", nn_add(nn_cross_entropy(b.logits, b.labels), nn_mean(b.y)));
  nn_output("spoilt", nn_add(nn_cross_entropy(b.logits, b.labels), nn_mean(nn_log(b.mask))));
  start(_i);
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = EMPTY_ROWS;
  const nncc_progress *result = NULL;
  expect_ok(nncc_evaluate(instance, "score", 8, inputs_from(FIRST_EMPTY_ROW), INPUT_COUNT, NULL, 0, &options, &result));
  ck_assert(result->first_not_finite[0] == 0 && isfinite(result->means[0]));
  ck_assert(result->first_not_finite[1] == 1 && !isfinite(result->means[1]));
}
END_TEST

// A function with a loss scaler leaves bad batches out, and these are not bad.
START_TEST(a_part_that_is_zero_in_one_batch_loses_no_rows) {
  begin_function("score");
  nn_mixed_precision(NN_F16, .init_scale = 4);
  Batch b = declare_batch("net");
  nn_sgd("opt", nn_mse_loss(b.p, b.y));
  nn_output("spread", nn_var(b.y));
  nn_output("ratio", nn_div(nn_mean(b.y), nn_mean(b.mask)));
  start(_i);
  float wanted[2];
  expect_ok(nncc_call(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, (void *[]){wanted, wanted + 1}, 2));
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = EMPTY_ROWS;
  const nncc_progress *result = NULL;
  expect_ok(nncc_fit(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, &options, &result));
  for (int o = 0; o < 2; o++) {
    ck_assert_double_eq_tol(result->means[o], wanted[o], 1e-5);
    ck_assert_int_eq(result->first_not_finite[o], 0);
  }
}
END_TEST

START_TEST(rows_that_affect_one_another_give_an_estimate) {
  begin_function("score");
  Batch b = declare_batch("net");
  nn_output("pairs", nn_mean(nn_matmul(b.logits, nn_transpose(b.logits, 0, 1))));
  nn_output("shares", nn_sum(nn_abs(nn_div(b.y, nn_sum(nn_abs(b.y))))));
  nn_output("normalised", nn_mean(nn_abs(nn_batch_norm("bn", b.logits, .training = true))));
  nn_output("ranked", nn_mean(nn_mul(nn_squeeze(b.y, 1), nn_arange(b.rows))));
  nn_output("first_third", nn_mean(nn_narrow(nn_flatten(b.logits), 0, 0, b.rows)));
  nn_output("neighbours", nn_mean(nn_amax(nn_reshape(nn_cat(0, b.y, b.p), b.rows, 2), .dim = 1)));
  nn_output("sized", nn_mean(nn_tanh(nn_grad(nn_mean(b.p), b.x))));
  nn_tensor centred = nn_sub(b.logits, nn_mean(b.logits, .dim = 0));
  nn_output("outer", nn_amax(nn_sum(nn_mul(nn_unsqueeze(centred, 1), nn_unsqueeze(centred, 2)), .dim = 0)));
  nn_output("noisy", nn_mean(nn_dropout("drop", b.logits, 0.5, .training = true)));
  start(_i);
  const nncc_function_info *info = nncc_find_function(instance, "score");
  for (int o = 0; o < info->output_count; o++)
    ck_assert_msg(info->outputs[o]->estimated == (o < info->output_count - 1), "output %s", info->outputs[o]->name);
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = 5;
  const nncc_progress *result = NULL;
  expect_ok(nncc_evaluate(instance, "score", ALL_ROWS, inputs_from(0), INPUT_COUNT, NULL, 0, &options, &result));
  ck_assert_double_eq_tol(result->means[1], 1, 1e-5); // shares of a batch are not added up
}
END_TEST

void add_scores_tests(TCase *tests) {
  tcase_add_loop_test(tests, no_score_depends_on_the_batch_size, 0, TARGETS);
  tcase_add_loop_test(tests, scores_go_on_from_a_checkpoint_within_an_epoch, 0, TARGETS);
  tcase_add_loop_test(tests, a_batch_without_labels_is_not_reported_but_nan_is, 0, TARGETS);
  tcase_add_loop_test(tests, a_part_that_is_zero_in_one_batch_loses_no_rows, 0, TARGETS);
  tcase_add_loop_test(tests, rows_that_affect_one_another_give_an_estimate, 0, TARGETS);
}
