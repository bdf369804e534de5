#include "support/shell.h"

#include <stdlib.h>

enum { RATES = 8 };

// After four epochs the lowest rate has hardly moved its points from the centre, which is 2 from the ring.
START_TEST(a_higher_rate_brings_the_points_nearer_to_the_ring) {
  char *at = strchr(MUST_RUN(BUILD_DIR "/tests/examples/gan_sweep", "4"), '\n');
  double best[RATES], median[RATES];
  for (int r = 0; r < RATES; r++) {
    ck_assert_double_gt(strtod(at, &at), 0);
    best[r] = strtod(at, &at);
    median[r] = strtod(at, &at);
    ck_assert_double_lt(best[r], median[r]); // so the seeds differ
  }
  ck_assert_str_eq(at, "\n");
  ck_assert_double_gt(median[0], 1.5);
  ck_assert_double_lt(median[RATES - 2], 1);
}

void add_gan_sweep_tests(TCase *tests) { tcase_add_test(tests, a_higher_rate_brings_the_points_nearer_to_the_ring); }
