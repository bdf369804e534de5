// The runtime and the tools, as an application's author meets them on each platform.
#include "project.h"

#include "support/compiled.h"
#include "support/graphs.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS = 30 };

// The first line has the draws, and each other a loss.
static void expect_same_run(const char *here, const char *there, int losses) {
  size_t draws = strcspn(here, "\n");
  ck_assert_msg(draws > 100 && strncmp(here, there, draws) == 0, "the draws differ:\n%s\n%s", here, there);
  char *left = (char *)here + draws, *right = (char *)there + draws;
  for (int step = 0; step < losses; step++) {
    double expected = strtod(left, &left), loss = strtod(right, &right);
    ck_assert_msg(expected > 0 && fabs(loss - expected) <= 1e-3 * expected, "step %d: %g, not %g", step, loss,
                  expected);
  }
}

START_TEST(an_application_works_and_agrees_with_this_machine) {
  build_project(NULL, FIXTURES, "here");
  build_project(tested_platform(), FIXTURES, "there");
  Outcome outcome = RUN_THERE("there/application");
  succeeded(outcome);
  bool is_bare = target_of(tested_platform())->system->has_flash; // semihosting prints to standard error
  const char *here = MUST_RUN("here/application");
  if (is_bare) {
    expect_same_run(here, strstr(outcome.err, "peer\n") + strlen("peer\n"), STEPS);
    return;
  }
  expect_same_run(here, outcome.out, STEPS + 1); // and that of nncc_fit

  MUST_RUN("here/application", "none", "first");
  expect_same_run(MUST_RUN("here/application", "first", "second"),
                  MUST_RUN_THERE("there/application", "first", "theirs"), STEPS);
  expect_same_run(MUST_RUN("here/application", "second", "third"), MUST_RUN("here/application", "theirs", "third"),
                  STEPS);
}

START_TEST(the_runtime_takes_no_name_of_the_application) {
  const char *archive = arena_format(test_arena(), "%s/libnncc_runtime.a", libraries_of(tested_platform()));
  const char *names = MUST_RUN("llvm-nm-19", "--extern-only", "--defined-only", "--just-symbol-name", archive);
  expect_contains(names, "\nnncc_create\n");
  write_file("names", names);
  ck_assert_str_eq(RUN("grep", "-vE", "^nncc_|^\\.refptr\\.|:$|^$", "names").out, "");
}

START_TEST(verify_runs_through_the_emulator) {
  const Platform *platform = tested_platform();
  const char *report = MUST_RUN(NNCC, SOURCE_DIR "/models/dqn.c", "-target", platform->triple, "-mcpu", platform->cpu,
                                "-verify=3", "-emulator", platform->emulator);
  expect_contains(report, "   3  train_step");
  expect_contains(report, "code matches the reference");
}

// Its terms take no memory, so that it fits on every board. A plain f32 sum would be off by 1e-4 or more.
START_TEST(a_long_sum_does_not_drift) {
  enum { COUNT = 1000003 };
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  const Shape *shape = SHAPE(g, COUNT);
  Node *terms = with_number(g, OP_MAX, build_cast(g, build_position(g, shape), TYPE_F32), 1);
  add_output(g,
             sum_of_all(g, build_binary(g, OP_MIN, terms, build_broadcast(g, add_input(g, TYPE_F32, SCALAR), shape))));
  Compiled *compiled = compiled_create(program, (Build){.cpu = AVX2});
  float sum = 0;
  compiled_call(compiled, g, with_rows(0), (void *[]){&(float){0.1F}, &sum});
  ck_assert_double_eq_tol(sum / (COUNT * (double)0.1F), 1, 1e-6);
  compiled_destroy(compiled);
}

void add_application_tests(TCase *tests) {
  tcase_add_test(tests, an_application_works_and_agrees_with_this_machine);
  tcase_add_test(tests, the_runtime_takes_no_name_of_the_application);
  tcase_add_test(tests, verify_runs_through_the_emulator);
  tcase_add_test(tests, a_long_sum_does_not_drift);
}
