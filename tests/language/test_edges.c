// Values and gradients at kinks, ties, infinities and NaN, and the types of mixed operands.
#include "recording.h"

static nn_tensor begin_with(Values values) {
  begin_function("run");
  give("x", values);
  return nn_input("x", NN_F32, values.count);
}

static Values evaluated(nn_tensor y) {
  nn_output("y", y);
  finish();
  ck_assert_ptr_null(call("run", 1));
  return output("y");
}

#define EXPECT(expression, at, ...)                                                                                    \
  do {                                                                                                                 \
    nn_tensor x = begin_with(VALUES at);                                                                               \
    expect_values(evaluated(expression), VALUES(__VA_ARGS__));                                                         \
  } while (0)

#define SLOPE(y) nn_grad(nn_sum(y), x)

START_TEST(kinks_have_pytorchs_gradients) {
  EXPECT(SLOPE(nn_relu(x)), (-1, 0, 1), 0, 0, 1);
  EXPECT(SLOPE(nn_leaky_relu(x, 0.25)), (-1, 0, 1), 0.25, 0.25, 1);
  EXPECT(SLOPE(nn_clamp(x, 0, 1)), (-1, 0, 1, 2), 0, 1, 1, 0);
  EXPECT(SLOPE(nn_maximum(x, 1)), (0, 1, 2), 0, 0.5, 1);
  EXPECT(SLOPE(nn_amax(x)), (4, 4, 1), 0.5, 0.5, 0);
  EXPECT(SLOPE(nn_l1_loss(x, 1, .reduction = NN_SUM)), (0, 1, 2), -1, 0, 1);
  EXPECT(SLOPE(nn_huber_loss(x, 0, .reduction = NN_SUM)), (-3, -1, 0.5, 1), -1, -1, 0.5, 1);
  EXPECT(SLOPE(nn_std(x)), (2, 2), 0, 0);
}
END_TEST

START_TEST(smooth_functions_have_no_kink_at_zero) {
  EXPECT(SLOPE(nn_softplus(x)), (0), 0.5);
  EXPECT(SLOPE(SLOPE(nn_softplus(x))), (0), 0.25);
  EXPECT(SLOPE(nn_bce_with_logits(x, 1)), (0), -0.5);
  EXPECT(SLOPE(nn_pow(x, 0)), (0), 0);
}
END_TEST

START_TEST(far_values_do_not_overflow) {
  EXPECT(nn_softplus(x), (-INFINITY, -1000, 1000, INFINITY), 0, 0, 1000, INFINITY);
  EXPECT(nn_bce_with_logits(x, 1, .reduction = NN_NONE), (-1000, 1000), 1000, 0);
  EXPECT(nn_softmax(x, 0), (1000, 1000, -INFINITY), 0.5, 0.5, 0);
  EXPECT(nn_cross_entropy(x, 0), (1000, 1000, -INFINITY), M_LN2);
  EXPECT(SLOPE(nn_cross_entropy(x, 0)), (1000, 1000, -INFINITY), -0.5, 0.5, 0);
  EXPECT(nn_huber_loss(x, 0), (-INFINITY), INFINITY);
  EXPECT(nn_clamp(x, 0, INFINITY), (-INFINITY, INFINITY), 0, INFINITY);
}
END_TEST

START_TEST(nan_passes_through) {
  EXPECT(nn_relu(x), (NAN), NAN);
  EXPECT(nn_clamp(x, 0, 1), (NAN), NAN);
  EXPECT(nn_clamp(0.5, x, 1), (NAN, 0), NAN, 0.5);
  EXPECT(nn_amax(x), (1, NAN, 2), NAN);
  EXPECT(nn_huber_loss(x, 0), (NAN), NAN);
  EXPECT(nn_isfinite(x), (NAN, -INFINITY, 1), 0, 0, 1);
  EXPECT(nn_ge(x, 0), (NAN, 0), 0, 1);
  EXPECT(nn_var(x), (3), NAN);
}
END_TEST

