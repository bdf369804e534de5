// The gradients that an optimizer gets. From zero weights, SGD at a rate of 1 with .maximize leaves them in the
// weights.
#include "support/application.h"

enum { ROWS = 7, WIDTH = 37 };

// The gradient of the layer's result is the input `slopes`, which follows the input `x`.
static nn_tensor sloped_layer(const char *name, int64_t in, int64_t out) {
  nn_dim rows = nn_batch(ROWS);
  nn_tensor y = nn_linear(name, nn_input("x", NN_F32, rows, in), out, .bias = false);
  return nn_sum(nn_mul(y, nn_input("slopes", NN_F32, rows, out)));
}

static float weight_gradient(const char *function, float x0, float x1, float slope) {
  fill_variable("fc.weight", 0);
  CALL(function, 2, (float[]){x0, x1}, (float[]){slope, slope});
  return get_real("fc.weight");
}

START_TEST(a_parameters_gradient_is_f32_unless_asked) {
  Half half = halves[_i / TARGETS];
  begin_function("wide");
  nn_mixed_precision(half.type, .init_scale = 1024);
  nn_sgd("wide", sloped_layer("fc", 1, 1), .lr = 1, .maximize = true);
  begin_function("narrow");
  nn_mixed_precision(half.type, .init_scale = 1024, .grad_dtype = half.type);
  nn_sgd("narrow", sloped_layer("fc", 1, 1), .lr = 1, .maximize = true);
  start(_i);
  float little = half.ulp / 4;
  EXPECT_SAME(weight_gradient("wide", 1, little, 1), 1 + little);
  EXPECT_SAME(weight_gradient("wide", 1, 0, 1 + little), 1); // the activation's gradient is rounded,
  EXPECT_SAME(weight_gradient("wide", 1 + little, 0, 1), 1); // and the input that it meets
  EXPECT_SAME(weight_gradient("narrow", 1, little, 1), 1);
  EXPECT_SAME(weight_gradient("narrow", 1, 3 * little, 1), 1 + half.ulp);

  // They are rounded while they are still scaled, which saves small ones in f16 and loses large ones.
  EXPECT_SAME(weight_gradient("narrow", 0x1p-15F, 0, 0x1p-15F), 0x1p-30);
  EXPECT_SAME(weight_gradient("wide", 64, 0, 1), 64);
  EXPECT_SAME(weight_gradient("narrow", 64, 0, 1), half.type == NN_F16 ? 0 : 64);
  ck_assert_int_eq(get_count("narrow.skipped_steps"), half.type == NN_F16);
}
END_TEST

START_TEST(clipping_and_decay_see_unscaled_gradients) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 512);
  nn_sgd("opt", sloped_layer("fc", 2, 1), .lr = 1, .clip_norm = 10, .weight_decay = 0.5);
  start(_i);
  for (int norm = 5; norm <= 40; norm *= 8) {
    fill_variable("fc.weight", 2);
    CALL("train", 1, (float[]){3, 4}, (float[]){(float)norm / 5});
    const float *weight = get_variable("fc.weight");
    ck_assert_float_eq_tol(weight[0], norm < 10 ? 1 - 3 : 1 - 6, 1e-5);
    ck_assert_float_eq_tol(weight[1], norm < 10 ? 1 - 4 : 1 - 8, 1e-5);
  }
}
END_TEST

START_TEST(nn_grad_and_the_loss_are_never_scaled) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 1024);
  nn_tensor loss = sloped_layer("fc", 1, 1), weight = nn_read("fc.weight");
  nn_output("before", nn_grad(loss, weight));
  nn_sgd("opt", loss, .lr = 1, .maximize = true);
  nn_output("after", nn_grad(loss, weight));
  nn_output("loss", loss);
  start(_i);
  float before = 0, after = 0, value = 0;
  fill_variable("fc.weight", 5);
  CALL("train", 1, &(float){3}, &(float){2}, &before, &after, &value);
  EXPECT_SAME(before, 6);
  EXPECT_SAME(after, 6);
  EXPECT_SAME(value, 30);

  fill_variable("fc.weight", 0);
  CALL("train", 1, &(float){1}, &(float){0x1p-30F}, &before, &after, &value);
  ck_assert(before == 0 && after == 0); // without the scale, this is below the range of f16
  EXPECT_SAME(get_real("fc.weight"), 0x1p-30);
}
END_TEST

