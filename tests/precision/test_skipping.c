// What a skipped step leaves alone, and what makes one.
#include "support/application.h"

enum { ROWS = 5, WIDTH = 19 };

static void sgd(nn_tensor loss) { nn_sgd("opt", loss, .momentum = 0.9, .dampening = 0.5, .weight_decay = 0.1); }
static void adam(nn_tensor loss) { nn_adam("opt", loss, .amsgrad = true, .clip_norm = 1); }
static void adamw(nn_tensor loss) { nn_adamw("opt", loss, .weight_decay = 0.5); }
static void rmsprop(nn_tensor loss) { nn_rmsprop("opt", loss, .centered = true, .momentum = 0.9); }

static const struct {
  void (*optimize)(nn_tensor loss);
  const char *moments[3];
} optimizers[] = {{sgd, {"momentum_buffer"}},
                  {adam, {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"}},
                  {adamw, {"exp_avg", "exp_avg_sq"}},
                  {rmsprop, {"square_avg", "grad_avg", "momentum_buffer"}}};

// The layer's results are finite at any `gain`, but their gradients are not.
static nn_tensor loss_with_gain(void) {
  nn_tensor y = nn_linear("fc", nn_sin(nn_reshape(nn_arange(ROWS * WIDTH), ROWS, WIDTH)), 3);
  return nn_mul(nn_mse_loss(y, 1), nn_input("gain", NN_F32, 1));
}

static void train(float gain) { CALL("train", 0, &gain); }

START_TEST(a_skipped_step_changes_only_the_scaler) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 256);
  optimizers[_i / TARGETS].optimize(nn_sum(loss_with_gain()));
  start(_i);
  Snapshot before = take_snapshot();
  train(1);
  train(2);
  const char *trained = changed_since(before), *const *moments = optimizers[_i / TARGETS].moments;
  expect_contains(trained, " fc.bias fc.weight ");
  for (int i = 0; i < 3 && moments[i]; i++)
    expect_contains(trained, arena_format(test_arena(), " opt.fc.weight.%s ", moments[i]));

  Snapshot after_good_steps = take_snapshot();
  train(1e9F);
  train(NAN);
  ck_assert_str_eq(changed_since(after_good_steps), " opt.good_steps opt.loss_scale opt.skipped_steps");

  // Nor does it leave a trace in what cannot be read, such as a weight's 16-bit copy.
  train(3);
  Snapshot with_skips = take_snapshot();
  expect_ok(nncc_reset(instance, 0));
  train(1);
  train(2);
  fill_variable("opt.loss_scale", 64);
  train(3);
  ck_assert_str_eq(changed_since(with_skips), " opt.good_steps opt.skipped_steps");
}
END_TEST

START_TEST(assignments_act_in_a_skipped_step_and_averages_do_not) {
  begin_function("train");
  nn_mixed_precision(NN_BF16);
  nn_sgd("opt", nn_sum(loss_with_gain()));
  nn_assign("calls", nn_add(nn_state("calls", nn_zeros(1)), 1));
  nn_ema("slow", "fc", 0.25);
  start(_i);
  fill_variable("fc.bias", 8);
  fill_variable("slow.bias", 4);
  Snapshot before = take_snapshot();
  train(INFINITY);
  ck_assert_str_eq(changed_since(before), " calls opt.skipped_steps");
  EXPECT_SAME(get_real("calls"), 1);
  EXPECT_SAME(get_real("slow.bias"), 4);
}
END_TEST

