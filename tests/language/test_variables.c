// What lasts between calls: order, sharing, initial values, freezing, averages and optimizers' state.
#include "recording.h"

#include "dsl/recorder.h"

START_TEST(a_read_sees_the_assignments_before_it) {
  begin_function("run");
  nn_tensor first = nn_state("w", nn_full(3, 2));
  nn_assign("w", nn_add(first, 1));
  nn_tensor second = nn_read("w");
  nn_assign("w", nn_mul(second, 10));
  nn_output("first", first);
  nn_output("second", second);
  nn_output("third", nn_state("w", nn_zeros(2)));
  finish();
  call("run", 0);
  expect_values(output("first"), VALUES(3, 3));
  expect_values(output("second"), VALUES(4, 4));
  expect_values(output("third"), VALUES(40, 40));
  expect_values(variable("w"), VALUES(40, 40));
}
END_TEST

START_TEST(reads_are_one_tensor_and_an_assignment_carries_no_gradient) {
  begin_function("run");
  nn_tensor before = nn_param("w", nn_full(3));
  nn_assign("w", nn_square(before));
  nn_tensor square = nn_mul(nn_read("w"), nn_read("w"));
  nn_output("of_new", nn_grad(square, nn_read("w")));
  nn_output("of_old", nn_grad(square, before));
  finish();
  call("run", 0);
  expect_values(output("of_new"), VALUES(18));
  expect_values(output("of_old"), VALUES(0));
}
END_TEST

START_TEST(functions_share_variables_and_the_first_initial_value_holds) {
  begin_function("count");
  nn_assign("n", nn_add(nn_state("n", nn_cast(nn_full(5), NN_I64)), 1));
  begin_function("look");
  nn_output("n", nn_state("n", nn_cast(nn_full(9), NN_I64)));
  begin_function("reset");
  nn_assign("n", 0);
  finish();
  call("count", 0);
  call("look", 0);
  expect_values(output("n"), VALUES(6));
  call("reset", 0);
  expect_values(variable("n"), VALUES(0));
}
END_TEST

START_TEST(a_read_in_an_initial_value_means_the_initial_value) {
  begin_function("run");
  nn_assign("a", nn_add(nn_param("a", nn_randn("init", 3)), 1));
  nn_state("b", nn_read("a"));
  finish();
  ck_assert(same_values(variable("a"), variable("b")));
}
END_TEST

START_TEST(an_initial_value_may_be_a_long_chain) {
  begin_function("run");
  nn_tensor x = nn_zeros();
  for (int i = 0; i < 50000; i++)
    x = nn_add(x, 1);
  nn_state("x", x);
  finish();
  expect_values(variable("x"), VALUES(50000));
}
END_TEST

START_TEST(zeros_cost_the_initializer_nothing) {
  begin_function("run");
  nn_state("a", nn_cast(nn_expand(nn_zeros(1), 9), NN_I32));
  ck_assert_int_eq(finish()->initializer->nodes.count, 0);
}
END_TEST

static void expect_uniform_within(const char *name, double fan_in) {
  Values values = variable(name);
  double low = 0, high = 0, bound = 1 / sqrt(fan_in);
  for (int64_t i = 0; i < values.count; i++) {
    low = fmin(low, values.at[i]);
    high = fmax(high, values.at[i]);
  }
  ck_assert_msg(low >= -bound && low < -0.9 * bound && high <= bound && high > 0.9 * bound, "%s: %g to %g", name, low,
                high);
}

START_TEST(layers_start_as_pytorchs_do) {
  begin_function("run");
  nn_lora_linear("fc", nn_zeros(50), 300);
  nn_conv2d("conv", nn_zeros(6, 4, 4), 300, 3, .groups = 2);
  nn_conv_transpose2d("up", nn_zeros(6, 4, 4), 300, 2);
  finish();
  expect_uniform_within("fc.weight", 50);
  expect_uniform_within("fc.bias", 50);
  expect_uniform_within("fc.lora_A.weight", 50);
  ck_assert(same_values(variable("fc.lora_B.weight"), (Values){TYPE_F32, 2400, (double[2400]){0}}));
  expect_uniform_within("conv.weight", 27);
  expect_uniform_within("conv.bias", 27);
  expect_uniform_within("up.weight", 1200);
  expect_uniform_within("up.bias", 1200);
}
END_TEST

