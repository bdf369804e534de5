// The command that runs many trials.
#include "support/shell.h"

#include <stdbool.h>
#include <stdlib.h>

#define CAMPAIGN (BUILD_DIR "/tests/random/campaign")

START_TEST(a_campaign_counts_its_seeds) {
  ck_assert_str_eq(MUST_RUN(CAMPAIGN, "x86", "99-100", "--quick"), "x86, seeds 99-100: 0 failed\n");
}

START_TEST(a_campaign_can_keep_to_programs_with_some_primitives) {
  expect_contains(MUST_RUN(CAMPAIGN, "x86", "99-100", "--quick", "--with", "none,input"), "\n2 of them had");
  expect_contains(MUST_RUN(CAMPAIGN, "x86", "99-100", "--with", "none"), "\n0 of them had");
}

START_TEST(a_campaign_goes_on_after_a_failure) {
  setenv("PATH", "", true); // so that no trial can link
  Outcome outcome = RUN(CAMPAIGN, "nvptx", "7-8");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.out, "seed 7 failed: cannot run ld");
  expect_contains(outcome.out, "seed 8 failed: cannot run ld");
  expect_contains(outcome.out, "nvptx, seeds 7-8: 2 failed");
}

START_TEST(bad_arguments_get_the_usage) {
  static const char *const mistakes[][2] = {{"arm", "1"}, {"x86", ""}, {"x86", "9-3"}, {"x86", "1-2x"}};
  Outcome outcome = RUN(CAMPAIGN, mistakes[_i][0], mistakes[_i][1]);
  ck_assert_int_eq(outcome.status, 2);
  expect_contains(outcome.err, "usage: campaign");
}

void add_campaign_tests(TCase *tests) {
  tcase_add_test(tests, a_campaign_counts_its_seeds);
  tcase_add_test(tests, a_campaign_can_keep_to_programs_with_some_primitives);
  tcase_add_test(tests, a_campaign_goes_on_after_a_failure);
  tcase_add_loop_test(tests, bad_arguments_get_the_usage, 0, 4);
}