START_TEST(underflows_are_counted_exactly) {
  static const struct {
    float scaled;
    bool vanishes;
  } kinds[] = {{0, false},        {1, false},      {0x1p-24F, false}, {-0x1.000002p-25F, false},
               {-0x1p-25F, true}, {0x1p-60F, true}};
  begin_function("counted");
  nn_mixed_precision(NN_F16, .init_scale = 4, .dynamic = false, .count_underflows = true);
  nn_sgd("counted", sloped_layer("fc", 1, WIDTH));
  begin_function("uncounted");
  nn_mixed_precision(NN_F16, .init_scale = 4);
  nn_sgd("uncounted", sloped_layer("fc", 1, WIDTH));
  start(_i);
  float x[ROWS] = {0x1p-20F}, slopes[ROWS * WIDTH]; // the weight's gradients are tiny too, but stay f32
  int64_t vanished = 0;
  for (int rows = ROWS; rows > 0; rows -= 2) {
    for (int i = 0; i < rows * WIDTH; i++) {
      int kind = draw(COUNT_OF(kinds));
      slopes[i] = kinds[kind].scaled / 4;
      vanished += kinds[kind].vanishes;
    }
    x[0] = rows == 1 ? NAN : x[0]; // a skipped step counts too
    CALL("counted", rows, x, slopes);
    ck_assert_int_eq(get_count("counted.underflows"), vanished);
  }
  ck_assert_int_eq(get_count("counted.skipped_steps"), 1);
  CALL("uncounted", ROWS, x, slopes);
  ck_assert_int_eq(get_count("uncounted.underflows"), 0);
}
END_TEST

START_TEST(underflows_of_16_bit_parameter_gradients_count_too) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 1, .grad_dtype = NN_F16, .count_underflows = true);
  nn_sgd("opt", sloped_layer("fc", 4, 3));
  start(_i);
  // Lost: the last slope, and the products of the two tiny inputs with the second. The forward pass does not count.
  CALL("train", 1, (float[]){1, 0x1p-14F, -0x1p-20F, 0x1p-30F}, (float[]){1, 0x1p-14F, 0x1p-30F});
  ck_assert_int_eq(get_count("opt.underflows"), 3);
}
END_TEST

// A line through two layers. Its error counts for so little that no gradient of it reaches the least f16.
static void fit_faintly(const char *optimizer) {
  nn_tensor x = nn_unsqueeze(nn_sin(nn_arange(16)), 1);
  nn_tensor error = nn_mse_loss(nn_linear("fc2", nn_linear("fc1", x, 4), 1), nn_add(nn_mul(x, 2), 1));
  nn_sgd(optimizer, nn_mul(error, 0x1p-27), .lr = 0x1p24);
  nn_output("error", error);
}

static float error_after_training(const char *function) {
  float error = 0;
  expect_ok(nncc_reset(instance, 0));
  for (int step = 0; step < 30; step++)
    CALL(function, 0, &error);
  return error;
}

START_TEST(scaling_saves_gradients_that_vanish_in_f16) {
  begin_function("unscaled");
  nn_mixed_precision(NN_F16, .init_scale = 1, .dynamic = false, .count_underflows = true);
  fit_faintly("unscaled");
  begin_function("scaled");
  nn_mixed_precision(NN_F16);
  fit_faintly("scaled");
  begin_function("bf16");
  nn_mixed_precision(NN_BF16);
  fit_faintly("bf16");
  start(_i);
  Snapshot untrained = take_snapshot();
  ck_assert_float_gt(error_after_training("unscaled"), 1);
  ck_assert_str_eq(changed_since(untrained), " unscaled.good_steps unscaled.step unscaled.underflows");
  ck_assert_int_eq(get_count("unscaled.underflows"), 30 * 16);
  ck_assert_float_lt(error_after_training("scaled"), 1e-3);
  ck_assert_float_lt(error_after_training("bf16"), 1e-3);
}
END_TEST

void add_gradients_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_parameters_gradient_is_f32_unless_asked, 0, TARGETS * HALVES);
  tcase_add_loop_test(tests, clipping_and_decay_see_unscaled_gradients, 0, TARGETS);
  tcase_add_loop_test(tests, nn_grad_and_the_loss_are_never_scaled, 0, TARGETS);
  tcase_add_loop_test(tests, underflows_are_counted_exactly, 0, TARGETS);
  tcase_add_loop_test(tests, underflows_of_16_bit_parameter_gradients_count_too, 0, TARGETS);
  tcase_add_loop_test(tests, scaling_saves_gradients_that_vanish_in_f16, 0, TARGETS);
}
