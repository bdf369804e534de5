// A reduction of another kind of reduction runs around it.
#include "passes/claims.h"

enum { POINTS = 40, CENTRES = 421 };

static nn_tensor squared_distances(int dimensions) {
  nn_tensor points = SAMPLE("points", nn_batch(POINTS), 1, dimensions);
  return nn_sum(nn_square(nn_sub(points, SAMPLE("centres", nn_dynamic("count", CENTRES), dimensions))), .dim = 2);
}

static int count_nests(const Program *program, Build build) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, scheduled_for(program, build)->steps)
    count += kernel->kept_by_totals != 0;
  return count;
}

START_TEST(the_nearest_centre_needs_no_table_of_distances) {
  begin_model();
  nn_tensor distances = squared_distances(_i ? 37 : 3);
  nn_output("y", nn_mul(nn_sqrt(nn_amin(distances, .dim = 1)), SAMPLE("scale", nn_batch(POINTS))));
  const Program *program = end_model();
  FOR_EACH (buffer, scheduled(program, true)->scratch)
    ck_assert_int_lt(element_count(&buffer->shape), (int64_t)POINTS * CENTRES);
  expect_matches_reference(program);
}

START_TEST(a_second_pass_reads_the_stored_table) {
  begin_model();
  nn_output("y", nn_argmin(squared_distances(3), .dim = 1));
  ck_assert_int_eq(count_nests(end_model(), (Build){.cpu = AVX2}), 0);
}

START_TEST(threads_share_the_search_for_one_long_row) {
  begin_model();
  nn_tensor differences = nn_sub(SAMPLE("query", nn_batch(8), 1, 64), SAMPLE("keys", 20000, 64));
  nn_output("y", nn_amin(nn_sum(nn_abs(differences), .dim = 2), .dim = 1));
  ck_assert_int_eq(count_nests(end_model(), (Build){.cpu = AVX2}), 0);
}

START_TEST(short_rows_that_lie_far_apart_are_read_in_order) {
  begin_model();
  nn_output("y", nn_amax(nn_sum(SAMPLE("x", 128, 256, 20), .dim = 2), .dim = _i));
  ck_assert_int_eq(count_nests(end_model(), (Build){.cpu = AVX2}), _i);
}

static nn_tensor reduce_twice(int which) {
  nn_tensor x = nn_tanh(SAMPLE("x", nn_batch(5), 19, nn_dynamic("length", 21), 6));
  switch (which) {
  case 0: return nn_amax(nn_sum(x, .dim = 3), .dim = 0);
  case 1: return nn_sum(nn_logsumexp(x, .dim = 2), .dim = 1);
  case 2: return nn_mean(nn_add(nn_amax(x, .dim = 1), SAMPLE("bias", 6)), .dim = 1);
  default: return nn_amin(nn_transpose(nn_mean(x, .dim = 0), 0, 2), .dim = 0);
  }
}

// Random choices nest small reductions, with vectors and threads along any axis.
START_TEST(nests_match_the_reference) {
  enum { BUILDS = 4, MAX_SEED = 400 };
  begin_model();
  nn_output("y", reduce_twice(_i));
  const Program *program = end_model();
  int builds = 0;
  for (Build build = {.cpu = AVX2, .fuzz_seed = 1}; builds < BUILDS && build.fuzz_seed < MAX_SEED; build.fuzz_seed++)
    if (count_nests(program, build) > 0) {
      build.threads = 1 + builds++;
      expect_build_matches_reference(program, build);
    }
  ck_assert_int_eq(builds, BUILDS);
}

void add_nesting_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_nearest_centre_needs_no_table_of_distances, 0, 2);
  tcase_add_test(tests, a_second_pass_reads_the_stored_table);
  tcase_add_test(tests, threads_share_the_search_for_one_long_row);
  tcase_add_loop_test(tests, short_rows_that_lie_far_apart_are_read_in_order, 0, 2);
  tcase_add_loop_test(tests, nests_match_the_reference, 0, 4);
}