START_TEST(gradients_at_nan_and_infinity) {
  EXPECT(SLOPE(nn_clamp(x, -1, 1)), (NAN, -INFINITY, 0.5, INFINITY), 0, 0, 1, 0);
  EXPECT(SLOPE(nn_clamp(0.5, x, 2)), (NAN, 0, 1), 0, 0, 1);
  EXPECT(SLOPE(nn_clamp(0.5, -1, x)), (NAN, 0, 1), 0, 1, 0);
  EXPECT(SLOPE(nn_clamp(x, NAN, 1)), (0, 2), 0, 0);
  EXPECT(SLOPE(nn_relu(x)), (NAN, -INFINITY, INFINITY), 1, 0, 1);
  EXPECT(SLOPE(nn_abs(x)), (NAN, -INFINITY, INFINITY), 0, -1, 1);
  EXPECT(SLOPE(nn_maximum(x, 1)), (NAN, -INFINITY, INFINITY), 1, 0, 1);
  EXPECT(SLOPE(nn_sqrt(nn_std(x))), (2, 2), 0, 0);
}
END_TEST

START_TEST(argmax_is_the_first_of_the_largest) {
  EXPECT(nn_argmax(x), (0, 7, 7), 1);
  EXPECT(nn_argmax(x), (9, NAN, NAN), 1);
  EXPECT(nn_argmax(x), (-INFINITY, -INFINITY), 0);
  EXPECT(nn_argmax(nn_sum(x)), (1, 2), 0);
}
END_TEST

#define POOLED(call, x, ...) call(nn_reshape(x, 1, -1), __VA_ARGS__)

START_TEST(a_max_pool_picks_the_first_of_the_largest_and_never_its_padding) {
  EXPECT(SLOPE(POOLED(nn_max_pool1d, x, 2)), (1, 1, 2, 3, 9), 1, 0, 0, 1, 0);
  EXPECT(SLOPE(nn_max_pool2d(nn_reshape(x, 1, 2, 2), 2)), (0, 1, 1, 1), 0, 1, 0, 0);
  EXPECT(SLOPE(nn_max_pool2d(nn_reshape(x, 1, 2, 2), 3, .padding = 1)), (0, 1, 1, 1), 0, 1, 0, 0);
  EXPECT(POOLED(nn_max_pool1d, x, 2, .padding = 1), (-INFINITY, -2, -3, -4), -INFINITY, -2, -4);
  EXPECT(SLOPE(POOLED(nn_max_pool1d, x, 2, .padding = 1)), (-INFINITY, -2, -3, -4), 1, 1, 0, 1);
  EXPECT(POOLED(nn_max_pool1d, x, 2), (NAN, 1, 2, INFINITY), NAN, INFINITY);
  EXPECT(SLOPE(POOLED(nn_max_pool1d, x, 2)), (1, NAN), 0, 1);
}
END_TEST

START_TEST(piecewise_activations_have_pytorchs_gradients_at_their_bounds) {
  EXPECT(SLOPE(nn_relu6(x)), (0, 3, 6), 0, 1, 0);
  EXPECT(SLOPE(nn_hardtanh(x, -1, 1)), (-1, 0, 1), 0, 1, 0);
  EXPECT(SLOPE(nn_hardsigmoid(x)), (-3, 0, 3), 0, 1.0 / 6, 0);
  EXPECT(SLOPE(nn_hardswish(x)), (-3, 0, 3), 0, 0.5, 1);
  EXPECT(SLOPE(nn_elu(x, 0.5)), (-INFINITY, 0, 1000), 0, 0.5, 1);
  EXPECT(SLOPE(nn_functional_prelu(x, nn_full(0.25))), (-1, 0, 1), 0.25, 0.25, 1);
  EXPECT(nn_mish(x), (-1000, 1000), 0, 1000);
  EXPECT(nn_logsigmoid(x), (-1000, 1000), -1000, 0);
}

START_TEST(hyperbolic_functions_have_every_derivative_at_zero) {
  EXPECT(SLOPE(SLOPE(nn_cosh(x))), (0), 1);
  EXPECT(SLOPE(SLOPE(SLOPE(nn_sinh(x)))), (0), 1);
}