// The gradient of each element of "first" and "last" is an element of the input.
START_TEST(any_one_element_of_any_gradient_skips_the_step) {
  enum { COUNT = 67 };
  begin_function("train");
  nn_mixed_precision(NN_BF16);
  nn_tensor parameters = nn_cat(0, nn_param("first", nn_zeros(COUNT - 2)), nn_param("last", nn_zeros(2)));
  nn_tensor loss = nn_sum(nn_mul(parameters, nn_input("slopes", NN_F32, COUNT)));
  nn_sgd("opt", nn_add(loss, nn_sum(nn_linear("fc", nn_ones(3), 2))));
  start(_i);
  Snapshot before = take_snapshot();
  for (int i = 0; i < 3 * COUNT; i++) {
    float slopes[COUNT] = {0};
    slopes[i / 3] = (const float[]){NAN, INFINITY, -INFINITY}[i % 3];
    CALL("train", 0, slopes);
  }
  ck_assert_str_eq(changed_since(before), " opt.skipped_steps");
  ck_assert_int_eq(get_count("opt.skipped_steps"), 3 * COUNT);

  float large[COUNT]; // finite, though their sum and their squares are not
  for (int i = 0; i < COUNT; i++)
    large[i] = 3e38F;
  CALL("train", 0, large);
  ck_assert_int_eq(get_count("opt.step"), 1);
}
END_TEST

START_TEST(rows_beyond_a_short_batch_skip_nothing) {
  begin_function("train");
  nn_mixed_precision(halves[_i / TARGETS].type, .init_scale = 16);
  nn_tensor h = nn_tanh(nn_linear("fc1", nn_input("x", NN_F32, nn_batch(ROWS), WIDTH), 7));
  nn_sgd("opt", nn_mse_loss(nn_linear("fc2", h, 3), 1));
  start(_i);
  float x[ROWS][WIDTH] = {[ROWS - 2][WIDTH - 1] = NAN};
  for (int64_t rows = ROWS; rows > 0; rows--)
    CALL("train", rows, x);
  ck_assert_int_eq(get_count("opt.skipped_steps"), 2);
  ck_assert_int_eq(get_count("opt.step"), ROWS - 2);
}
END_TEST

static void expect_only_one_trains(float *real, const char *trained, const char *skipped) {
  Arena *arena = test_arena();
  Snapshot before = take_snapshot();
  float scale = get_real(arena_format(arena, "%s_opt.loss_scale", skipped)), losses[2];
  CALL("train_step", 9, real, &losses[0], &losses[1]);
  const char *changed = changed_since(before);
  expect_contains(changed, arena_format(arena, " %s.fc1.weight ", trained));
  expect_contains(changed, arena_format(arena, " %s_opt.good_steps %s_opt.step", trained, trained));
  ck_assert_msg(!strstr(changed, arena_format(arena, " %s.fc", skipped)), "%s", changed);
  ck_assert_msg(!strstr(changed, arena_format(arena, " %s_opt.%s.fc", skipped, skipped)), "%s", changed);
  ck_assert_msg(!strstr(changed, arena_format(arena, " %s_opt.step", skipped)), "%s", changed);
  EXPECT_SAME(get_real(arena_format(arena, "%s_opt.loss_scale", skipped)), scale / 2);
}

START_TEST(each_player_of_a_gan_overflows_alone) {
  MUST_RUN(NNCC, (SOURCE_DIR "/models/gan.c"), "-precision", "f16", "-target", _i == NVPTX ? "nvptx" : "x86");
  open_artifact("gan.so");
  float real[9][2] = {{0.5F, -1}, {1e5F, 0}}; // too large for f16, and only the discriminator's loss sees it
  expect_only_one_trains(real[0], "g", "d");
  real[1][0] = 1;
  fill_variable("g_opt.loss_scale", 0x1p30F);
  expect_only_one_trains(real[0], "d", "g");
  ck_assert_int_eq(get_count("d_opt.skipped_steps"), 1);
  ck_assert_int_eq(get_count("g_opt.skipped_steps"), 1);
}
END_TEST

void add_skipping_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_skipped_step_changes_only_the_scaler, 0, TARGETS * COUNT_OF(optimizers));
  tcase_add_loop_test(tests, assignments_act_in_a_skipped_step_and_averages_do_not, 0, TARGETS);
  tcase_add_loop_test(tests, any_one_element_of_any_gradient_skips_the_step, 0, TARGETS);
  tcase_add_loop_test(tests, rows_beyond_a_short_batch_skip_nothing, 0, TARGETS * HALVES);
  tcase_add_loop_test(tests, each_player_of_a_gan_overflows_alone, 0, TARGETS);
}
