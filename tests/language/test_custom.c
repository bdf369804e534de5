// Gradients that a model gives itself.
#include "recording.h"

static nn_tensor begin_with(Values values) {
  begin_function("run");
  give("x", values);
  return nn_input("x", NN_F32, nn_batch(4));
}

static void run(int64_t rows) {
  finish();
  ck_assert_ptr_null(call("run", rows));
}

static void clip_backward(nn_backward b) {
  double bound = *(const double *)b.context;
  b.grad_inputs[0] = nn_clamp(b.grad_output, -bound, bound);
}

static nn_tensor with_clipped_gradient(nn_tensor x, double bound) {
  return nn_custom_gradient(x, clip_backward, &bound, x);
}

START_TEST(the_callback_sees_the_whole_upstream_gradient_each_time) {
  nn_tensor x = begin_with(VALUES(-3, 0.25, 1)), y = with_clipped_gradient(x, 1.5);
  nn_output("y", y);
  nn_output("of_square", nn_grad(nn_sum(nn_mul(y, y)), x));
  nn_output("beside_x", nn_grad(nn_sum(nn_mul(nn_add(x, y), 4)), x));
  nn_output("of_y", nn_grad(nn_sum(nn_mul(y, y)), y));
  run(3);
  expect_values(output("y"), VALUES(-3, 0.25, 1));
  expect_values(output("of_square"), VALUES(-1.5, 0.5, 1.5));
  expect_values(output("beside_x"), VALUES(5.5, 5.5, 5.5));
  expect_values(output("of_y"), VALUES(-6, 0.5, 2));
}
END_TEST

// For exp(a) * b * c, less c's
static void growth_backward(nn_backward b) {
  b.grad_inputs[0] = nn_mul(b.grad_output, b.output);
  b.grad_inputs[1] = nn_div(nn_sum(b.grad_inputs[0]), b.inputs[1]);
}

static void output_derivatives(const char *name, nn_tensor y, nn_tensor a, nn_tensor b) {
  nn_tensor loss = nn_sum(nn_sin(y)), by_a = nn_grad(loss, a), by_b = nn_grad(loss, b);
  nn_tensor penalty = nn_add(nn_sum(nn_square(by_a)), nn_square(by_b));
  nn_output(name, nn_cat(1, nn_reshape(nn_add(by_a, by_b), -1, 1), nn_reshape(nn_grad(penalty, a), -1, 1),
                         nn_expand(nn_grad(penalty, b), nn_dim_of(a, 0), 1)));
}

START_TEST(several_inputs_get_first_and_second_derivatives) {
  nn_tensor a = begin_with(VALUES(-1, 0.5)), b = nn_input("b", NN_F32), c = nn_input("c", NN_F32);
  nn_tensor plain = nn_mul(nn_mul(nn_exp(a), b), c), custom = nn_custom_gradient(plain, growth_backward, NULL, a, b, c);
  output_derivatives("plain", plain, a, b);
  output_derivatives("custom", custom, a, b);
  nn_output("by_c", nn_grad(nn_sum(custom), c));
  run(2);
  expect_values(output("custom"), output("plain"));
  expect_values(output("by_c"), VALUES(0));
}
END_TEST

static void scaled_by_context(nn_backward b) {
  b.grad_inputs[0] = nn_mul(b.grad_output, *(const nn_tensor *)b.context);
}

// The gradient is grad_output, and its derivative is said to be grad_output times the true one.
static void nesting_backward(nn_backward b) {
  b.grad_inputs[0] = nn_custom_gradient(b.grad_output, scaled_by_context, &b.grad_output, b.grad_output);
}

START_TEST(a_callback_may_give_its_own_result_a_gradient) {
  nn_tensor x = begin_with(VALUES(1, 3)), y = nn_custom_gradient(x, nesting_backward, NULL, x);
  nn_tensor first = nn_grad(nn_sum(nn_square(y)), x);
  nn_output("first", first);
  nn_output("second", nn_grad(nn_sum(first), x));
  run(2);
  expect_values(output("first"), VALUES(2, 6));
  expect_values(output("second"), VALUES(4, 12));
}
END_TEST

static void noisy_backward(nn_backward b) {
  b.grad_inputs[0] = nn_mul(b.grad_output, nn_rand("noise", nn_dim_of(b.output, 0)));
}

START_TEST(a_draw_in_the_callback_is_one_draw) {
  nn_tensor x = begin_with(VALUES(1, 3)), y = nn_custom_gradient(x, noisy_backward, NULL, x);
  nn_output("once", nn_grad(nn_sum(y), x));
  nn_output("again", nn_grad(nn_sum(y), x));
  run(2);
  ck_assert(same_values(output("once"), output("again")));
  expect_values(variable("nncc.draws.noise"), VALUES(1));
}
END_TEST

START_TEST(the_callback_never_sees_the_loss_scale) {
  nn_tensor x = begin_with(VALUES(0.25, 4));
  nn_mixed_precision(_i ? NN_F16 : NN_F32, .init_scale = 1024);
  nn_tensor y = with_clipped_gradient(nn_mul(nn_param("w", nn_zeros()), nn_ones(nn_dim_of(x, 0))), 1);
  nn_sgd("opt", nn_matmul(y, x), .lr = 1);
  run(2);
  expect_values(variable("w"), VALUES(-1.25));
}
END_TEST

void add_custom_tests(TCase *tests) {
  tcase_add_test(tests, the_callback_sees_the_whole_upstream_gradient_each_time);
  tcase_add_test(tests, several_inputs_get_first_and_second_derivatives);
  tcase_add_test(tests, a_callback_may_give_its_own_result_a_gradient);
  tcase_add_test(tests, a_draw_in_the_callback_is_one_draw);
  tcase_add_loop_test(tests, the_callback_never_sees_the_loss_scale, 0, 2);
}