START_TEST(functions_of_two_operands_at_ties_and_infinities) {
  EXPECT(nn_hypot(x, NAN), (1, -INFINITY), NAN, INFINITY);
  EXPECT(SLOPE(nn_hypot(x, 0)), (-2, 0), -1, 0);
  EXPECT(nn_logaddexp(x, -INFINITY), (-INFINITY, 1, INFINITY, NAN), -INFINITY, 1, INFINITY, NAN);
  EXPECT(nn_logaddexp(x, 1000), (1000), 1000 + M_LN2);
  EXPECT(SLOPE(nn_logaddexp(x, 1)), (-INFINITY, 1, INFINITY), 0, 0.5, 1);
  EXPECT(SLOPE(SLOPE(nn_logaddexp(x, 1))), (1), 0.25);
  EXPECT(nn_lerp(1e30, 1, x), (0, 1), 1e30, 1);
  EXPECT(nn_isnan(x), (NAN, INFINITY, 1), 1, 0, 0);
  EXPECT(nn_isinf(x), (NAN, -INFINITY, 1), 0, 1, 0);
}

START_TEST(products_have_gradients_at_zeros) {
  EXPECT(SLOPE(nn_prod(x)), (2, 0, 3), 0, 6, 0);
  EXPECT(SLOPE(nn_prod(x)), (2, 0, 0), 0, 0, 0);
  EXPECT(SLOPE(nn_cumprod(x, 0)), (2, 0, 3, 0), 1, 8, 0, 0);
  EXPECT(nn_cumprod(x, 0), (INFINITY, -2), INFINITY, -INFINITY);
}

START_TEST(scans_of_integers_are_exact) {
  EXPECT(nn_cumsum(nn_cast(x, NN_I32), 0), (INT32_MAX, 1, 1), INT32_MAX, 0x1p31, 0x1p31 + 1);
  EXPECT(nn_cumsum(nn_gt(x, 0), 0), (1, 0, 1), 1, 1, 2);
  EXPECT(nn_sub(nn_prod(nn_cast(x, NN_I32)), INT64_C(1) << 60), (0x1p30 + 1, 1, 0x1p30 - 1), -1);
}

START_TEST(reductions_at_ties_zeros_and_infinities) {
  EXPECT(SLOPE(nn_max(x, 0).values), (1, 4, 4), 0, 1, 0);
  EXPECT(nn_min(x, 0).indices, (-9, NAN, NAN), 1);
  EXPECT(nn_logsumexp(x), (-INFINITY, -INFINITY), -INFINITY);
  EXPECT(nn_logsumexp(x), (1000, INFINITY), INFINITY);
  EXPECT(SLOPE(nn_logsumexp(x)), (1000, 1000, -INFINITY), 0.5, 0.5, 0);
  EXPECT(SLOPE(nn_vector_norm(x)), (0, 0), 0, 0);
  EXPECT(SLOPE(nn_vector_norm(x, 0.5)), (0, -4), 0, -1);
  EXPECT(nn_vector_norm(x, 0), (0, -4, 2), 2);
  EXPECT(SLOPE(nn_normalize(x, .dim = 0, .eps = 0.5)), (0, 0), 2, 2);
  EXPECT(SLOPE(POOLED(nn_adaptive_max_pool1d, x, 2)), (1, 1, 1), 1, 1, 0);
  EXPECT(POOLED(nn_adaptive_avg_pool1d, x, 3), (1, INFINITY, 2, 3, 5), INFINITY, INFINITY, 4);
}

START_TEST(losses_of_probabilities_are_finite_at_zero_and_one) {
  EXPECT(nn_binary_cross_entropy(x, 1, .reduction = NN_NONE), (0, 1), 100, 0);
  EXPECT(SLOPE(nn_binary_cross_entropy(x, 0, .reduction = NN_SUM)), (0, 0.5, 1), 0, 2, 1e12);
  EXPECT(nn_kl_div(nn_full(-2, 2), x, NN_NONE), (0, 1), 0, 2);
  EXPECT(nn_nll_loss(x, 1), (-INFINITY, -3), 3);
  EXPECT(SLOPE(nn_smooth_l1_loss(x, 0, NN_SUM, 2)), (-3, 0, 1, 2), -1, 0, 0.5, 1);
}

START_TEST(a_probability_out_of_range_fails_the_step) {
  nn_tensor x = begin_with(VALUES(0.5, _i ? 1.5 : -0.5));
  nn_output("y", _i ? nn_binary_cross_entropy(x, 1) : nn_binary_cross_entropy(nn_full(0.5, 2), x));
  finish();
  expect_contains(call("run", 1), _i ? "an input is not from 0 to 1" : "a target is not from 0 to 1");
}

