// Products that share a weight.
#include "passes/claims.h"
#include "support/compiled.h"

// The first fuzz seed with which the passes stack even small products.
static uint64_t stacking_seed(void) {
  static uint64_t seed;
  if (seed)
    return seed;
  begin_model();
  nn_output("y", nn_linear("fc", SAMPLE("a", 2, 4), 4));
  nn_output("z", nn_linear("fc", SAMPLE("b", 2, 4), 4));
  const Program *program = end_model();
  for (seed = 1; count_ops(transformed(program, (Build){.cpu = AVX2, .fuzz_seed = seed}), OP_PRODUCT) > 1; seed++)
    ck_assert_uint_lt(seed, 64);
  return seed;
}

static int products_left(const Program *program, bool at_any_size) {
  return count_ops(transformed(program, (Build){.cpu = AVX2, .fuzz_seed = at_any_size ? stacking_seed() : 0}),
                   OP_PRODUCT);
}

static void expect_stacks_match_reference(const Program *program) {
  expect_build_matches_reference(program, (Build){.cpu = AVX2, .fuzz_seed = stacking_seed()});
  expect_build_matches_reference(program, (Build){.cpu = GPU, .fuzz_seed = stacking_seed()});
}

static const Program *recurrence(int rows, int width, int steps, nn_type precision) {
  begin_model();
  nn_mixed_precision(precision);
  nn_tensor h = SAMPLE("x", nn_batch(rows), width);
  for (int t = 0; t < steps; t++)
    h = nn_tanh(nn_linear("fc", h, width));
  nn_sgd("opt", nn_mse_loss(h, 0), .lr = 0.1);
  return end_model();
}

START_TEST(a_recurrence_has_one_product_for_its_weights_gradient) {
  const Program *program = recurrence(3, 187, 4, _i ? NN_BF16 : NN_F32);
  ck_assert_int_eq(count_ops(simplified(program), OP_PRODUCT), 4 + 3 + 4);
  ck_assert_int_eq(products_left(program, false), 4 + 3 + 1);
  expect_matches_reference(program);
}

START_TEST(products_stay_apart_with_many_rows_or_a_small_weight) {
  ck_assert_int_eq(products_left(recurrence(64, 1024, 4, NN_F32), false), 4 + 3 + 4);
  ck_assert_int_eq(products_left(recurrence(2, 64, 4, NN_F32), false), 4 + 3 + 4);
}

START_TEST(stacks_are_no_larger_than_the_weight) {
  ck_assert_int_eq(products_left(recurrence(8, 256, 40, NN_F32), false), 40 + 39 + 3); // 16 steps to a stack
}

START_TEST(independent_products_read_a_weight_once) {
  begin_model();
  nn_dim rows = nn_batch(2);
  nn_output("a", nn_relu(nn_linear("fc", SAMPLE("x", rows, 515), 513)));
  nn_output("b", nn_tanh(nn_linear("fc", nn_sin(SAMPLE("y", rows, 515)), 513)));
  const Program *program = end_model();
  ck_assert_int_eq(products_left(program, false), 1);
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

// Either layer's two products could be joined, but each stack would then wait for the other.
START_TEST(stacks_never_wait_for_each_other) {
  begin_model();
  nn_dim rows = nn_batch(5);
  nn_output("a", nn_linear("g", nn_linear("f", SAMPLE("x", rows, 19), 19), 19));
  nn_output("b", nn_linear("f", nn_linear("g", SAMPLE("y", rows, 19), 19), 19));
  const Program *program = end_model();
  ck_assert_int_eq(products_left(program, true), 3);
  expect_stacks_match_reference(program);
}

START_TEST(a_product_does_not_join_its_own_operand) {
  begin_model();
  nn_tensor weight = SAMPLE("weight", 19, 19);
  nn_output("y", nn_matmul(nn_matmul(SAMPLE("x", nn_batch(5), 19), weight), weight));
  ck_assert_int_eq(products_left(end_model(), true), 2);
}

// The penalty's term of the weight's gradient has its operands the other way round.
START_TEST(a_second_derivative_joins_the_first) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(3), 181), y = nn_sum(nn_tanh(nn_linear("fc", x, 191)));
  nn_sgd("opt", nn_add(y, nn_sum(nn_square(nn_grad(y, x)))), .lr = 0.01);
  const Program *program = end_model();
  ck_assert_int_eq(products_left(program, false), count_ops(simplified(program), OP_PRODUCT) - 1);
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

void add_stacks_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_recurrence_has_one_product_for_its_weights_gradient, 0, 2);
  tcase_add_test(tests, products_stay_apart_with_many_rows_or_a_small_weight);
  tcase_add_test(tests, stacks_are_no_larger_than_the_weight);
  tcase_add_test(tests, independent_products_read_a_weight_once);
  tcase_add_test(tests, stacks_never_wait_for_each_other);
  tcase_add_test(tests, a_product_does_not_join_its_own_operand);
  tcase_add_test(tests, a_second_derivative_joins_the_first);
}
