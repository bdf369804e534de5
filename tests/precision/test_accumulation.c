// An optimizer's .accumulate, alone and under a loss scaler.
#include "support/application.h"

enum { MOST_ROWS = 12, WIDTH = 5, CALLS = 3 };

#define COMMON(k) .lr = 0.1, .weight_decay = 0.2, .clip_norm = 0.5, .accumulate = (k)
static void sgd(const char *name, nn_tensor loss, int k) {
  nn_sgd(name, loss, COMMON(k), .momentum = 0.9, .dampening = 0.5);
}
static void adam(const char *name, nn_tensor loss, int k) { nn_adam(name, loss, COMMON(k), .amsgrad = true); }
static void adamw(const char *name, nn_tensor loss, int k) { nn_adamw(name, loss, COMMON(k)); }
static void rmsprop(const char *name, nn_tensor loss, int k) { nn_rmsprop(name, loss, COMMON(k), .momentum = 0.9); }

static void (*const optimizers[])(const char *name, nn_tensor loss, int k) = {sgd, adam, adamw, rmsprop};

static nn_tensor loss_of(const char *weight) {
  nn_tensor x = nn_input("x", NN_F32, nn_batch(MOST_ROWS), WIDTH);
  return nn_mse_loss(nn_matmul(x, nn_param(weight, nn_full(0.25, WIDTH, 2))), 3);
}

static float *sample_rows(void) {
  float *x = NEW_ARRAY(test_arena(), float, (size_t)MOST_ROWS *WIDTH);
  for (int i = 0; i < MOST_ROWS * WIDTH; i++)
    x[i] = (float)draw(16) / 8 - 0.5F;
  return x;
}

START_TEST(several_calls_equal_one_on_the_joined_batch) {
  begin_function("part");
  optimizers[_i / TARGETS]("opt", loss_of("w"), CALLS);
  begin_function("whole");
  optimizers[_i / TARGETS]("plain", loss_of("v"), 1);
  start(_i);
  for (int update = 1; update <= 3; update++) {
    float *x = sample_rows();
    Snapshot before = take_snapshot();
    CALL("part", 7, x);
    CALL("part", 1, x + (ptrdiff_t)7 * WIDTH);
    ck_assert_str_eq(changed_since(before), " opt.accumulated_calls opt.accumulated_rows opt.w.accumulated_grad");
    CALL("part", update, x + (ptrdiff_t)8 * WIDTH);
    CALL("whole", 8 + update, x);
    ck_assert_int_eq(get_count("opt.step"), update);
    const float *w = get_variable("w"), *v = get_variable("v");
    for (int i = 0; i < 2 * WIDTH; i++)
      ck_assert_float_eq_tol(w[i], v[i], 1e-5);
  }
  ck_assert_float_gt(fabsf(get_real("w") - 0.25F), 0.01);
}
END_TEST

START_TEST(calls_without_rows_weigh_the_same) {
  begin_function("train");
  nn_sgd("opt", nn_sum(nn_mul(nn_param("w", nn_zeros(1)), nn_input("slope", NN_F32, 1))), .lr = 1, .accumulate = 2);
  start(_i);
  CALL("train", 0, &(float){2});
  CALL("train", 0, &(float){8});
  EXPECT_SAME(get_real("w"), -5);
}
END_TEST

START_TEST(a_checkpoint_between_updates_resumes_exactly) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 8);
  adam("opt", loss_of("w"), CALLS);
  start(_i);
  float *x = sample_rows();
  CALL("train", 5, x);
  expect_ok(nncc_save(instance, "half-way.safetensors"));
  for (int rows = 1; rows < 4; rows++)
    CALL("train", rows, x);
  Snapshot straight_through = take_snapshot();
  open_artifact("recorded.so");
  expect_ok(nncc_load(instance, "half-way.safetensors", 0));
  for (int rows = 1; rows < 4; rows++)
    CALL("train", rows, x);
  ck_assert_str_eq(changed_since(straight_through), "");
  ck_assert_int_eq(get_count("opt.step"), 1);
}
END_TEST

// Bit c of `spoilt` puts NaN in call c.
static void run_one_update(float *x, unsigned spoilt) {
  for (unsigned c = 0; c < CALLS; c++) {
    x[0] = spoilt & (1U << c) ? NAN : 1;
    CALL("train", 4, x);
    ck_assert(isfinite(get_real("opt.w.accumulated_grad")));
  }
}

START_TEST(one_bad_call_skips_the_whole_update_and_backs_off_once) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 256, .growth_interval = 2);
  sgd("opt", loss_of("w"), CALLS);
  start(_i);
  float *x = sample_rows();
  for (unsigned spoilt = 1; spoilt < 1U << CALLS; spoilt++) {
    Snapshot before = take_snapshot();
    run_one_update(x, spoilt);
    ck_assert_str_eq(changed_since(before), " opt.loss_scale opt.skipped_steps");
    ck_assert_int_eq(get_count("opt.skipped_steps"), spoilt);
    EXPECT_SAME(get_real("opt.loss_scale"), 256U >> spoilt);
  }
  run_one_update(x, 0);
  ck_assert_int_eq(get_count("opt.step"), 1);
  ck_assert_int_eq(get_count("opt.good_steps"), 1);
  EXPECT_SAME(get_real("opt.loss_scale"), 2);
  run_one_update(x, 0);
  EXPECT_SAME(get_real("opt.loss_scale"), 4);
}
END_TEST

static const struct {
  const char *calls, *message;
} mistakes[] = {
    {"nn_sgd(\"o\", a, .accumulate = 0);", "model.c:2: error: nn_sgd: .accumulate must be at least 1, but is 0"},
    {"nn_sgd(\"o\", a, .accumulate = 2); nn_sgd(\"o\", b, .accumulate = 2);", "gradients of other parameters"},
    {"nn_sgd(\"o\", nn_add(a, b), .accumulate = 2); nn_sgd(\"o\", b, .accumulate = 2);",
     "gradients of other parameters"},
};

START_TEST(a_mistake_is_named) {
  write_model(arena_format(test_arena(),
                           "NN_FUNCTION(f) { nn_tensor a = nn_param(\"a\", nn_ones(1)), b = nn_param(\"b\", a); %s }",
                           mistakes[_i].calls));
  expect_contains(RUN(NNCC, "model.c").err, mistakes[_i].message);
}
END_TEST

void add_accumulation_tests(TCase *tests) {
  tcase_add_loop_test(tests, several_calls_equal_one_on_the_joined_batch, 0, COUNT_OF(optimizers) * TARGETS);
  tcase_add_loop_test(tests, calls_without_rows_weigh_the_same, 0, TARGETS);
  tcase_add_loop_test(tests, a_checkpoint_between_updates_resumes_exactly, 0, TARGETS);
  tcase_add_loop_test(tests, one_bad_call_skips_the_whole_update_and_backs_off_once, 0, TARGETS);
  tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT_OF(mistakes));
}
