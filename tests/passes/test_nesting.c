// A reduction of another kind of reduction runs around it.
#include "passes/claims.h"
#include "schedule/passes.h"
#include "target/cpu/config.h"

enum { POINTS = 130, CENTRES = 141 };

static nn_tensor squared_distances(int dimensions) {
  nn_tensor points = SAMPLE("points", nn_batch(POINTS), 1, dimensions);
  return nn_sum(nn_square(nn_sub(points, SAMPLE("centres", nn_dynamic("count", CENTRES), dimensions))), .dim = 2);
}

static int count_nests(const Routine *routine) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += kernel->kept_by_totals != 0;
  return count;
}

static int count_split_nests(const Routine *routine) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += kernel->kept_by_totals && config_of(kernel)->fixed_parts;
  return count;
}

static nn_tensor reduce_distances(int which, nn_tensor distances) {
  switch (which) {
  case 0: return nn_mul(nn_sqrt(nn_amin(distances, .dim = 1)), SAMPLE("scale", nn_batch(POINTS)));
  case 1: return nn_argmin(distances, .dim = 1);
  case 2: return nn_logsumexp(nn_neg(distances), .dim = 1);
  case 3: return nn_var(distances, .dim = 1);
  case 4: return nn_mean(nn_amin(distances, .dim = 1));
  default: return nn_softmax(nn_neg(distances), 1);
  }
}

START_TEST(no_table_of_distances_is_stored) {
  begin_model();
  nn_output("y", reduce_distances(_i / 2, squared_distances(_i % 2 ? 37 : 3)));
  const Program *program = end_model();
  FOR_EACH (buffer, scheduled(program, true)->scratch)
    ck_assert_int_lt(element_count(&buffer->shape), (int64_t)POINTS * CENTRES);
  expect_matches_reference(program);
}

START_TEST(a_long_softmax_of_sums_is_online) {
  begin_model();
  nn_output("y",
            nn_softmax(nn_sum(nn_abs(nn_sub(SAMPLE("x", nn_batch(128), 1, 2), SAMPLE("keys", 2051, 2))), .dim = 2), 1));
  const Program *program = end_model();
  ck_assert_int_eq(plan_passes(test_arena(), writer_of(scheduled(program, true), "y"), LEVEL_ROW).count, 2);
  expect_matches_reference(program);
}

static nn_tensor distances_to_many_keys(int queries) {
  return nn_sum(nn_abs(nn_sub(SAMPLE("query", nn_batch(queries), 1, 24), SAMPLE("keys", 20000, 24))), .dim = 2);
}

START_TEST(threads_share_the_search_for_a_few_long_rows) {
  begin_model();
  nn_output("y", nn_amin(distances_to_many_keys(3), .dim = 1));
  const Program *program = end_model();
  Build build = {.cpu = AVX2, .threads = 3};
  ck_assert_int_eq(count_split_nests(scheduled_for(program, build)), 1);
  expect_build_matches_reference(program, build);
}

// No two threads could share these results, and a call may have one of them.
START_TEST(long_rows_are_stored_for_a_second_pass) {
  begin_model();
  int queries = _i / 2 ? 128 : 2;
  nn_tensor distances = distances_to_many_keys(queries);
  nn_output("y", _i % 2 ? nn_argmin(distances, .dim = 1)
                        : nn_cross_entropy(distances, nn_input("t", NN_I32, nn_batch(queries))));
  ck_assert_int_eq(count_nests(scheduled(end_model(), true)), 0);
}

START_TEST(no_cache_outgrows_the_workspace) {
  begin_model();
  nn_tensor differences = nn_sub(SAMPLE("query", 128, 1, 2), SAMPLE("keys", _i ? 1000000 : 130000, 2));
  nn_output("y", nn_argmin(nn_sum(nn_abs(differences), .dim = 2), .dim = 1));
  const Routine *routine = scheduled(end_model(), true);
  ck_assert_int_eq(count_nests(routine), !_i);
  FOR_EACH_KERNEL (kernel, routine->steps)
    ck_assert_int_le(config_of(kernel)->workspace_bytes, 10000000);
}

