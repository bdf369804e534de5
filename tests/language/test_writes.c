// Writes to a part of a tensor, sorting and sparse Adam, against values worked out by hand or by PyTorch's formulas.
#include "recording.h"

START_TEST(the_last_of_repeated_copies_wins_and_gets_the_gradient) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, 3, 2), source = nn_input("source", NN_F32, 3, 2);
  nn_tensor index = nn_input("index", NN_I64, 3);
  nn_tensor y =
      _i ? nn_index_copy(x, 0, index, source) : nn_scatter(x, 0, nn_expand(nn_unsqueeze(index, 1), 3, 2), source);
  nn_tensor loss = nn_sum(nn_pow(y, 3)), slope = nn_grad(loss, source);
  nn_output("y", y);
  nn_output("dx", nn_grad(loss, x));
  nn_output("dsource", slope);
  nn_output("curvature", nn_grad(nn_sum(slope), source));
  finish();
  give("x", VALUES(1, 2, 3, 4, 5, 6));
  give("source", VALUES(7, 8, -1, -2, 9, 10));
  give("index", VALUES(2, 0, 2));
  ck_assert_ptr_null(call("run", 0));
  expect_values(output("y"), VALUES(-1, -2, 3, 4, 9, 10));
  expect_values(output("dx"), VALUES(0, 0, 27, 48, 0, 0));
  expect_values(output("dsource"), VALUES(0, 0, 3, 12, 243, 300));
  expect_values(output("curvature"), VALUES(0, 0, -6, -12, 54, 60));
}
END_TEST

START_TEST(sums_keep_the_type_of_the_input) {
  begin_function("run");
  nn_tensor index = nn_input("index", NN_U8, 3), counts = nn_cast(nn_full(250, 2), NN_U8);
  nn_output("wrapped", nn_index_add(counts, 0, index, 2, .alpha = 2));
  nn_output("rounded_once", nn_scatter_add(nn_cast(nn_full(256, 2), NN_BF16), 0, index, 1));
  finish();
  give("index", VALUES(1, 0, 1));
  ck_assert_ptr_null(call("run", 0));
  expect_values(output("wrapped"), VALUES(254, 2));
  expect_values(output("rounded_once"), VALUES(256, 258));
  ck_assert(output("wrapped").type == TYPE_U8 && output("rounded_once").type == TYPE_BF16);
}
END_TEST

START_TEST(an_index_may_cover_a_corner_of_the_input_and_the_source) {
  begin_function("run");
  nn_tensor index = nn_input("index", NN_I32, nn_batch(3), 1);
  nn_output("y", nn_scatter(nn_zeros(3, 2), 1, index, nn_input("source", NN_F32, 3, 2)));
  finish();
  give("index", VALUES(1, 0));
  give("source", VALUES(1, 2, 3, 4, 5, 6));
  ck_assert_ptr_null(call("run", 2));
  expect_values(output("y"), VALUES(0, 1, 3, 0, 0, 0));
}
END_TEST

START_TEST(a_write_out_of_range_changes_nothing) {
  begin_function("run");
  nn_tensor at = nn_add(nn_input("at", NN_I32), nn_arange(2));
  nn_assign("cache", nn_index_copy(nn_state("cache", nn_zeros(4)), 0, at, 5));
  finish();
  give("at", VALUES(3));
  ck_assert_ptr_nonnull(strstr(call("run", 0), "nn_index_copy: an index is out of range"));
  expect_values(variable("cache"), VALUES(0, 0, 0, 0));
  give("at", VALUES(2));
  ck_assert_ptr_null(call("run", 0));
  expect_values(variable("cache"), VALUES(0, 0, 5, 5));
}
END_TEST

