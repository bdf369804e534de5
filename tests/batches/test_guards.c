// Steps that must change nothing: those on bad data, and those of an evaluation.
#include "dsl/call.h"
#include "support/application.h"

enum { ROWS = 4, WIDTH = 2 };

static float x[2 * ROWS][WIDTH] = {{1, 2}, {0, -1}, {3, 1}, {-2, 2}, {2, 2}, {1, -3}, {0, 1}, {-1, 1}};
static int32_t labels[2 * ROWS] = {0, 1, -100, 0, 1, 1, 0, 0};
static const void *const data[] = {x, labels};

typedef enum { PLAIN, CLIPPED, ACCUMULATED, SCALED, VARIANTS } Learner;

// It has every kind of variable that a step changes.
static void record_learner(Learner variant, bool has_norm) {
  begin_function("train");
  if (variant == SCALED)
    nn_mixed_precision(NN_F16, .init_scale = 4);
  nn_dim rows = nn_batch(ROWS);
  nn_tensor input = nn_input("x", NN_F32, rows, WIDTH), h = nn_tanh(nn_linear("net.fc1", input, 3));
  nn_state("seen", nn_zeros());
  nn_assign("seen", nn_add(nn_read("seen"), nn_sum(h)));
  h = has_norm ? nn_batch_norm("net.bn", h, .training = true) : h;
  nn_tensor loss = nn_cross_entropy(nn_linear("net.fc2", h, 2), nn_input("y", NN_I32, rows));
  nn_adam("opt", loss, .clip_norm = variant == CLIPPED ? 1 : INFINITY, .accumulate = variant == ACCUMULATED ? 2 : 1);
  nn_ema("average", "net", 0.5);
  nn_output("loss", loss);
}

static nncc_status train(void) { return nncc_call(instance, "train", ROWS, data, 2, (void *[]){NULL}, 1); }

// Without a norm, tanh hides an infinity from the loss, and so does the ignored label of row 2.
START_TEST(a_bad_number_in_a_batch_changes_nothing) {
  record_learner(_i / TARGETS % SCALED, _i / TARGETS / SCALED);
  start(_i);
  const float bad[] = {NAN, INFINITY, -INFINITY};
  for (int k = 0; k < COUNT_OF(bad) * ROWS; k++) {
    expect_ok(train());
    Snapshot before = take_snapshot();
    float *element = &x[k % ROWS][k % WIDTH], good = *element;
    *element = bad[k / ROWS];
    ck_assert_int_eq(train(), NNCC_ERROR_FAULT);
    expect_contains(nncc_error(), "NaN or infinity, so there was no update");
    ck_assert_str_eq(changed_since(before), "");
    *element = good;
  }
}
END_TEST

START_TEST(a_run_ends_at_a_bad_batch_and_can_go_on_after_it) {
  record_learner(PLAIN, true);
  start(_i);
  x[1][1] = NAN;
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  ck_assert_int_eq(nncc_fit(instance, "train", 2 * (int64_t)ROWS, data, 2, &options, NULL), NNCC_ERROR_FAULT);
  expect_contains(nncc_error(), "nn_adam: the input \"x\" holds NaN or infinity, so there was no update, in step 1");
  options.resume = 1;
  const nncc_progress *result = NULL;
  expect_ok(nncc_fit(instance, "train", 2 * (int64_t)ROWS, data, 2, &options, &result));
  ck_assert(get_count("opt.step") == 1 && result->steps == 2);
  ck_assert_double_eq_tol(result->means[0], result->last[0], 1e-6);
}
END_TEST

enum { CURVES = 7 };

static nn_tensor curve(int kind, nn_tensor w, nn_tensor input) {
  switch (kind) {
  case 0: return nn_exp(nn_add(w, input));
  case 1: return nn_sin(nn_add(w, input));
  case 2: return nn_div(input, w);
  case 3: return nn_pow(input, w);
  case 4: return nn_div(w, input);
  case 5: return nn_sqrt(nn_add(w, input));
  default: return nn_tanh(nn_add(w, input));
  }
}

