// nncc-bench --instances.
#include "bench.h"

START_TEST(the_work_is_that_of_all_and_the_loss_that_of_the_first) {
  const char *artifact = compile_workload("gan", NULL);
  const char *one = succeeded(BENCH(artifact, "--epochs=2"));
  const char *many = succeeded(BENCH(artifact, "--epochs=2", "--instances=5", "--threads=2"));
  ck_assert_double_eq(value_of(many, "instances"), 5);
  ck_assert_double_eq(value_of(many, "steps"), 5 * value_of(one, "steps"));
  ck_assert_double_eq(value_of(many, "last_loss"), value_of(one, "last_loss"));
}

START_TEST(what_is_not_one_fit_is_refused) {
  expect_error(BENCH(compile_workload("dqn", NULL), "--instances=2"), 1, "--instances needs a standard workload");
  expect_error(BENCH("dqn.so", "--instances=2", "--functions"), 2, "cannot be combined");
  expect_error(BENCH("dqn.so", "--instances=0"), 2, "from 1 to");
}

void add_instances_tests(TCase *tests) {
  tcase_add_test(tests, the_work_is_that_of_all_and_the_loss_that_of_the_first);
  tcase_add_test(tests, what_is_not_one_fit_is_refused);
}