// A row of 1, 2, 4 and 8, read at the places x. Their centres are -0.75, -0.25, 0.25 and 0.75, or else -1 to 1.
#define SAMPLED(...)                                                                                                   \
  nn_grid_sample(nn_reshape(nn_exp2(nn_arange(4)), 1, 1, 1, 4), nn_reshape(nn_stack(1, x, nn_mul(x, 0)), 1, 1, -1, 2), \
                 __VA_ARGS__)

START_TEST(a_grid_samples_in_every_mode) {
  EXPECT(SAMPLED("bilinear"), (-1, 0, 1.5), 0.5, 3, 0);
  EXPECT(SAMPLED("bilinear", "border"), (-1, 0, 1.5), 1, 3, 8);
  EXPECT(SAMPLED("bilinear", "reflection"), (-2, 1.5, 4.25), 3, 6, 4);
  EXPECT(SAMPLED("bilinear", "reflection", true), (-1, 2, 3), 1, 3, 1);
  EXPECT(SLOPE(SAMPLED("bilinear", "border")), (-0.75, 0, 0.75), 0, 4, 0);
  EXPECT(SLOPE(SAMPLED("bilinear", "reflection")), (1.5), -8);
  EXPECT(SAMPLED("nearest"), (-0.5, 0, 0.5, 1e30, NAN), 1, 4, 4, 0, 0);
  EXPECT(SAMPLED("bicubic"), (-0.25, 0, 0.5), 2, 2.71875, 6.9375);
  EXPECT(SAMPLED("bicubic", "border"), (0.5), 6.1875);
  EXPECT(nn_grid_sample(nn_reshape(nn_exp2(nn_arange(8)), 1, 1, 2, 2, 2), nn_reshape(x, 1, 1, 1, 1, 3)), (0.5, -0.5, 0),
         17);
}

// In a call that has less than the largest length.
#define EXPECT_DYNAMIC(expression, ...)                                                                                \
  do {                                                                                                                 \
    begin_function("run");                                                                                             \
    nn_tensor x = nn_add(nn_cast(nn_arange(nn_dynamic("length", 9)), NN_F32), 1);                                      \
    nn_output("y", expression);                                                                                        \
    expect_values(with_length(5), VALUES(__VA_ARGS__));                                                                \
  } while (0)

static Values with_length(int64_t length) {
  finish();
  ck_assert_ptr_null(call_with_sizes("run", (Sizes){.dynamic = {length}}));
  return output("y");
}

START_TEST(a_dynamic_size_counts_as_it_is_in_the_call) {
  EXPECT_DYNAMIC(nn_slice(x, 0, 1, -1), 2, 3, 4);
  EXPECT_DYNAMIC(nn_slice(x, 0, -4, INT64_MAX, 3), 2, 5);
  EXPECT_DYNAMIC(nn_slice(x, 0, 0, INT64_MAX, 2), 1, 3, 5);
  EXPECT_DYNAMIC(nn_roll(nn_flip(x, 0), -6, 0), 4, 3, 2, 1, 5);
  EXPECT_DYNAMIC(nn_repeat(x, 2), 1, 2, 3, 4, 5, 1, 2, 3, 4, 5);
  EXPECT_DYNAMIC(nn_cumsum(nn_cast(x, NN_I32), 0), 1, 3, 6, 10, 15);
  EXPECT_DYNAMIC(nn_prod(x), 120);
  EXPECT_DYNAMIC(nn_unfold(x, 0, 2, 2), 1, 2, 3, 4);
  EXPECT_DYNAMIC(nn_diagonal(nn_mul(nn_unsqueeze(x, 1), x), 2), 3, 8, 15);
  EXPECT_DYNAMIC(POOLED(nn_adaptive_avg_pool1d, x, 3), 1.5, 3, 4.5);
  EXPECT_DYNAMIC(POOLED(nn_adaptive_max_pool1d, x, 2), 3, 5);
}

// Whole numbers with ties, which tell the places of an image apart.
static nn_tensor scrambled(nn_dim height, nn_dim width, int modulus) {
  nn_tensor down = nn_cast(nn_unsqueeze(nn_arange(height), 1), NN_F32), across = nn_cast(nn_arange(width), NN_F32);
  return nn_unsqueeze(nn_fmod(nn_square(nn_add(nn_mul(down, 13), across)), modulus), 0);
}

