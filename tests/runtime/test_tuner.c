// The choice between one thread and all, on times that are made up.
#include "cpu/tuner.h"

#include <check.h>

enum { STEPS = 200000, ROWS = 32 };

// Gives the time of the steps over what the better way would take.
static double regret(ThreadTuner *tuner, uint64_t alone, uint64_t together) {
  double total = 0;
  for (int step = 0; step < STEPS; step++) {
    uint64_t ticks = tuner->alone ? alone : together;
    total += (double)ticks;
    record_step_time(tuner, ticks, ROWS);
  }
  return total / STEPS / (double)(alone < together ? alone : together);
}

static const uint64_t step_ticks[] = {20000, 400000, 90000000};

START_TEST(the_faster_way_gets_nearly_all_the_steps) {
  uint64_t ticks = step_ticks[_i];
  ck_assert_double_lt(regret(&(ThreadTuner){0}, 2 * ticks, ticks), 1.01);
  ck_assert_double_lt(regret(&(ThreadTuner){0}, ticks, 2 * ticks), 1.01);
}
END_TEST

START_TEST(many_threads_seldom_pay_for_a_step_on_one) {
  uint64_t ticks = step_ticks[_i];
  ck_assert_double_lt(regret(&(ThreadTuner){0}, 40 * ticks, ticks), 1.015);
}
END_TEST

START_TEST(it_follows_a_machine_that_changes) {
  ThreadTuner tuner = {0};
  for (int round = 0; round < 2; round++) {
    ck_assert_double_lt(regret(&tuner, 700000, 400000), 1.02);
    ck_assert_double_lt(regret(&tuner, 700000, 3000000), 1.04);
  }
}
END_TEST

START_TEST(a_short_batch_does_not_pass_for_speed) {
  ThreadTuner tuner = {0};
  int alone = 0;
  for (int step = 0; step < 10000; step++) {
    alone += tuner.alone;
    record_step_time(&tuner, tuner.alone ? 2000000 : 16000000, tuner.alone ? 2 : ROWS);
  }
  ck_assert_int_lt(alone, 100);
}
END_TEST

void add_tuner_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_faster_way_gets_nearly_all_the_steps, 0, sizeof step_ticks / sizeof *step_ticks);
  tcase_add_loop_test(tests, many_threads_seldom_pay_for_a_step_on_one, 0, sizeof step_ticks / sizeof *step_ticks);
  tcase_add_test(tests, it_follows_a_machine_that_changes);
  tcase_add_test(tests, a_short_batch_does_not_pass_for_speed);
}
