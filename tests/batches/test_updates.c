// Updates that take several calls, or a batch in which no label counts.
#include "numbers.h"

static void train(const char *function, int64_t first, int64_t rows) {
  expect_ok(nncc_call(instance, function, rows, inputs_from(first), INPUT_COUNT, NULL, 0));
}

static void expect_alike(const char *loss, const char *layer) {
  const char *name = arena_format(test_arena(), "a.%s", layer);
  const float *a = get_variable(name), *b = get_variable(arena_format(test_arena(), "b.%s", layer));
  for (size_t i = 0; i < nncc_find_variable(instance, name)->bytes / sizeof(float); i++)
    ck_assert_msg(fabsf(a[i] - b[i]) < 2e-5 * fmax(1, fabsf(b[i])), "under %s, %s[%zu] is %g, not %g", loss, name, i,
                  a[i], b[i]);
}

// Every fourth loss is also tried on a GPU.
START_TEST(accumulated_calls_make_the_update_of_one_batch) {
  const Number *number = &numbers[_i];
  begin_function("part");
  nn_sgd("parts", number->record(declare_batch("a")), .lr = 0.05, .accumulate = 4);
  begin_function("whole");
  nn_sgd("plain", number->record(declare_batch("b")), .lr = 0.05);
  start(_i % 4 == 3 ? NVPTX : X86);
  const int64_t firsts[2][4] = {{0, FIRST_EMPTY_ROW, 8, 9}, {FIRST_EMPTY_ROW, 9, 0, 8}};
  const int64_t counts[2][4] = {{4, EMPTY_ROWS, 1, 4}, {EMPTY_ROWS, 4, 4, 1}};
  for (int update = 0; update < 2; update++) {
    for (int call = 0; call < 4; call++)
      train("part", firsts[update][call], counts[update][call]);
    Snapshot before = take_snapshot();
    train("whole", 0, ALL_ROWS);
    expect_contains(changed_since(before), " b.");
    expect_alike(number->name, "p");
    expect_alike(number->name, "logits");
  }
}
END_TEST

static nn_tensor own_loss(int kind, Batch b, const char *scope) {
  if (kind == 0)
    return nn_mse_loss(nn_batch_norm(nn_name("%s.bn", scope), b.logits, .training = true), b.y);
  if (kind == 1)
    return nn_cross_entropy(nn_matmul(b.logits, nn_transpose(b.logits, 0, 1)), nn_arange(b.rows));
  return nn_mean(nn_expand(nn_mean(nn_tanh(nn_grad(nn_mse_loss(b.p, b.y), b.x))), b.rows));
}

// As in PyTorch: the gradient is the mean of the calls' own.
START_TEST(rows_affect_one_another_within_a_call) {
  begin_function("part");
  nn_sgd("parts", own_loss(_i, declare_batch("a"), "a"), .lr = 0.5, .accumulate = 2);
  begin_function("slope");
  Batch b = declare_batch("b");
  nn_tensor loss = own_loss(_i, b, "b");
  nn_output("slope", nn_grad(loss, nn_read(_i < 2 ? "b.logits" : "b.p")));
  start(X86);
  int count = _i < 2 ? WIDTH * CLASSES : WIDTH;
  float slopes[2][WIDTH * CLASSES];
  for (int call = 0; call < 2; call++) {
    train("part", 4 * (int64_t)call, 4);
    expect_ok(
        nncc_call(instance, "slope", 4, inputs_from(4 * (int64_t)call), INPUT_COUNT, (void *[]){slopes[call]}, 1));
  }
  const float *after = get_variable(_i < 2 ? "a.logits" : "a.p"), *before = get_variable(_i < 2 ? "b.logits" : "b.p");
  for (int i = 0; i < count; i++)
    ck_assert_float_eq_tol(after[i], before[i] - (slopes[0][i] + slopes[1][i]) / 4, 1e-5);
}
END_TEST

