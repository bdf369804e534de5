// What a region rounds, and which region gives an optimizer its scaler.
#include "support/application.h"

enum { TERMS = 37 };

// Each is the sum of x times "w.weight", plus "w.bias".
static nn_tensor linear(nn_tensor x) { return nn_linear("w", x, 1); }
static nn_tensor lora(nn_tensor x) { return nn_lora_linear("w", x, 1); }
static nn_tensor convolution(nn_tensor x) { return nn_conv2d("w", nn_reshape(x, 1, 1, TERMS), 1, NN_DIMS(1, TERMS)); }
static nn_tensor transposed(nn_tensor x) { return nn_conv_transpose2d("w", nn_reshape(x, TERMS, 1, 1), 1, 1); }
static nn_tensor product(nn_tensor x) { return nn_matmul(x, nn_param("w.weight", nn_zeros(TERMS))); } // has no bias

static nn_tensor (*const layers[])(nn_tensor) = {linear, lora, convolution, transposed, product};

static float weighted_sum(const float *x, const float *weight, float bias) {
  float y = NAN;
  set_variable("w.weight", weight);
  if (has_variable("w.bias"))
    fill_variable("w.bias", bias);
  CALL("run", 0, (float *)x, &y);
  return y;
}

#define TERMS_OF(...) ((const float[TERMS]){__VA_ARGS__})

START_TEST(a_layer_rounds_its_operands_and_its_result_only) {
  Half half = halves[_i / TARGETS % HALVES];
  begin_function("run");
  nn_mixed_precision(half.type);
  nn_output("y", layers[_i / TARGETS / HALVES](nn_input("x", NN_F32, TERMS)));
  start(_i);
  ck_assert_int_eq(nncc_find_function(instance, "run")->outputs[0]->type, NNCC_F32);
  float little = half.ulp / 4, ones[TERMS], spiky[TERMS];
  for (int i = 0; i < TERMS; i++) {
    ones[i] = 1;
    spiky[i] = i % 2 || i == TERMS - 1 ? 1 : i < TERMS / 2 ? 4096 : -4096;
  }
  EXPECT_SAME(weighted_sum(TERMS_OF(1 + 3 * little, -1), ones, 0), half.ulp);
  EXPECT_SAME(weighted_sum(ones, TERMS_OF(1 + 3 * little, -1), 0), half.ulp);
  EXPECT_SAME(weighted_sum(TERMS_OF(1, 3 * little), ones, 0), 1 + half.ulp);
  EXPECT_SAME(weighted_sum(spiky, ones, 0), 19); // a 16-bit sum would lose ones beside 4096
  EXPECT_SAME(weighted_sum(TERMS_OF(300), TERMS_OF(256), 0), half.type == NN_F16 ? INFINITY : 76800);
  EXPECT_SAME(weighted_sum(TERMS_OF(0x1p-24F), TERMS_OF(3), 0), 0x3p-24); // subnormal in f16
  if (has_variable("w.bias"))
    EXPECT_SAME(weighted_sum(TERMS_OF(1, little), ones, -1 + little), 2 * little);
}
END_TEST

enum { ROWS = 130, IN = 104, OUT = 120 }; // enough for whole tiles, and for tensor cores

// Each is a little off a whole number, to which it rounds. So every sum of their products is exact, in any order.
static float *nearly_whole(int count, Half half) {
  float *values = NEW_ARRAY(test_arena(), float, count);
  for (int i = 0; i < count; i++)
    values[i] = (float)(draw(101) - 50) * (1 + half.ulp / 4);
  return values;
}

static float dot(int count, const float *a, int64_t a_stride, const float *b, int64_t b_stride) {
  float sum = 0;
  for (int i = 0; i < count; i++)
    sum += roundf(a[i * a_stride]) * roundf(b[i * b_stride]);
  return sum;
}

START_TEST(a_wide_layer_and_its_gradients_are_exact) {
  Half half = halves[_i / TARGETS];
  begin_function("run");
  nn_mixed_precision(half.type);
  nn_tensor input = nn_input("x", NN_F32, nn_batch(ROWS), IN), result = nn_linear("w", input, OUT, .bias = false);
  nn_tensor loss = nn_sum(nn_mul(result, nn_input("dy", NN_F32, nn_batch(ROWS), OUT)));
  nn_output("y", result);
  nn_output("dx", nn_grad(loss, input));
  nn_output("dw", nn_grad(loss, nn_read("w.weight")));
  start(_i);
  float *x = nearly_whole(ROWS * IN, half), *w = nearly_whole(OUT * IN, half), *dy = nearly_whole(ROWS * OUT, half);
  static float y[ROWS * OUT], dx[ROWS * IN], dw[OUT * IN];
  set_variable("w.weight", w);
  for (int rows = ROWS; rows > 0; rows -= 97) {
    CALL("run", rows, x, dy, y, dx, dw);
    for (int i = 0; i < rows * OUT; i++)
      EXPECT_SAME(y[i], value_in(half, bits_of(half, dot(IN, x + i / OUT * IN, 1, w + i % OUT * IN, 1))));
    for (int i = 0; i < rows * IN; i++)
      EXPECT_SAME(dx[i], dot(OUT, dy + i / IN * OUT, 1, w + i % IN, IN));
    for (int i = 0; i < OUT * IN; i++)
      EXPECT_SAME(dw[i], dot(rows, dy + i / IN, OUT, x + i % IN, IN));
  }
}
END_TEST

