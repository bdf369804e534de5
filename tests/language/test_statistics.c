// Batch norm's running statistics: on short batches, in evaluation, and when a step is skipped.
#include "recording.h"

static nn_tensor normalised(nn_tensor x) { return nn_batch_norm("bn", x, .training = true, .momentum = 0.5); }

static void expect_statistics(double mean, double variance, double batches) {
  expect_values(variable("bn.running_mean"), VALUES(mean));
  expect_values(variable("bn.running_var"), VALUES(variance));
  expect_values(variable("bn.num_batches_tracked"), VALUES(batches));
}

START_TEST(the_variance_is_unbiased_for_the_rows_of_the_call) {
  begin_function("train");
  nn_output("y", normalised(nn_input("x", NN_F32, nn_batch(8), 1, 2)));
  begin_function("evaluate");
  nn_output("y", nn_batch_norm("bn", nn_input("z", NN_F32, 2, 1), .training = false, .eps = 0.5));
  finish();
  ck_assert_str_eq(variable_names(),
                   "bn.bias bn.num_batches_tracked bn.running_mean bn.running_var bn.weight nncc.seed");
  ck_assert_int_eq(variable_named("bn.num_batches_tracked")->type, TYPE_I64);
  expect_statistics(0, 1, 0);
  give("x", VALUES(1, 7, 3, 5));
  call("train", 2);
  expect_statistics(2, (1 + 20.0 / 3) / 2, 1);
  give("x", VALUES(4, 8));
  call("train", 1);
  expect_statistics(4, ((1 + 20.0 / 3) / 2 + 8) / 2, 2);

  set_variable("bn.running_var", VALUES(3.5));
  give("z", VALUES(4, 10));
  call("evaluate", 0);
  expect_values(output("y"), VALUES(0, 3));
  expect_statistics(4, 3.5, 2);
}
END_TEST

START_TEST(the_functional_form_updates_the_variables_that_it_is_given) {
  begin_function("train");
  nn_tensor mean = nn_state("mean", nn_zeros(1)), variance = nn_state("variance", nn_ones(1));
  nn_tensor x = nn_input("x", NN_F32, 2, 1);
  for (int i = 0; i < 2; i++)
    nn_functional_batch_norm(x, mean, variance, .training = true, .momentum = 0.5);
  nn_output("y", nn_functional_batch_norm(x, nn_read("mean"), nn_read("variance"), .eps = 0.75));
  finish();
  give("x", VALUES(4, 8));
  call("train", 0);
  expect_values(variable("mean"), VALUES(4.5));
  expect_values(variable("variance"), VALUES(6.25));
  expect_values(output("y"), VALUES(-0.5 / sqrt(7), 3.5 / sqrt(7)));
}
END_TEST

START_TEST(one_value_for_each_channel_gives_the_bias_and_changes_nothing) {
  begin_function("train");
  nn_tensor x = nn_input("x", NN_F32, nn_batch(8), 1), y = normalised(x);
  nn_output("y", y);
  nn_output("slope", nn_grad(nn_sum(y), x));
  finish();
  set_variable("bn.bias", VALUES(0.25));
  give("x", VALUES(7));
  call("train", 1);
  expect_values(output("y"), VALUES(0.25));
  expect_values(output("slope"), VALUES(0));
  expect_statistics(0, 1, 0);
}
END_TEST

// Its gradients overflow if the input `gain` is large.
static nn_tensor loss_of(const char *input, const char *gain) {
  nn_tensor y = nn_linear("fc", normalised(nn_input(input, NN_F32, 2, 1)), 1);
  return nn_mul(nn_sum(y), nn_input(gain, NN_F32));
}

// The batches a and b have the means 2 and 8, and the variances 2 and 8.
static void train(double gain_a, double gain_b) {
  restart(0);
  give("a", VALUES(1, 3));
  give("b", VALUES(6, 10));
  give("gain_a", VALUES(gain_a));
  give("gain_b", VALUES(gain_b));
  call("train", 0);
}

static void begin_in_f16(void) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 1);
}

START_TEST(a_skipped_step_takes_back_every_batch_of_its_loss) {
  begin_in_f16();
  nn_tensor first = loss_of("a", "gain_a");
  nn_sgd("opt", nn_add(first, loss_of("b", "gain_b")));
  nn_output("seen", nn_read("bn.num_batches_tracked"));
  finish();
  train(1, 1);
  expect_statistics(4.5, 4.75, 2);
  train(1, 1e9);
  expect_statistics(0, 1, 0);
  expect_values(output("seen"), VALUES(0));
}
END_TEST

START_TEST(a_skipped_step_leaves_the_batches_of_other_losses) {
  begin_in_f16();
  nn_tensor first = loss_of("a", "gain_a");
  if (_i == 0)
    nn_sgd("first", first);
  nn_tensor second = loss_of("b", "gain_b");
  if (_i == 1)
    nn_sgd("first", first);
  nn_sgd("second", second);
  finish();
  train(1e9, 1);
  expect_statistics(4, 4.5, 1);
  train(1, 1e9);
  expect_statistics(1, 1.5, 1);
  train(1e9, 1e9);
  expect_statistics(0, 1, 0);
}
END_TEST

START_TEST(an_assignment_outlasts_a_skipped_step) {
  begin_in_f16();
  nn_tensor loss = loss_of("a", "gain_a");
  nn_assign("bn.running_mean", 9);
  nn_sgd("opt", loss);
  finish();
  train(1e9, 1);
  expect_statistics(9, 1, 0);
}
END_TEST

void add_statistics_tests(TCase *tests) {
  tcase_add_test(tests, the_functional_form_updates_the_variables_that_it_is_given);
  tcase_add_test(tests, the_variance_is_unbiased_for_the_rows_of_the_call);
  tcase_add_test(tests, one_value_for_each_channel_gives_the_bias_and_changes_nothing);
  tcase_add_test(tests, a_skipped_step_takes_back_every_batch_of_its_loss);
  tcase_add_loop_test(tests, a_skipped_step_leaves_the_batches_of_other_losses, 0, 2);
  tcase_add_test(tests, an_assignment_outlasts_a_skipped_step);
}