static nn_tensor two_layer_loss(void) {
  nn_tensor h = nn_linear("a.fc", nn_input("x", NN_F32, 3, 5), 7, .bias = false);
  return nn_sum(nn_linear("b.fc", h, 2, .bias = false));
}

enum { FIRST_PRODUCT = 2 * 3 * 5 * 7, SECOND_PRODUCT = 2 * 3 * 7 * 2 };

static void expect_only_the_second_layer_trained(const Program *program) {
  ck_assert_str_eq(variable_names(),
                   "a.fc.weight b.fc.weight nncc.seed opt.b.fc.weight.momentum_buffer opt.lr opt.momentum opt.step");
  ck_assert(variable_named("a.fc.weight")->frozen);
  ck_assert_int_eq(count_product_flops(program->functions.items[0]),
                   FIRST_PRODUCT + 2 * SECOND_PRODUCT); // the loss, and one gradient
}

START_TEST(a_frozen_parameter_gets_no_gradient_work_and_no_state) {
  begin_function("run");
  nn_freeze("*,!b.*"); // ahead of the definitions
  nn_sgd("opt", two_layer_loss(), .momentum = 0.9);
  ck_assert_int_eq(recorder_frozen_too_late().count, 0);
  expect_only_the_second_layer_trained(finish());
}
END_TEST

START_TEST(freezing_after_training_asks_for_a_second_recording) {
  begin_function("run");
  nn_sgd("opt", two_layer_loss(), .momentum = 0.9);
  begin_function("later");
  nn_freeze("a.*");
  NameList late = recorder_frozen_too_late();
  ck_assert_int_eq(late.count, 1);
  ck_assert_str_eq(late.items[0], "a.fc.weight");
  finish();

  begin_function("run");
  recorder_freeze_from_start("a.fc.weight");
  nn_sgd("opt", two_layer_loss(), .momentum = 0.9);
  expect_only_the_second_layer_trained(finish());
}
END_TEST

START_TEST(lora_trains_its_adapters_alone) {
  begin_function("run");
  nn_param("unreached", nn_ones(2));
  nn_rmsprop("o", nn_sum(nn_lora_linear("fc", nn_input("x", NN_F32, 3), 2)));
  finish();
  ck_assert_str_eq(variable_names(),
                   "fc.bias fc.lora_A.weight fc.lora_B.weight fc.weight nncc.seed o.alpha "
                   "o.fc.lora_A.weight.square_avg o.fc.lora_B.weight.square_avg o.lr o.step unreached");
}
END_TEST

START_TEST(a_glob_has_no_special_characters_but_three) {
  static const char *const names[] = {"l[0].w", "l0.w", "x.y.bias", "x.bias.y", "abab"};
  begin_function("run");
  for (int i = 0; i < COUNT_OF(names); i++)
    nn_param(names[i], nn_zeros());
  nn_freeze("l[0].*, *.bias,*ab");
  finish();
  for (int i = 0; i < COUNT_OF(names); i++)
    ck_assert_int_eq(variable_named(names[i])->frozen, i % 2 == 0);
}
END_TEST

START_TEST(an_average_starts_as_a_copy_and_trails) {
  begin_function("run");
  nn_tensor loss = nn_mul(nn_param("q.w", nn_full(8)), nn_param("target.w", nn_full(-1)));
  nn_assign("q.n", nn_add(nn_state("q.n", nn_arange(1)), 1));
  nn_sgd("q.opt", loss, .lr = 0.5, .params = "q.*");
  nn_ema("target", "q", 0.25);
  finish();
  ck_assert_str_eq(variable_names(), "nncc.seed q.n q.opt.lr q.opt.step q.w target.n target.w");
  ck_assert(variable_named("target.w")->frozen);
  expect_values(variable("target.w"), VALUES(8));
  call("run", 0);
  expect_values(variable("q.w"), VALUES(4));
  expect_values(variable("target.w"), VALUES(7));
  expect_values(variable("target.n"), VALUES(1));
}
END_TEST

