// The example for a microcontroller, whose linker holds it to 64 KB of flash and 32 KB of RAM.
#include "project.h"

#include <stdlib.h>

static long error_at(const char *report, int tick) {
  const char *start = arena_format(test_arena(), "tick %d: mean error ", tick);
  expect_contains(report, start);
  return strtol(strstr(report, start) + strlen(start), NULL, 10);
}

START_TEST(it_learns_and_follows_a_change_without_malloc_or_f64) {
  build_project(tested_platform(), SOURCE_DIR "/models/examples", "there");
  Outcome outcome = RUN_THERE("there/firmware");
  succeeded(outcome);
  ck_assert_int_lt(error_at(outcome.err, 8000), 20);
  ck_assert_int_gt(error_at(outcome.err, 10000), error_at(outcome.err, 16000));
  ck_assert_int_lt(error_at(outcome.err, 16000), 30);
  const char *symbols = MUST_RUN("llvm-nm-19", "there/firmware.elf");
  ck_assert_ptr_null(strstr(symbols, "malloc"));
  ck_assert_ptr_null(strstr(symbols, "__aeabi_dmul"));
}

void add_firmware_tests(TCase *tests) { tcase_add_test(tests, it_learns_and_follows_a_change_without_malloc_or_f64); }