// The loss leaves out the second element, whose gradient is then 0 times the slope. The last three are flat at
// infinity.
START_TEST(a_bad_number_in_a_slope_changes_nothing) {
  int kind = _i / TARGETS;
  begin_function("train");
  nn_tensor y = curve(kind, nn_param("w", nn_ones(2)), nn_input("x", NN_F32, 2));
  nn_sgd("opt", nn_sum(nn_narrow(y, 0, 0, 1)));
  start(_i);
  Snapshot before = take_snapshot();
  ck_assert_int_eq(nncc_call(instance, "train", 0, (const void *[]){(float[]){2, NAN}}, 1, NULL, 0), NNCC_ERROR_FAULT);
  ck_assert_str_eq(changed_since(before), "");
  ck_assert_int_eq(nncc_call(instance, "train", 0, (const void *[]){(float[]){2, INFINITY}}, 1, NULL, 0),
                   kind < CURVES - 3 ? NNCC_ERROR_FAULT : NNCC_OK);
  EXPECT_SAME(((const float *)get_variable("w"))[1], 1);
}
END_TEST

enum { POLES = 9 };

static void over_input(nn_backward b) { b.grad_inputs[0] = nn_div(b.grad_output, b.inputs[0]); }

// Each is finite at 0, and its slope is not.
static nn_tensor pole(int kind, nn_tensor y) {
  switch (kind) {
  case 0: return nn_sqrt(y);
  case 1: return nn_pow(y, 0.25);
  case 2: return nn_where(nn_gt(y, 0), nn_log(y), 0);
  case 3: return nn_mul(nn_log(nn_add(y, 2e-38)), 100);
  case 4: return nn_tanh(nn_div(1, y));
  case 5: return nn_where(nn_gt(y, 0), nn_log1p(nn_sub(y, 1)), 0);
  case 6: return nn_div(1, nn_add(1, nn_exp(nn_mul(nn_sub(2, y), 100))));
  case 7: return nn_acos(nn_sub(1, nn_mul(y, 0.25)));
  default: return nn_custom_gradient(y, over_input, NULL, y);
  }
}

START_TEST(an_infinite_gradient_of_a_finite_loss_changes_nothing) {
  begin_function("train");
  nn_tensor y = nn_mul(nn_param("w", nn_ones(2)), nn_input("x", NN_F32, nn_batch(1), 2));
  nn_adam("opt", nn_sum(pole(_i / TARGETS, y)), .accumulate = _i / TARGETS % 2 + 1);
  start(_i);
  CALL("train", 1, ((float[]){2, 3}));
  Snapshot before = take_snapshot();
  ck_assert_int_eq(nncc_call(instance, "train", 1, (const void *[]){(float[]){2, 0}}, 1, NULL, 0), NNCC_ERROR_FAULT);
  expect_contains(nncc_error(), "a gradient, perhaps that of nn_");
  ck_assert_str_eq(changed_since(before), "");
}
END_TEST

START_TEST(a_pole_that_reaches_no_parameter_is_no_fault) {
  begin_function("train");
  nn_tensor y = nn_mul(nn_param("w", nn_ones(2)), nn_input("x", NN_F32, 2));
  nn_sgd("opt", nn_sum(nn_sqrt(nn_relu(y))), .lr = 0.5);
  start(_i);
  CALL("train", 0, ((float[]){4, -1}));
  const float *w = get_variable("w");
  ck_assert(w[0] == 0.5F && w[1] == 1);
}
END_TEST

