// Single calls of functions that have nn_dynamic sizes. The random programs cover each operation.
#include "support/application.h"

enum { MOST = 256 };

static nncc_status call_at(const char *function, int64_t rows, const int64_t *sizes, void *const *arguments) {
  const nncc_function_info *info = nncc_find_function(instance, function);
  return nncc_call_with_sizes(instance, function, rows, sizes, info->size_count, (const void *const *)arguments,
                              info->input_count, arguments + info->input_count, info->output_count);
}

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define CALL_AT(function, rows, sizes, ...) call_at(function, rows, sizes, (void *const[]){__VA_ARGS__})

static float *counting(void) {
  static float values[MOST];
  for (int i = 0; i < MOST; i++)
    values[i] = (float)i;
  return values;
}

static void expect_refused(nncc_status status, const char *message) {
  ck_assert_int_eq(status, NNCC_ERROR_ARGUMENT);
  expect_contains(nncc_error(), message);
}

// The difference along the length, flattened with the rows inside.
static void record_steps(void) {
  begin_function("steps");
  nn_dim rows = nn_batch(3), length = nn_dynamic("length", 20), fewer = nn_dim_add(length, -1);
  nn_tensor x = nn_square(nn_input("x", NN_F32, length, rows, 2));
  nn_tensor steps = nn_reshape(nn_sub(nn_narrow(x, 0, 1, fewer), nn_narrow(x, 0, 0, fewer)), -1, 2);
  nn_output("steps", steps);
  nn_output("mean", nn_mean(steps));
}

START_TEST(buffers_are_dense_at_the_sizes_of_the_call) {
  record_steps();
  start(_i);
  for (int rows = 1; rows <= 3; rows++)
    for (int length = 2; length <= 20; length += 6) {
      float steps[MOST], mean = 0;
      int apart = rows * 2, count = (length - 1) * apart;
      steps[count] = -1;
      expect_ok(CALL_AT("steps", rows, SIZES(length), counting(), steps, &mean));
      for (int i = 0; i < count; i++)
        EXPECT_SAME(steps[i], (2 * i + apart) * apart);
      EXPECT_SAME(steps[count], -1);
      ck_assert_float_eq_tol(mean, (count - 1 + apart) * apart, 1e-3);
    }
}

START_TEST(sizes_are_listed_inferred_and_checked) {
  record_steps();
  start(_i);
  const nncc_function_info *info = nncc_find_function(instance, "steps");
  ck_assert(info->size_count == 1 && info->sizes[0]->least == 2 && info->sizes[0]->most == 20);
  ck_assert_str_eq(info->inputs[0]->formulas[0], "length");
  ck_assert_str_eq(info->outputs[0]->formulas[0], "rows*(length - 1)");
  ck_assert(!info->outputs[0]->formulas[1] && !info->outputs[1]->formulas);

  int64_t rows = -1, length = -1, shape[2];
  expect_ok(nncc_infer_sizes(instance, "steps", (const int64_t *const[]){SIZES(7, 2, 2)}, 1, &rows, &length, 1));
  expect_ok(nncc_argument_at(instance, "steps", 1, rows, &length, 1, shape, NULL));
  ck_assert(rows == 2 && length == 7 && shape[0] == 12 && shape[1] == 2);

  expect_refused(CALL_AT("steps", 1, SIZES(1), counting(), NULL, NULL), "length");
  expect_refused(CALL_AT("steps", 1, SIZES(21), counting(), NULL, NULL), "from 2 to 20");
  expect_refused(nncc_call(instance, "steps", 1, (const void *const[]){counting()}, 1, (void *const[2]){0}, 2),
                 "length");
}

