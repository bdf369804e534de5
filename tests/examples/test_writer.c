#include "support/shell.h"

#define WRITER BUILD_DIR "/tests/examples/writer"
#define LINE "abcdefg hijk\n"

static void expect_refusal(Outcome outcome, const char *reason) {
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, reason);
}

START_TEST(a_text_is_learnt_in_two_sittings_and_continued) {
  write_file("text", LINE LINE LINE LINE LINE LINE LINE LINE);
  expect_contains(RUN(WRITER, "train", "model", "text", "10").err, "step 10: loss ");
  expect_contains(RUN(WRITER, "train", "model", "text", "10").err, "step 20: loss ");
  ck_assert_str_eq(MUST_RUN(WRITER, "continue", "model", "abc", "75", "0"), LINE LINE LINE LINE LINE LINE "\n");
}

START_TEST(mistakes_are_named) {
  write_file("short", LINE);
  expect_refusal(RUN(WRITER, "train", "model", "short", "1"), "short: the text must be longer");
  expect_refusal(RUN(WRITER, "train", "model", "absent", "1"), "absent: No such file");
  expect_refusal(RUN(WRITER, "train", "model", "short", "many"), "many: expected a number");
  expect_refusal(RUN(WRITER, "continue", "absent", "abc", "1", "1"), "absent");
  expect_refusal(RUN(WRITER, "continue", "model", "", "1", "1"), "at least one byte");
  expect_refusal(RUN(WRITER), "usage");
}

void add_writer_tests(TCase *tests) {
  tcase_add_test(tests, a_text_is_learnt_in_two_sittings_and_continued);
  tcase_add_test(tests, mistakes_are_named);
}