// To check its gradients would keep a model's updates from fusing with them.
START_TEST(the_usual_guards_against_poles_need_no_check) {
  begin_function("train");
  nn_dim rows = nn_batch(ROWS);
  nn_tensor input = nn_input("x", NN_F32, rows, WIDTH);
  nn_tensor h = nn_batch_norm("bn", nn_layer_norm("ln", nn_linear("fc", input, 3)), .training = true);
  h = nn_softmax(nn_softplus(nn_silu(nn_gelu(h))), 1);
  h = nn_div(h, nn_sqrt(nn_add(nn_sum(nn_square(h), .dim = 1, .keepdim = true), 1e-12)));
  h = nn_add(nn_log(nn_add(nn_sigmoid(h), 1e-8)), nn_div(nn_pow(h, 6), nn_maximum(nn_std(h), 1e-6)));
  nn_sgd("opt", nn_cross_entropy(nn_log_softmax(h, 1), nn_input("y", NN_I32, rows), .label_smoothing = 0.1));
  FOR_EACH (message, current_graph()->fault_messages)
    ck_assert_msg(!strstr(message, "a gradient"), "%s", message);
}
END_TEST

START_TEST(masks_may_hold_infinities_and_targets_may_be_missing) {
  begin_function("train");
  nn_tensor logits = nn_add(nn_param("w", nn_zeros(2)), nn_input("mask", NN_F32, 2));
  nn_tensor target = nn_input("target", NN_F32, 2), known = nn_where(nn_isfinite(target), target, 0);
  nn_sgd("opt", nn_add(nn_sum(nn_mul(nn_softmax(logits, 0), known)), nn_mse_loss(nn_read("w"), known)), .lr = 1);
  start(_i);
  CALL("train", 0, ((float[]){0, -INFINITY}), ((float[]){3, NAN}));
  EXPECT_SAME(get_real("w"), 3);
}
END_TEST

START_TEST(a_computed_index_out_of_range_changes_nothing) {
  begin_function("train");
  if (_i / TARGETS)
    nn_mixed_precision(NN_F16, .init_scale = 4);
  nn_state("count", nn_zeros());
  nn_assign("count", nn_add(nn_read("count"), 1));
  nn_tensor rows = nn_embedding("e", nn_add(nn_input("id", NN_I32, 1), 1), 4, 2);
  nn_adam("opt", nn_mse_loss(nn_linear("fc", rows, 1), 3));
  start(_i);
  CALL("train", 0, &(int32_t){2});
  Snapshot before = take_snapshot();
  ck_assert_int_eq(nncc_call(instance, "train", 0, (const void *[]){&(int32_t){3}}, 1, NULL, 0), NNCC_ERROR_FAULT);
  expect_contains(nncc_error(), "nn_embedding: an index is out of range");
  ck_assert_str_eq(changed_since(before), "");
}
END_TEST

START_TEST(an_optimizer_before_the_fault_keeps_its_update) {
  begin_function("train");
  const char *names[] = {"a", "b", "c"};
  nn_tensor slopes = nn_input("slopes", NN_F32, 3);
  for (int k = 0; k < 3; k++)
    nn_sgd(nn_name("opt%d", k), nn_sum(nn_mul(nn_param(names[k], nn_ones(1)), nn_narrow(slopes, 0, k, 1))));
  start(_i);
  Snapshot before = take_snapshot();
  ck_assert_int_eq(nncc_call(instance, "train", 0, (const void *[]){(float[]){1, NAN, 1}}, 1, NULL, 0),
                   NNCC_ERROR_FAULT);
  ck_assert_str_eq(changed_since(before), " a opt0.step");
}
END_TEST

static int train_once(const nncc_progress *progress, void *context) {
  (void)progress, (void)context;
  expect_ok(train());
  return 0;
}