START_TEST(an_edge_must_name_a_node_of_this_call) {
  begin_function("send");
  nn_dim nodes = nn_dynamic("nodes", 30), edges = nn_dynamic("edges", 50);
  nn_tensor x = nn_input("x", NN_F32, nodes), from = nn_input("from", NN_I32, edges);
  nn_tensor to = nn_sub(nn_input("to", NN_I32, edges), 1);
  nn_output("y", nn_index_add(nn_zeros(nodes), 0, to, nn_index_select(x, 0, from)));
  start(_i);
  int32_t from_nodes[] = {2, 1, 2, 3}, to_nodes[] = {1, 1, 3, 5};
  float y[5];
  expect_ok(CALL_AT("send", 0, SIZES(3, 3), counting(), from_nodes, to_nodes, y));
  ck_assert_mem_eq(y, ((float[]){3, 0, 2}), 3 * sizeof(float));
  expect_refused(CALL_AT("send", 0, SIZES(3, 4), counting(), from_nodes, to_nodes, y), "from");
  ck_assert_int_eq(CALL_AT("send", 0, SIZES(4, 4), counting(), from_nodes, to_nodes, y), NNCC_ERROR_FAULT);
  expect_ok(CALL_AT("send", 0, SIZES(5, 4), counting(), from_nodes, to_nodes, y));
  ck_assert_mem_eq(y, ((float[]){3, 0, 2, 0, 3}), sizeof y);
}

START_TEST(only_the_start_of_a_table_is_read_and_trained) {
  begin_function("train");
  nn_tensor used = nn_narrow(nn_param("table", nn_cast(nn_arange(6), NN_F32)), 0, 0, nn_dynamic("length", 5));
  nn_sgd("opt", nn_sum(nn_square(used)), .lr = 0.25);
  start(_i);
  expect_ok(CALL_AT("train", 0, SIZES(5), NULL));
  expect_ok(CALL_AT("train", 0, SIZES(3), NULL));
  ck_assert_mem_eq(get_variable("table"), ((float[]){0, 0.25F, 0.5F, 1.5F, 2, 5}), 6 * sizeof(float));
}

START_TEST(a_shorter_call_draws_the_start_of_each_row) {
  begin_function("draw");
  nn_output("z", nn_reshape(nn_tanh(nn_randn("z", nn_batch(2), nn_dynamic("length", 9))), -1));
  start(_i);
  float full[2][9], part[2][4];
  expect_ok(CALL_AT("draw", 2, SIZES(9), full));
  open_artifact("recorded.so");
  expect_ok(CALL_AT("draw", 2, SIZES(4), part));
  for (int row = 0; row < 2; row++)
    ck_assert_mem_eq(part[row], full[row], sizeof part[row]);
}

// Time comes first, and is merged with the rows on both sides of the loop.
START_TEST(a_loop_runs_between_merged_dimensions) {
  begin_function("sums");
  nn_dim rows = nn_batch(3), length = nn_dynamic("length", 20);
  nn_tensor x = nn_reshape(nn_mul(nn_input("x", NN_F32, nn_dim_mul(length, rows)), 2), length, rows);
  nn_tensor sum = nn_zeros(rows);
  NN_LOOP (t, length, &sum) {
    sum = nn_add(sum, nn_select(x, 0, t));
  }
  nn_output("y", nn_neg(nn_flatten(nn_history(sum, 0))));
  start(_i);
  float y[6];
  expect_ok(CALL_AT("sums", 2, SIZES(3), counting(), y));
  for (int i = 1; i < 6; i++)
    EXPECT_SAME(y[i], ((const float[]){0, -2, -4, -8, -12, -18})[i]);
}

void add_calls_tests(TCase *tests) {
  tcase_add_loop_test(tests, buffers_are_dense_at_the_sizes_of_the_call, 0, TARGETS);
  tcase_add_loop_test(tests, sizes_are_listed_inferred_and_checked, 0, TARGETS);
  tcase_add_loop_test(tests, an_edge_must_name_a_node_of_this_call, 0, TARGETS);
  tcase_add_loop_test(tests, only_the_start_of_a_table_is_read_and_trained, 0, TARGETS);
  tcase_add_loop_test(tests, a_shorter_call_draws_the_start_of_each_row, 0, TARGETS);
  tcase_add_loop_test(tests, a_loop_runs_between_merged_dimensions, 0, TARGETS);
}