// An exact digest of a max pool's results and gradient. The digits of `options` choose its windows.
static nn_tensor pool_digest(nn_dim height, nn_dim width, int options) {
  nn_tensor x = scrambled(height, width, 7);
  nn_tensor y = nn_max_pool2d(x, 3, .stride = 1 + options % 3, .padding = options / 3 % 2,
                              .dilation = 1 + options / 6 % 2, .ceil_mode = options / 12);
  nn_tensor sum = nn_sum(nn_mul(y, nn_add(scrambled(nn_dim_of(y, 1), nn_dim_of(y, 2), 31), 1)));
  return nn_add(sum, nn_sum(nn_mul(nn_grad(sum, x), scrambled(height, width, 101))));
}

START_TEST(a_max_pool_over_dynamic_sizes_is_that_over_fixed_ones) {
  begin_function("run");
  nn_dim length = nn_dynamic("length", 9), six = nn_dim_of(nn_zeros(6), 0);
  nn_tensor digests =
      nn_stack(0, pool_digest(length, six, _i), pool_digest(six, length, _i), pool_digest(length, length, _i));
  nn_output("y", nn_sub(digests, pool_digest(six, six, _i)));
  expect_values(with_length(6), VALUES(0, 0, 0));
}

static nn_tensor attend_with_mask(nn_tensor x, nn_tensor mask) {
  nn_tensor column = nn_reshape(x, 2, 1);
  return nn_scaled_dot_product_attention(column, nn_ones(2, 1), column, .attn_mask = mask);
}

START_TEST(a_query_that_may_see_nothing_gives_zeros) {
  static const float masks[2][2] = {{-INFINITY, -INFINITY}, {0, 0}};
  EXPECT(attend_with_mask(x, nn_constant(masks, NN_F32, 2, 2)), (1, 3), 0, 2);
  EXPECT(attend_with_mask(x, nn_isfinite(nn_constant(masks, NN_F32, 2, 2))), (1, 3), 0, 2);
  EXPECT(SLOPE(attend_with_mask(x, nn_constant(masks, NN_F32, 2, 2))), (1, 3), 0.5, 0.5);
  EXPECT(SLOPE(SLOPE(attend_with_mask(x, nn_constant(masks, NN_F32, 2, 2)))), (1, 3), 0, 0);
}
END_TEST

START_TEST(schedules_rise_fall_and_chain) {
  EXPECT(nn_warmup(x, 4), (-5, 0, 2, 3, 99), 0, 0.25, 0.75, 1, 1);
  EXPECT(nn_warmup(x, 0), (0, 1), 1, 1);
  EXPECT(nn_cosine_decay(x, 6), (-1, 0, 2, 3, 6, 99), 1, 1, 0.75, 0.5, 0, 0);
  EXPECT(nn_mul(nn_warmup(x, 2), nn_cosine_decay(nn_sub(x, 2), 2, .end_factor = 0.1)), (0, 1, 2, 3, 4, 5), 0.5, 1, 1,
         0.55, 0.1, 0.1);
}
END_TEST

START_TEST(ignoring_every_label_gives_nan_but_no_gradient) {
  EXPECT(nn_cross_entropy(x, -100), (1, 2), NAN);
  EXPECT(SLOPE(nn_cross_entropy(x, -100)), (1, 2), 0, 0);
}
END_TEST

START_TEST(a_gradient_is_with_respect_to_that_very_tensor) {
  EXPECT(SLOPE(nn_ones(3)), (1, 2), 0, 0);
  nn_tensor x = begin_with(VALUES(1, 2)), view = nn_reshape(x, 2);
  expect_values(evaluated(nn_grad(nn_sum(nn_mul(x, view)), view)), VALUES(1, 2));
}
END_TEST