// The variance of 10001, 10002, 10004 and 10005 is 10 / 3, so that of w times them has the slope 20 / 3 at w = 1.
START_TEST(an_accumulated_variance_keeps_its_digits) {
  begin_function("train");
  nn_tensor offsets = nn_mul(nn_input("x", NN_F32, nn_batch(3)), nn_param("w", nn_ones()));
  nn_sgd("opt", nn_var(nn_add(offsets, 10000)), .lr = 1, .accumulate = 2);
  start(_i);
  CALL("train", 1, ((float[]){1}));
  CALL("train", 3, ((float[]){2, 4, 5}));
  ck_assert_float_eq_tol(get_real("w"), 1 - 20.0F / 3, 1e-5);
}
END_TEST

START_TEST(an_infinite_slope_of_the_combined_loss_makes_no_update) {
  begin_function("train");
  nn_tensor y = nn_mul(nn_input("x", NN_F32, nn_batch(1)), nn_param("w", nn_ones()));
  nn_sgd("opt", nn_sqrt(nn_sum(y)), .lr = 1, .accumulate = 2);
  start(_i);
  CALL("train", 1, ((float[]){1}));
  ck_assert_int_eq(nncc_call(instance, "train", 1, (const void *[]){(float[]){-1}}, 1, NULL, 0), NNCC_ERROR_FAULT);
  EXPECT_SAME(get_real("w"), 1);
  CALL("train", 1, ((float[]){0}));
  CALL("train", 1, ((float[]){4}));
  EXPECT_SAME(get_real("w"), 0);
}
END_TEST

START_TEST(a_loss_that_cannot_be_combined_is_refused) {
  static const char *const losses[][2] = {
      {"nn_sum(nn_var(h, .dim = 0))", "would need 80 backward passes"},
      {"nn_sum(nn_custom_gradient(h, over_rows, &rows, h))", "in the nn_div at m.c:2, each row depends on the size"},
      {"nn_mean(nn_square(nn_sub(nn_grad(nn_mean(h), x), 1)))",
       "in the nn_sub at m.c:5, each row depends on the size"}};
  write_file("m.c", arena_format(test_arena(),
                                 "#include <nncc/model.h>\nstatic void over_rows(nn_backward b) {"
                                 " b.grad_inputs[0] = nn_div(b.grad_output, *(const nn_dim *)b.context); }"
                                 "NN_FUNCTION(f) {\nnn_dim rows = nn_batch(4);\n"
                                 "nn_tensor x = nn_input(\"x\", NN_F32, rows, 2), h = nn_linear(\"fc\", x, 40);\n"
                                 "nn_sgd(\"opt\", %s, .accumulate = 2);\n}\n",
                                 losses[_i][0]));
  const char *error = RUN(NNCC, "m.c").err;
  expect_contains(error, losses[_i][1]);
  expect_contains(error, "nn_mean(nn_expand(loss, rows))");
}
END_TEST

START_TEST(labels_weigh_calls_that_have_no_row_count) {
  begin_function("train");
  nn_tensor logits = nn_expand(nn_param("b", nn_zeros(2)), 4, 2);
  nn_sgd("opt", nn_cross_entropy(logits, nn_input("y", NN_I32, 4)), .lr = 1, .accumulate = 2);
  start(_i);
  CALL("train", 0, ((int32_t[]){0, -100, -100, -100}));
  CALL("train", 0, ((int32_t[]){1, 1, 1, 1}));
  ck_assert_float_eq_tol(get_real("b"), 0.2F - 0.5F, 1e-6);
}
END_TEST

START_TEST(a_batch_without_labels_makes_no_update) {
  int calls = _i / TARGETS % 2 + 1;
  begin_function("train");
  if (_i / TARGETS >= 2)
    nn_mixed_precision(NN_F16, .init_scale = 4);
  Batch b = declare_batch("a");
  nn_adamw("opt", nn_add(nn_cross_entropy(b.logits, b.labels), b.penalty), .accumulate = calls, .clip_norm = 1);
  nn_ema("average", "a", 0.5);
  start(_i);
  for (int call = 0; call < calls; call++)
    train("train", 0, ALL_ROWS);
  Snapshot before = take_snapshot();
  for (int call = 0; call < calls; call++)
    train("train", FIRST_EMPTY_ROW, EMPTY_ROWS);
  ck_assert_str_eq(changed_since(before), "");
  ck_assert_int_eq(get_count("opt.step"), 1);
}
END_TEST

