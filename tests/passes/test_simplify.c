#include "passes/claims.h"
#include "support/compiled.h"

START_TEST(constants_fold) {
  begin_model();
  nn_output("y", nn_exp(nn_div(nn_transpose(nn_full(3, 2, 5), 0, 1), nn_sqrt(nn_full(9, 5, 2)))));
  const Graph *graph = simplified(end_model());
  ck_assert_int_eq(graph->nodes.count, 2);
  ck_assert_double_eq(graph->nodes.items[0]->as.constant.real, 2.7182817459106445);
}

START_TEST(folding_overflows_as_f32_does) {
  begin_model();
  nn_output("y", nn_div(nn_mul(nn_full(1e30, 3), 1e30), 1e30));
  ck_assert(simplified(end_model())->nodes.items[0]->as.constant.real > 1e300);
}

START_TEST(common_subexpressions_and_dead_code_are_eliminated) {
  begin_model();
  nn_tensor a = SAMPLE("a", 7), b = SAMPLE("b", 7);
  nn_log(a);
  nn_output("y", nn_sub(nn_tanh(nn_add(a, b)), nn_square(nn_tanh(nn_add(b, a)))));
  const Graph *graph = simplified(end_model());
  ck_assert_int_eq(count_ops(graph, OP_TANH), 1);
  ck_assert_int_eq(count_ops(graph, OP_LOG), 0);
}

START_TEST(two_draws_stay_two) {
  begin_model();
  nn_tensor first = nn_rand("noise", 7);
  nn_output("y", nn_sub(first, nn_rand("noise", 7)));
  ck_assert_int_eq(count_ops(simplified(end_model()), OP_UNIFORM), 2);
}

START_TEST(identities_that_fail_for_nan_or_zero_are_not_used) {
  begin_model();
  nn_tensor x = SAMPLE("x", 7);
  nn_output("times_zero", nn_mul(x, 0));
  nn_output("less_itself", nn_sub(x, x));
  nn_output("plus_zero", nn_add(x, 0));
  nn_output("a_third", nn_div(x, 3));
  const Graph *graph = simplified(end_model());
  for (Op op = OP_ADD; op <= OP_DIV; op++)
    ck_assert_int_eq(count_ops(graph, op), 1);
}

START_TEST(arithmetic_comes_before_a_broadcast) {
  begin_model();
  nn_output("y", nn_exp(nn_mul(nn_expand(SAMPLE("x", 5, 1), 5, 1000), 3)));
  const Program *program = end_model();
  FOR_EACH (node, simplified(program)->nodes)
    if (op_kind(node->op) == KIND_ELEMENTWISE)
      ck_assert_int_eq(element_count(&node->shape), 5);
  expect_matches_reference(program);
}

START_TEST(views_cancel) {
  begin_model();
  nn_tensor x = SAMPLE("x", 4, 6), joined = nn_cat(1, nn_ones(4, 2), x);
  nn_tensor transposed = nn_transpose(nn_transpose(nn_narrow(joined, 1, 2, 6), 0, 1), 0, 1);
  nn_output("y", nn_reshape(nn_reshape(transposed, 3, 8), 4, 6));
  ck_assert_int_eq(simplified(end_model())->nodes.count, 2);
}

START_TEST(a_loss_and_its_gradient_share_their_exponential) {
  begin_model();
  nn_tensor logits = SAMPLE("logits", 9), loss = nn_bce_with_logits(logits, SAMPLE("target", 9));
  nn_output("loss", loss);
  nn_output("slope", nn_grad(loss, logits));
  ck_assert_int_eq(count_ops(simplified(end_model()), OP_EXP), 1);
}

START_TEST(a_sum_along_a_broadcast_is_a_multiplication) {
  begin_model();
  nn_tensor x = nn_expand(SAMPLE("x", 5, 1), 5, 1000);
  nn_output("sums", nn_sum(x, .dim = 1));
  nn_output("maxima", nn_amax(x, .dim = 1));
  const Program *program = end_model();
  ck_assert_int_eq(count_ops(simplified(program), OP_REDUCE_SUM) + count_ops(simplified(program), OP_REDUCE_MAX), 0);
  expect_matches_reference(program);
}

START_TEST(a_reduction_of_a_reduction_stores_nothing_between) {
  begin_model();
  nn_output("y", nn_sum(nn_sum(nn_tanh(SAMPLE("x", 5, 4096, 3)), .dim = 2), .dim = 0));
  expect_kernel_count(end_model(), 1);
}

START_TEST(nor_does_a_mean_of_a_mean) {
  begin_model();
  nn_tensor x = nn_tanh(SAMPLE("x", nn_batch(5), 3, 4096));
  nn_tensor y = _i == 0   ? nn_mean(nn_mean(x, .dim = 1), .dim = 0)
                : _i == 1 ? nn_mean(nn_mean(x, .dim = 1, .keepdim = true), .dim = 0, .keepdim = true)
                          : nn_mean(nn_transpose(nn_mean(x, .dim = 1), 0, 1), .dim = 1);
  nn_output("y", y);
  const Program *program = end_model();
  ck_assert_int_lt(scheduled(program, true)->scratch_bytes, 4096);
  expect_matches_reference(program);
}

// The permutation of the joined pieces would be copied again, to merge its dimensions.
START_TEST(pieces_are_joined_in_the_order_that_a_reshape_needs) {
  begin_model();
  nn_tensor joined = nn_cat(1, nn_tanh(SAMPLE("a", nn_batch(3), 1, 5, 4)), nn_exp(SAMPLE("b", nn_batch(3), 2, 5, 4)));
  nn_output("y", nn_linear("layer", nn_flatten(nn_transpose(joined, 1, 2), .start_dim = 2), 7));
  const Program *program = end_model();
  FOR_EACH (node, simplified(program)->nodes)
    ck_assert(node->op != OP_ARRANGE || node->operands[0]->op != OP_CONCAT);
  expect_matches_reference(program);
}

void add_simplify_tests(TCase *tests) {
  tcase_add_test(tests, a_sum_along_a_broadcast_is_a_multiplication);
  tcase_add_test(tests, a_reduction_of_a_reduction_stores_nothing_between);
  tcase_add_loop_test(tests, nor_does_a_mean_of_a_mean, 0, 3);
  tcase_add_test(tests, pieces_are_joined_in_the_order_that_a_reshape_needs);
  tcase_add_test(tests, constants_fold);
  tcase_add_test(tests, folding_overflows_as_f32_does);
  tcase_add_test(tests, common_subexpressions_and_dead_code_are_eliminated);
  tcase_add_test(tests, two_draws_stay_two);
  tcase_add_test(tests, identities_that_fail_for_nan_or_zero_are_not_used);
  tcase_add_test(tests, arithmetic_comes_before_a_broadcast);
  tcase_add_test(tests, views_cancel);
  tcase_add_test(tests, a_loss_and_its_gradient_share_their_exponential);
}