START_TEST(a_number_widens_a_type_that_cannot_hold_it) {
  EXPECT(nn_add(nn_cast(x, NN_U8), 255), (2), 1);
  EXPECT(nn_add(nn_cast(x, NN_U8), 256), (2), 258);
  EXPECT(nn_lt(nn_cast(x, NN_U8), -1), (2), 0);
  EXPECT(nn_mul(nn_cast(x, NN_I32), INT64_C(1) << 40), (2), 0x1p41);
  EXPECT(nn_sub(1, nn_gt(x, 0)), (-1, 1), 1, 0);
  EXPECT(nn_pow(nn_cast(x, NN_I32), -1), (2), 0.5);
  EXPECT(nn_mean(nn_gt(x, 0)), (-1, 1), 0.5);
}
END_TEST

START_TEST(a_scalar_counter_does_not_widen_an_array) {
  nn_tensor x = nn_cast(begin_with(VALUES(1, 2)), NN_I32);
  ck_assert_int_eq(evaluated(nn_add(x, nn_cast(nn_ones(), NN_I64))).type, TYPE_I32);
}
END_TEST

START_TEST(constants_keep_their_values) {
  static const float reals[] = {0.5F, -2};
  static const int64_t longs[] = {INT64_C(1) << 40};
  static const uint8_t bytes[] = {0, 200};
  EXPECT(nn_mul(x, nn_constant(reals, NN_F32, 2, 1)), (1, 2), 0.5, 1, -2, -4);
  EXPECT(nn_mul(x, nn_constant(longs, NN_I64)), (1), 0x1p40);
  EXPECT(nn_mul(x, nn_constant(bytes, NN_U8, 2)), (1), 0, 200);
  EXPECT(nn_mul(x, nn_constant(bytes, NN_BOOL, 2)), (1), 0, 1);
}
END_TEST

START_TEST(a_batch_of_at_most_one_row_is_still_a_batch) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, nn_batch(1), 1, 2);
  give("x", VALUES(3, 4));
  nn_tensor both = nn_cat(0, nn_squeeze(x), nn_flatten(nn_neg(x), .end_dim = 1));
  expect_values(evaluated(nn_reshape(both, -1, 4)), VALUES(3, 4, -3, -4));
  ck_assert_str_eq(shape_text(test_arena(), &function_named("run")->outputs.items[0]->shape), "[rows, 4]");
}
END_TEST

void add_edges_tests(TCase *tests) {
  tcase_add_test(tests, kinks_have_pytorchs_gradients);
  tcase_add_test(tests, smooth_functions_have_no_kink_at_zero);
  tcase_add_test(tests, far_values_do_not_overflow);
  tcase_add_test(tests, nan_passes_through);
  tcase_add_test(tests, gradients_at_nan_and_infinity);
  tcase_add_test(tests, argmax_is_the_first_of_the_largest);
  tcase_add_loop_test(tests, a_max_pool_over_dynamic_sizes_is_that_over_fixed_ones, 0, 24);
  tcase_add_test(tests, a_max_pool_picks_the_first_of_the_largest_and_never_its_padding);
  tcase_add_test(tests, piecewise_activations_have_pytorchs_gradients_at_their_bounds);
  tcase_add_test(tests, hyperbolic_functions_have_every_derivative_at_zero);
  tcase_add_test(tests, functions_of_two_operands_at_ties_and_infinities);
  tcase_add_test(tests, products_have_gradients_at_zeros);
  tcase_add_test(tests, scans_of_integers_are_exact);
  tcase_add_test(tests, reductions_at_ties_zeros_and_infinities);
  tcase_add_test(tests, losses_of_probabilities_are_finite_at_zero_and_one);
  tcase_add_test(tests, a_grid_samples_in_every_mode);
  tcase_add_test(tests, a_dynamic_size_counts_as_it_is_in_the_call);
  tcase_add_loop_test(tests, a_probability_out_of_range_fails_the_step, 0, 2);
  tcase_add_test(tests, a_query_that_may_see_nothing_gives_zeros);
  tcase_add_test(tests, schedules_rise_fall_and_chain);
  tcase_add_test(tests, ignoring_every_label_gives_nan_but_no_gradient);
  tcase_add_test(tests, a_gradient_is_with_respect_to_that_very_tensor);
  tcase_add_test(tests, a_number_widens_a_type_that_cannot_hold_it);
  tcase_add_test(tests, a_scalar_counter_does_not_widen_an_array);
  tcase_add_test(tests, constants_keep_their_values);
  tcase_add_test(tests, a_batch_of_at_most_one_row_is_still_a_batch);
}