START_TEST(evaluating_never_trains) {
  record_learner(_i / TARGETS, true);
  start(_i);
  Snapshot before = take_snapshot();
  const nncc_progress *result = NULL;
  expect_ok(nncc_evaluate(instance, "train", 2 * (int64_t)ROWS, data, 2, NULL, 0, NULL, &result));
  ck_assert(isfinite(result->means[0]) && result->skipped_steps == 0);
  ck_assert_str_eq(changed_since(before), "");

  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.callback = train_once;
  options.callback_steps = 1;
  expect_ok(nncc_evaluate(instance, "train", 2 * (int64_t)ROWS, data, 2, NULL, 0, &options, NULL));
  ck_assert_int_eq(get_count("net.bn.num_batches_tracked"), 2);
  options = (nncc_run_options)NNCC_RUN_OPTIONS_INIT;
  options.train = 1;
  expect_ok(nncc_evaluate(instance, "train", 2 * (int64_t)ROWS, data, 2, NULL, 0, &options, NULL));
  ck_assert_int_eq(get_count("opt.step"), _i / TARGETS == ACCUMULATED ? 2 : 4);

  x[0][0] = NAN;
  expect_ok(nncc_evaluate(instance, "train", 2 * (int64_t)ROWS, data, 2, NULL, 0, NULL, &result));
  ck_assert(isnan(result->means[0]) && result->first_not_finite[0] == 1);
}
END_TEST

START_TEST(an_evaluation_keeps_the_state_of_a_function_that_does_not_train) {
  begin_function("score");
  nn_tensor input = nn_input("x", NN_F32, nn_batch(ROWS), WIDTH);
  nn_state("total", nn_zeros());
  nn_assign("total", nn_add(nn_read("total"), nn_sum(input)));
  nn_output("y", nn_batch_norm("bn", input, .training = true));
  start(_i);
  Snapshot before = take_snapshot();
  expect_ok(nncc_evaluate(instance, "score", 2 * (int64_t)ROWS, data, 1, NULL, 0, NULL, NULL));
  ck_assert_str_eq(changed_since(before), " total");
  EXPECT_SAME(get_real("total"), 9);
}
END_TEST

// The scale takes 2 updates to reach its floor, and a run has the patience for 16 more.
START_TEST(a_stall_is_reported_under_accumulation) {
  enum { CALLS = 3 };
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 4, .min_scale = 1);
  nn_tensor y = nn_linear("fc", nn_mul(nn_input("x", NN_F32, nn_batch(ROWS), WIDTH), 1e6), 1);
  nn_sgd("opt", nn_mse_loss(y, 0), .accumulate = CALLS);
  start(_i);
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.epochs = _i / TARGETS ? 40 : 5;
  ck_assert_int_eq(nncc_fit(instance, "train", 2 * (int64_t)ROWS, data, 1, &options, NULL), NNCC_ERROR_STALLED);
  expect_contains(nncc_error(), "skipped every update in the last ");
}
END_TEST

void add_guards_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_bad_number_in_a_batch_changes_nothing, 0, 2 * SCALED * TARGETS);
  tcase_add_loop_test(tests, a_run_ends_at_a_bad_batch_and_can_go_on_after_it, 0, TARGETS);
  tcase_add_loop_test(tests, a_bad_number_in_a_slope_changes_nothing, 0, CURVES * TARGETS);
  tcase_add_loop_test(tests, an_infinite_gradient_of_a_finite_loss_changes_nothing, 0, POLES * TARGETS);
  tcase_add_loop_test(tests, a_pole_that_reaches_no_parameter_is_no_fault, 0, TARGETS);
  tcase_add_test(tests, the_usual_guards_against_poles_need_no_check);
  tcase_add_loop_test(tests, masks_may_hold_infinities_and_targets_may_be_missing, 0, TARGETS);
  tcase_add_loop_test(tests, a_computed_index_out_of_range_changes_nothing, 0, 2 * TARGETS);
  tcase_add_loop_test(tests, an_optimizer_before_the_fault_keeps_its_update, 0, TARGETS);
  tcase_add_loop_test(tests, evaluating_never_trains, 0, VARIANTS * TARGETS);
  tcase_add_loop_test(tests, an_evaluation_keeps_the_state_of_a_function_that_does_not_train, 0, TARGETS);
  tcase_add_loop_test(tests, a_stall_is_reported_under_accumulation, 0, 2 * TARGETS);
}