START_TEST(narrow_takes_a_computed_start) {
  begin_function("run");
  nn_tensor x = nn_cast(nn_arange(5), NN_F32), y = nn_narrow(x, 0, nn_input("start", NN_I64), 2);
  nn_output("y", y);
  nn_output("dx", nn_grad(nn_sum(y), x));
  finish();
  for (int start = -6; start <= 5; start++) {
    int first = start < 0 ? start + 5 : start;
    give("start", VALUES(start));
    ck_assert_int_eq(call("run", 0) == NULL, first >= 0 && first <= 3);
    if (first >= 0 && first <= 3)
      expect_values(output("y"), VALUES(first, first + 1));
  }
  give("start", VALUES(1));
  call("run", 0);
  expect_values(output("dx"), VALUES(0, 1, 1, 0, 0));
}
END_TEST

START_TEST(sorting_is_stable_and_puts_nan_above_infinity) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, nn_batch(9));
  nn_sorted least = nn_topk(x, 3, .largest = false);
  nn_output("up", nn_argsort(x));
  nn_output("down", nn_sort(x, .descending = true).indices);
  nn_output("least", least.values);
  nn_output("dx", nn_grad(nn_sum(nn_mul(least.values, nn_add(nn_arange(3), 1))), x));
  finish();
  give("x", VALUES(0, NAN, INFINITY, -0.0, -NAN, -2, 0));
  ck_assert_ptr_null(call("run", 7));
  expect_values(output("up"), VALUES(5, 0, 3, 6, 2, 1, 4));
  expect_values(output("down"), VALUES(1, 4, 2, 0, 3, 6, 5));
  expect_values(output("least"), VALUES(-2, 0, 0));
  expect_values(output("dx"), VALUES(2, 0, 0, 3, 0, 1, 0));
  give("x", VALUES(1, 2));
  ck_assert_ptr_nonnull(strstr(call("run", 2), "nn_topk: k is 3, but in this call rows is less"));
}
END_TEST

// Row 1 is looked up twice in the first step, and then rests. Row 3 starts late, with the second step's corrections.
START_TEST(sparse_adam_moves_only_the_rows_of_a_step) {
  static const double beta1 = 0.9, beta2 = 0.999, rate = 0.1, eps = 0.01;
  static const int ids[][3] = {{1, 2, 1}, {2, 3, 2}};
  begin_function("run");
  nn_tensor found = nn_embedding("e", nn_input("ids", NN_I32, 3), 4, 1);
  nn_sparse_adam("opt", nn_sum(nn_square(found)), .lr = rate, .eps = eps);
  finish();
  double w[] = {1, 2, 3, 4}, m[4] = {0}, v[4] = {0};
  set_variable("e.weight", (Values){TYPE_F32, 4, w});
  for (int step = 1; step <= 2; step++) {
    const int *id = ids[step - 1];
    give("ids", VALUES(id[0], id[1], id[2]));
    ck_assert_ptr_null(call("run", 0));
    for (int i = 0; i < 2; i++) {
      int row = id[i];
      double gradient = 2 * w[row] * (i == 0 ? 2 : 1);
      m[row] += (gradient - m[row]) * (1 - beta1);
      v[row] += (gradient * gradient - v[row]) * (1 - beta2);
      w[row] -= rate * sqrt(1 - pow(beta2, step)) / (1 - pow(beta1, step)) * m[row] / (sqrt(v[row]) + eps);
    }
    for (int row = 0; row < 4; row++) {
      expect_close(variable("e.weight").at[row], w[row], 1e-6, "the weight");
      expect_close(variable("opt.e.weight.exp_avg").at[row], m[row], 1e-6, "the mean");
      expect_close(variable("opt.e.weight.exp_avg_sq").at[row], v[row], 1e-6, "the mean square");
    }
  }
}
END_TEST

void add_writes_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_last_of_repeated_copies_wins_and_gets_the_gradient, 0, 2);
  tcase_add_test(tests, sums_keep_the_type_of_the_input);
  tcase_add_test(tests, an_index_may_cover_a_corner_of_the_input_and_the_source);
  tcase_add_test(tests, a_write_out_of_range_changes_nothing);
  tcase_add_test(tests, narrow_takes_a_computed_start);
  tcase_add_test(tests, sorting_is_stable_and_puts_nan_above_infinity);
  tcase_add_test(tests, sparse_adam_moves_only_the_rows_of_a_step);
}