START_TEST(an_optimizers_variables_can_be_used_before_it) {
  begin_function("look");
  nn_param("w", nn_ones(2));
  nn_output("step", nn_read("opt.step"));
  nn_output("velocity", nn_read("opt.w.momentum_buffer"));
  begin_function("run");
  nn_assign("opt.lr", nn_mul(nn_read("opt.lr"), 0.5));
  nn_sgd("opt", nn_sum(nn_read("w")), .lr = 1, .momentum = 1);
  finish();
  call("run", 0);
  call("run", 0);
  call("look", 0);
  expect_values(variable("w"), VALUES(0, 0));
  expect_values(output("step"), VALUES(2));
  expect_values(output("velocity"), VALUES(2, 2));
}
END_TEST

START_TEST(calls_that_share_a_name_are_one_optimizer) {
  begin_function("first");
  nn_sgd("opt", nn_param("w", nn_zeros()), .lr = 0.5, .momentum = 0.5);
  begin_function("second");
  nn_sgd("opt", nn_read("w"), .momentum = 0.5);
  finish();
  call("first", 0);
  call("second", 0);
  expect_values(variable("w"), VALUES(-0.5 - 0.75));
  expect_values(variable("opt.step"), VALUES(2));
}
END_TEST

START_TEST(a_loss_from_before_an_update_still_trains) {
  begin_function("run");
  nn_tensor loss = nn_square(nn_param("w", nn_full(4)));
  nn_sgd("first", loss, .lr = 0.125);
  nn_sgd("second", nn_add(loss, nn_read("w")), .lr = 0.25);
  finish();
  call("run", 0);
  expect_values(variable("w"), VALUES(4 - 0.125 * 8 - 0.25 * (8 + 1)));
}
END_TEST

START_TEST(an_explicit_zero_means_zero) {
  begin_function("run");
  nn_adam("still", nn_param("a", nn_ones()), .lr = 0);
  nn_sgd("clipped", nn_param("b", nn_ones()), .clip_norm = 0);
  nn_adam("exact", nn_param("c", nn_ones()), .lr = 0.5, .eps = 0);
  finish();
  call("run", 0);
  expect_values(variable("a"), VALUES(1));
  expect_values(variable("b"), VALUES(1));
  expect_values(variable("c"), VALUES(0.5));
}
END_TEST

void add_variables_tests(TCase *tests) {
  tcase_add_test(tests, a_read_sees_the_assignments_before_it);
  tcase_add_test(tests, reads_are_one_tensor_and_an_assignment_carries_no_gradient);
  tcase_add_test(tests, functions_share_variables_and_the_first_initial_value_holds);
  tcase_add_test(tests, a_read_in_an_initial_value_means_the_initial_value);
  tcase_add_test(tests, an_initial_value_may_be_a_long_chain);
  tcase_add_test(tests, zeros_cost_the_initializer_nothing);
  tcase_add_test(tests, layers_start_as_pytorchs_do);
  tcase_add_test(tests, a_frozen_parameter_gets_no_gradient_work_and_no_state);
  tcase_add_test(tests, freezing_after_training_asks_for_a_second_recording);
  tcase_add_test(tests, lora_trains_its_adapters_alone);
  tcase_add_test(tests, a_glob_has_no_special_characters_but_three);
  tcase_add_test(tests, an_average_starts_as_a_copy_and_trails);
  tcase_add_test(tests, an_optimizers_variables_can_be_used_before_it);
  tcase_add_test(tests, calls_that_share_a_name_are_one_optimizer);
  tcase_add_test(tests, a_loss_from_before_an_update_still_trains);
  tcase_add_test(tests, an_explicit_zero_means_zero);
}