// Each step is too small to move a 16-bit weight, but they add up in the f32 one.
START_TEST(products_follow_the_master_weights) {
  Half half = halves[_i / TARGETS];
  begin_function("train");
  nn_mixed_precision(half.type, .init_scale = 8);
  nn_sgd("opt", nn_sum(nn_linear("w", nn_ones(1), 1, .bias = false)), .lr = half.ulp / 4, .maximize = true);
  nn_output("updated", nn_linear("w", nn_ones(1), 1, .bias = false));
  begin_function("double_in_f32");
  nn_assign("w.weight", nn_mul(nn_read("w.weight"), 2));
  begin_function("run");
  nn_mixed_precision(half.type);
  nn_output("y", nn_linear("w", nn_ones(1), 1, .bias = false));
  start(_i);
  fill_variable("w.weight", 1);
  float updated = 0, y = 0;
  for (int step = 1; step <= 3; step++) {
    CALL("train", 0, &updated);
    CALL("run", 0, &y);
    EXPECT_SAME(get_real("w.weight"), 1 + (float)step * half.ulp / 4);
    EXPECT_SAME(updated, step < 3 ? 1 : 1 + half.ulp);
    EXPECT_SAME(y, updated);
  }
  CALL("double_in_f32", 0, NULL);
  CALL("run", 0, &y);
  EXPECT_SAME(y, 2 + 2 * half.ulp);
}
END_TEST

START_TEST(a_region_lasts_until_the_next_or_the_functions_end) {
  begin_function("regions");
  nn_tensor x = nn_input("x", NN_F32, 1), one = nn_ones(1, 1), before = nn_matmul(x, one);
  nn_mixed_precision(NN_F16);
  nn_tensor f16 = nn_matmul(x, one), elementwise = nn_mul(x, x);
  nn_mixed_precision(NN_F32);
  nn_tensor again = nn_matmul(x, one);
  nn_mixed_precision(NN_BF16);
  nn_output("y", nn_cat(0, before, f16, elementwise, again, nn_matmul(x, one)));
  begin_function("next");
  nn_output("y", nn_matmul(nn_input("x", NN_F32, 1), nn_ones(1, 1)));
  start(_i);
  float y[5];
  CALL("regions", 0, &(float){2053}, y);
  EXPECT_SAME(y[0], 2053);
  EXPECT_SAME(y[1], 2052);
  EXPECT_SAME(y[2], 2053 * 2053);
  EXPECT_SAME(y[3], 2053);
  EXPECT_SAME(y[4], 2048);
  CALL("next", 0, &(float){2053}, y);
  EXPECT_SAME(y[0], 2053);
}
END_TEST

static nn_tensor layer(const char *name, nn_tensor x) { return nn_linear(name, x, 2); }

START_TEST(the_last_16_bit_region_behind_a_loss_sets_its_scaler) {
  begin_function("train");
  nn_tensor x = nn_input("x", NN_F32, 2), plain = nn_sum(layer("plain", x));
  nn_mixed_precision(NN_F16, .init_scale = 3);
  nn_tensor first = layer("first", x);
  nn_mixed_precision(NN_BF16, .init_scale = 5);
  nn_tensor second = layer("second", first);
  nn_mixed_precision(NN_F16, .init_scale = 7);
  nn_output("unrelated", layer("third", x));
  nn_sgd("from_before", plain);
  nn_mixed_precision(NN_F32);
  nn_sgd("through_first", nn_sum(layer("head", first)));
  nn_sgd("through_both", nn_sum(nn_add(second, first)));
  nn_sgd("afterwards", nn_sum(layer("first", x))); // the others updated these weights, which is no dependence
  start(X86);
  EXPECT_SAME(get_real("through_first.loss_scale"), 3);
  EXPECT_SAME(get_real("through_both.loss_scale"), 5);
  ck_assert(!has_variable("from_before.loss_scale") && !has_variable("from_before.skipped_steps"));
  ck_assert(!has_variable("afterwards.loss_scale"));

  // Without a scaler the skip is not a quiet one.
  ck_assert_int_eq(nncc_call(instance, "train", 0, (const void *[]){(float[]){NAN, 1}}, 1, (void *[]){NULL}, 1),
                   NNCC_ERROR_FAULT);
  ck_assert_int_eq(get_count("through_first.step"), 0);
  ck_assert_int_eq(get_count("from_before.step"), 0);
}
END_TEST

void add_regions_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_layer_rounds_its_operands_and_its_result_only, 0, TARGETS * HALVES * COUNT_OF(layers));
  tcase_add_loop_test(tests, a_wide_layer_and_its_gradients_are_exact, 0, TARGETS * HALVES);
  tcase_add_loop_test(tests, products_follow_the_master_weights, 0, TARGETS * HALVES);
  tcase_add_loop_test(tests, a_region_lasts_until_the_next_or_the_functions_end, 0, TARGETS);
  tcase_add_test(tests, the_last_16_bit_region_behind_a_loss_sets_its_scaler);
}
