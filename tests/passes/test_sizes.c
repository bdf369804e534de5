// What dynamic sizes must not cost.
#include "passes/claims.h"

START_TEST(a_layer_and_a_loss_over_merged_sizes_move_nothing) {
  begin_model();
  nn_dim rows = nn_batch(3), length = nn_dynamic("length", 20);
  nn_tensor tokens = nn_reshape(nn_tanh(SAMPLE("x", length, rows, 8)), -1, 8);
  nn_tensor y = nn_softmax(nn_linear("fc", tokens, 5), 1);
  nn_sgd("opt", nn_mean(nn_square(y)));
  nn_output("y", nn_reshape(y, length, rows, 5));
  ck_assert_int_eq(count_ops(transformed(end_model(), (Build){.cpu = AVX2}), OP_GATHER), 0);
}

// Both dimensions of a sum with a transpose fall into one class, from either side.
START_TEST(two_dimensions_of_a_tensor_may_share_their_factors) {
  begin_model();
  nn_tensor x = nn_reshape(SAMPLE("x", nn_batch(3), nn_dynamic("length", 5), 4), -1, 4);
  nn_tensor a = SAMPLE("a", nn_dim_of(x, 0), nn_dim_of(x, 0)), b = SAMPLE("b", nn_dim_of(x, 0), nn_dim_of(x, 0));
  nn_tensor both = nn_sub(nn_sub(a, nn_transpose(a, 0, 1)), nn_sub(b, nn_matmul(x, nn_transpose(x, 0, 1))));
  nn_output("y", nn_sum(nn_mul(both, nn_transpose(both, 0, 1))));
  expect_build_matches_reference(end_model(), (Build){.cpu = AVX2});
}

START_TEST(the_start_of_a_cache_is_read_in_place) {
  begin_model();
  nn_tensor keys = nn_narrow(nn_state("cache", nn_randn("keys", 100, 16)), 0, 0, nn_dynamic("length", 100));
  nn_output("scores", nn_sum(nn_mul(keys, SAMPLE("query", 16)), .dim = 1));
  expect_kernel_count(end_model(), 1);
}

void add_sizes_tests(TCase *tests) {
  tcase_add_test(tests, a_layer_and_a_loss_over_merged_sizes_move_nothing);
  tcase_add_test(tests, two_dimensions_of_a_tensor_may_share_their_factors);
  tcase_add_test(tests, the_start_of_a_cache_is_read_in_place);
}