START_TEST(a_large_argument_is_reduced_where_it_lies) {
  begin_model();
  nn_output("y", nn_logsumexp(nn_sum(SAMPLE("x", nn_batch(256), 512, 16), .dim = 2), .dim = 1));
  ck_assert_int_eq(scheduled(end_model(), true)->steps.count, 1);
}

START_TEST(short_rows_that_lie_far_apart_are_read_in_order) {
  begin_model();
  nn_output("y", nn_amax(nn_sum(SAMPLE("x", 128, 256, 20), .dim = 2), .dim = _i));
  ck_assert_int_eq(count_nests(scheduled_for(end_model(), (Build){.cpu = AVX2})), _i);
}

enum { ONE_PASS_CASES = 6, CASES = 14 };

static const Program *reduce_twice(int which) {
  begin_model();
  nn_tensor x = nn_tanh(SAMPLE("x", nn_batch(5), 19, nn_dynamic("length", 21), 6)), y;
  switch (which) {
  case 0: y = nn_amax(nn_sum(x, .dim = 3), .dim = 0); break;
  case 1: y = nn_sum(nn_logsumexp(x, .dim = 2), .dim = 1); break;
  case 2: y = nn_mean(nn_add(nn_amax(x, .dim = 1), SAMPLE("bias", 6)), .dim = 1); break;
  case 3: y = nn_amin(nn_transpose(nn_mean(x, .dim = 0), 0, 2), .dim = 0); break;
  case 4: y = nn_mean(nn_sqrt(nn_amax(nn_sum(nn_square(x), .dim = 3), .dim = 1))); break;
  case 5: y = nn_any(nn_gt(nn_sum(x, .dim = 1), 7), .dim = 1); break;
  case 6: y = nn_argmax(nn_amax(SAMPLE("x2", nn_batch(5), 19, 7), .dim = 2), .dim = 1); break;
  case 7: y = nn_logsumexp(nn_sum(x, .dim = 3), .dims = NN_DIMS(0, 2)); break;
  case 8: y = nn_std(nn_amax(x, .dim = 1), .dim = 1, .correction = 0); break;
  case 9: y = nn_log_softmax(nn_sum(x, .dim = 3), 2); break;
  case 10: y = nn_sum(nn_logsumexp(nn_mean(x, .dim = 2), .dim = 0)); break;
  case 11: y = nn_layer_norm("norm", nn_amin(x, .dim = 2)); break;
  case 12: y = nn_argmin(nn_sum(nn_gt(SAMPLE("x2", nn_batch(5), 19, 7), 0), .dim = 2), .dim = 0); break;
  default: y = nn_softmax(nn_add(nn_amax(x, .dim = 3), nn_mean(x, .dim = 3)), 1);
  }
  nn_output("y", y);
  return end_model();
}

// Random choices nest small reductions, with vectors and threads along any axis.
static void expect_nests_match(const Program *program, int (*count)(const Routine *routine)) {
  for (Build build = {.cpu = AVX2, .threads = 1}; build.threads <= 4; build.threads++) {
    build = next_build_with(program, build, count);
    expect_build_matches_reference(program, build);
  }
}

START_TEST(nests_match_the_reference) { expect_nests_match(reduce_twice(_i), count_nests); }
START_TEST(split_nests_match_the_reference) { expect_nests_match(reduce_twice(_i), count_split_nests); }

void add_nesting_tests(TCase *tests) {
  tcase_add_loop_test(tests, no_table_of_distances_is_stored, 0, 11);
  tcase_add_test(tests, a_long_softmax_of_sums_is_online);
  tcase_add_test(tests, threads_share_the_search_for_a_few_long_rows);
  tcase_add_loop_test(tests, long_rows_are_stored_for_a_second_pass, 0, 4);
  tcase_add_loop_test(tests, no_cache_outgrows_the_workspace, 0, 2);
  tcase_add_test(tests, a_large_argument_is_reduced_where_it_lies);
  tcase_add_loop_test(tests, short_rows_that_lie_far_apart_are_read_in_order, 0, 2);
  tcase_add_loop_test(tests, nests_match_the_reference, 0, CASES);
  tcase_add_loop_test(tests, split_nests_match_the_reference, 0, ONE_PASS_CASES);
}