START_TEST(the_other_tasks_of_a_batch_without_labels_train) {
  begin_function("both");
  Batch b = declare_batch("a");
  nn_tensor masked = nn_div(nn_sum(nn_mul(b.error, b.mask)), nn_sum(b.mask));
  nn_sgd("first", nn_add(nn_add(nn_cross_entropy(b.logits, b.labels), masked), nn_mse_loss(b.p, b.y)), .lr = 0.1);
  begin_function("one");
  b = declare_batch("b");
  nn_sgd("second", nn_mse_loss(b.p, b.y), .lr = 0.1);
  start(_i);
  train("both", FIRST_EMPTY_ROW, EMPTY_ROWS);
  train("one", FIRST_EMPTY_ROW, EMPTY_ROWS);
  ck_assert_int_eq(get_count("first.step"), 1);
  expect_alike("two tasks", "p");
  expect_alike("two tasks", "logits");
}
END_TEST

START_TEST(something_over_no_weight_is_an_error) {
  begin_function("train");
  Batch b = declare_batch("a");
  nn_sgd("opt", nn_div(nn_sum(nn_square(b.error)), nn_sum(b.mask)));
  start(_i);
  ck_assert_int_eq(nncc_call(instance, "train", EMPTY_ROWS, inputs_from(FIRST_EMPTY_ROW), INPUT_COUNT, NULL, 0),
                   NNCC_ERROR_FAULT);
}
END_TEST

// Before the optimizer, the average moves toward the weights as they were.
START_TEST(an_average_moves_once_for_each_update) {
  bool comes_first = _i / TARGETS;
  begin_function("train");
  nn_tensor w = nn_param("net.w", nn_zeros(1));
  if (comes_first)
    nn_ema("average", "net", 0.5);
  nn_sgd("opt", nn_sum(w), .lr = 1, .accumulate = 3);
  if (!comes_first)
    nn_ema("average", "net", 0.5);
  nn_ema("slower", "average", 0.5);
  start(_i);
  for (int k = 0; k < 7; k++)
    call("train", 0, NULL);
  EXPECT_SAME(get_real("average.w"), comes_first ? -0.5 : -1.25);
  EXPECT_SAME(get_real("slower.w"), comes_first ? -0.25 : -0.75);
}
END_TEST

START_TEST(calls_on_different_parameters_are_one_step) {
  begin_function("train");
  nn_tensor a = nn_param("a", nn_zeros(1)), b = nn_param("b", nn_zeros(1));
  for (int k = 0; k < 2; k++) {
    nn_adam("opt", nn_sum(a), .lr = 1, .params = "a");
    nn_adam("opt", nn_sum(b), .lr_scale = nn_full(0.25), .params = "b");
  }
  start(_i);
  call("train", 0, NULL);
  ck_assert_int_eq(get_count("opt.step"), 2);
  ck_assert_float_eq_tol(get_real("a"), -2, 1e-4);
  ck_assert_float_eq_tol(get_real("b"), -0.5, 1e-4);
}
END_TEST

static int count_accumulating(void) {
  int count = 0;
  while (numbers[count].accumulates)
    count++;
  return count;
}

void add_updates_tests(TCase *tests) {
  tcase_add_loop_test(tests, accumulated_calls_make_the_update_of_one_batch, 0, count_accumulating());
  tcase_add_loop_test(tests, rows_affect_one_another_within_a_call, 0, 3);
  tcase_add_loop_test(tests, an_accumulated_variance_keeps_its_digits, 0, TARGETS);
  tcase_add_loop_test(tests, an_infinite_slope_of_the_combined_loss_makes_no_update, 0, TARGETS);
  tcase_add_loop_test(tests, a_loss_that_cannot_be_combined_is_refused, 0, 3);
  tcase_add_loop_test(tests, labels_weigh_calls_that_have_no_row_count, 0, TARGETS);
  tcase_add_loop_test(tests, a_batch_without_labels_makes_no_update, 0, 4 * TARGETS);
  tcase_add_loop_test(tests, the_other_tasks_of_a_batch_without_labels_train, 0, TARGETS);
  tcase_add_loop_test(tests, something_over_no_weight_is_an_error, 0, TARGETS);
  tcase_add_loop_test(tests, an_average_moves_once_for_each_update, 0, 2 * TARGETS);
  tcase_add_loop_test(tests, calls_on_different_parameters_are_one_step, 0, TARGETS);
}
