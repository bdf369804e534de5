#include "passes/claims.h"
#include "support/compiled.h"

START_TEST(bias_and_activation_join_the_product) {
  begin_model();
  nn_output("y", nn_tanh(nn_linear("fc", SAMPLE("x", nn_batch(7), 33), 17)));
  expect_kernel_count(end_model(), 1);
}

START_TEST(bias_and_activation_join_a_convolution) {
  begin_model();
  nn_tensor h = nn_relu(nn_conv2d("down", SAMPLE("x", nn_batch(5), 3, 9, 7), 18, 3, .stride = 2, .padding = 1));
  nn_output("y", nn_sigmoid(nn_conv_transpose2d("up", h, 5, 4, .stride = 2)));
  expect_kernel_count(end_model(), 2);
}

START_TEST(a_map_has_several_outputs_and_reads_through_views) {
  begin_model();
  nn_tensor sum = nn_add(nn_transpose(SAMPLE("a", 19, 5), 0, 1), nn_narrow(SAMPLE("b", 5, 40), 1, 3, 19));
  nn_output("sum", sum);
  nn_output("sine", nn_transpose(nn_sin(sum), 0, 1));
  expect_kernel_count(end_model(), 1);
}

START_TEST(a_softmax_or_a_norm_is_one_kernel) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(11), _i ? 301 : 3);
  nn_tensor centred = nn_sub(x, nn_mean(x, .dim = 1, .keepdim = true));
  nn_tensor variance = nn_mean(nn_square(centred), .dim = 1, .keepdim = true);
  nn_output("y", nn_softmax(nn_mul(centred, nn_rsqrt(nn_add(variance, 0.1))), 1));
  expect_kernel_count(end_model(), 1);
}

START_TEST(cross_entropy_joins_its_gradient) {
  begin_model();
  nn_dim rows = nn_batch(21);
  nn_tensor logits = SAMPLE("logits", rows, 10), loss = nn_cross_entropy(logits, nn_input("y", NN_I32, rows));
  nn_output("loss", loss);
  nn_output("slope", nn_grad(loss, logits));
  const Program *program = end_model();
  const Routine *routine = scheduled(program, true);
  ck_assert_ptr_eq(writer_of(routine, "loss"), writer_of(routine, "slope"));
  expect_kernel_count(program, 2); // the other counts the labels that are not ignored
}

START_TEST(a_pointwise_loss_and_its_gradient_join_the_product) {
  begin_model();
  nn_dim rows = nn_batch(21);
  nn_tensor y = nn_linear("fc", SAMPLE("x", rows, 5), 19), loss = nn_bce_with_logits(y, SAMPLE("target", rows, 19));
  nn_output("loss", loss);
  nn_output("slope", nn_grad(loss, y));
  expect_kernel_count(end_model(), 1);
}

static nn_tensor two_layer_loss(void) {
  nn_dim rows = nn_batch(13);
  nn_tensor y = nn_linear("fc2", nn_relu(nn_linear("fc1", SAMPLE("x", rows, 21), 37)), 18);
  nn_tensor loss = nn_mse_loss(y, SAMPLE("target", rows, 18));
  nn_output("loss", loss);
  return loss;
}

START_TEST(the_update_joins_the_weight_gradient) {
  begin_model();
  nn_tensor loss = two_layer_loss();
  if (_i == 0)
    nn_sgd("opt", loss, .lr = 0.1, .momentum = 0.9, .nesterov = true, .weight_decay = 0.01);
  else if (_i == 1)
    nn_adamw("opt", loss);
  else
    nn_rmsprop("opt", loss);
  const Program *program = end_model();
  const Routine *routine = scheduled(program, true);
  ck_assert_int_eq(writer_of(routine, "fc1.weight")->form, FORM_PRODUCT);
  ck_assert_int_eq(writer_of(routine, "fc2.weight")->form, FORM_PRODUCT);
  expect_kernel_count(program, 9); // five products, two biases, the loss's scalars, and the check of the input
}

START_TEST(clipping_separates_the_update_from_its_gradient) {
  begin_model();
  nn_adam("opt", two_layer_loss(), .clip_norm = 0.1);
  const Program *program = end_model();
  const Routine *routine = scheduled(program, true);
  ck_assert_int_eq(writer_of(routine, "fc1.weight")->form, FORM_LOOP);
  ck_assert_ptr_eq(writer_of(routine, "fc1.weight"), writer_of(routine, "opt.fc1.weight.exp_avg"));
  expect_matches_reference(program);
}

START_TEST(a_frozen_layer_costs_no_gradient) {
  begin_model();
  nn_freeze("fc1.*");
  nn_sgd("opt", two_layer_loss(), .lr = 0.1);
  ck_assert_int_eq(count_kernels(scheduled(end_model(), true), FORM_PRODUCT), 3);
}

START_TEST(an_update_that_reads_other_elements_is_not_in_place) {
  begin_model();
  nn_tensor w = nn_state("w", nn_randn("start", 19, 19));
  nn_assign("w", nn_add(w, _i ? nn_transpose(w, 0, 1) : nn_mul(w, w)));
  expect_kernel_count(end_model(), _i ? 2 : 1);
}

START_TEST(pieces_are_written_straight_into_their_concatenation) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(6), 9);
  nn_tensor both = nn_cat(1, nn_relu(nn_linear("left", x, 5)), nn_tanh(nn_linear("right", x, 21)));
  nn_output("y", nn_linear("out", both, 3));
  expect_kernel_count(end_model(), 3);
}

START_TEST(without_optimization_nothing_fuses) {
  begin_model();
  nn_output("y", nn_tanh(nn_exp(nn_abs(SAMPLE("x", 40)))));
  ck_assert_int_eq(scheduled(end_model(), false)->steps.count, 4);
}

START_TEST(a_long_chain_is_cut_into_kernels_of_bounded_size) {
  begin_model();
  nn_tensor x = SAMPLE("x", 40);
  for (int i = 0; i < 20000; i++)
    x = nn_abs(nn_sub(x, 0.5));
  nn_output("y", x);
  const Routine *routine = scheduled(end_model(), true);
  ck_assert_int_le(routine->steps.count, 400);
  FOR_EACH_KERNEL (kernel, routine->steps)
    ck_assert_int_le(kernel->values.count, 400);
}

void add_fusion_tests(TCase *tests) {
  tcase_add_test(tests, bias_and_activation_join_the_product);
  tcase_add_test(tests, bias_and_activation_join_a_convolution);
  tcase_add_test(tests, a_map_has_several_outputs_and_reads_through_views);
  tcase_add_loop_test(tests, a_softmax_or_a_norm_is_one_kernel, 0, 2);
  tcase_add_test(tests, cross_entropy_joins_its_gradient);
  tcase_add_test(tests, a_pointwise_loss_and_its_gradient_join_the_product);
  tcase_add_loop_test(tests, the_update_joins_the_weight_gradient, 0, 3);
  tcase_add_test(tests, clipping_separates_the_update_from_its_gradient);
  tcase_add_test(tests, a_frozen_layer_costs_no_gradient);
  tcase_add_loop_test(tests, an_update_that_reads_other_elements_is_not_in_place, 0, 2);
  tcase_add_test(tests, pieces_are_written_straight_into_their_concatenation);
  tcase_add_test(tests, without_optimization_nothing_fuses);
  tcase_add_test(tests, a_long_chain_is_cut_into_kernels_of_bounded_size);
}
