// -emit, -report and -verify.
#include "fixtures.h"

#include <stdlib.h>
#include <sys/stat.h>

static const struct {
  const char *stage, *part;
} stages[] = {
    {"recorded", "function train"}, {"graph", "function train"}, {"fusion", "kernel"},  {"layout", "kernel"},
    {"schedule", "kernels 0 to"},   {"llvm", "@m_train("},       {"asm", "\nm_train:"}, {"dot", "digraph \"m\""},
};

START_TEST(emit_prints_a_stage_and_writes_nothing) {
  write_model("m.c", TRAINING_MODEL);
  expect_contains(MUST_RUN(NNCC, "m.c", "-emit", stages[_i].stage, "-o", "m.so"), stages[_i].part);
  ck_assert_str_eq(listing("."), "m.c ");
}

START_TEST(mcpu_and_the_level_reach_the_compiler) {
  write_model("m.c", "NN_FUNCTION(run) { nn_output(\"y\", nn_exp(nn_exp(nn_input(\"x\", NN_F32, 256)))); }");
  expect_contains(MUST_RUN(NNCC, "m.c", "-emit=asm", "-mcpu=x86-64-v4"), "zmm");
  const char *narrow = MUST_RUN(NNCC, "m.c", "-emit=asm", "-mcpu=x86-64-v3");
  expect_contains(narrow, "ymm");
  expect_lacks(narrow, "zmm");
  const char *fused = MUST_RUN(NNCC, "m.c", "-emit=schedule");
  ck_assert_str_eq(MUST_RUN(NNCC, "m.c", "-emit=schedule", "-O0", "-O2"), fused);
  ck_assert_uint_gt(strlen(MUST_RUN(NNCC, "m.c", "-emit=schedule", "-O0")), strlen(fused));
}

START_TEST(products_of_bf16_get_a_variant_that_pairs_their_terms) {
  write_model("m.c", "NN_FUNCTION(run) { nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, 32, 64), 64)); }");
  const char *report = MUST_RUN(NNCC, "m.c", "-report", "-mcpu=x86-64-v4", "-precision=bf16");
  expect_contains(report, "m for x86-64-v4+bf16\n");
  expect_contains(report, "m for x86-64-v4\n");
  expect_contains(MUST_RUN(NNCC, "m.c", "-emit=asm", "-mcpu=x86-64-v4", "-precision=bf16"), "vdpbf16ps");
  expect_lacks(MUST_RUN(NNCC, "m.c", "-emit=asm", "-mcpu=x86-64-v3", "-precision=bf16"), "vdpbf16ps");
  expect_lacks(MUST_RUN(NNCC, "m.c", "-report", "-mcpu=x86-64-v4", "-precision=f16"), "+bf16");
}

START_TEST(text_that_cannot_be_written_is_an_error) {
  write_model("m.c", SCALING_MODEL);
  expect_failure(RUN("sh", "-c", "exec \"$0\" m.c -report >/dev/full", NNCC), "cannot write standard output");
  ck_assert_str_eq(listing("."), "m.c ");
}

START_TEST(report_prints_once_and_still_writes) {
  write_model("m.c", TRAINING_MODEL);
  const char *report = MUST_RUN(NNCC, "m.c", "-report");
  expect_contains(report, "train");
  expect_contains(report, "m.c:");
  expect_contains(report, "scratch");
  ck_assert_str_eq(listing("."), "m.c m.h m.so ");
  const char *both = MUST_RUN(NNCC, "m.c", "-report", "-verify=1", "-o", "m.a");
  expect_contains(both, report);
  expect_lacks(strstr(both, report) + 1, report);
}

START_TEST(verify_takes_a_number_of_steps_and_writes_nothing) {
  write_model("m.c", TRAINING_MODEL);
  const char *ten = MUST_RUN(NNCC, "m.c", "-verify");
  expect_contains(ten, "train");
  ck_assert_str_eq(MUST_RUN(NNCC, "m.c", "-verify=10"), ten);
  ck_assert_uint_lt(strlen(MUST_RUN(NNCC, "m.c", "-verify=2")), strlen(ten));
  ck_assert_str_eq(listing("."), "m.c ");
  expect_failure(RUN(NNCC, "m.c", "-verify", "-emit=asm"), "give -emit or -verify");
}

static const char *const outputs[][2] = {{"plain.so", "verified.so"}, {"plain.a", "verified.a"}};

START_TEST(verify_with_an_output_writes_the_usual_artifact) {
  write_model("m.c", TRAINING_MODEL);
  MUST_RUN(NNCC, "m.c", "-o", outputs[_i][0]);
  MUST_RUN(NNCC, "m.c", "-o", outputs[_i][1], "-verify=2");
  MUST_RUN("cmp", outputs[_i][0], outputs[_i][1]);
  MUST_RUN("cmp", "plain.h", "verified.h");
}

// This C compiler stands for a miscompilation: in place of each artifact it delivers wrong.so.
START_TEST(verify_writes_nothing_after_a_mismatch) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "m.c", "-DFACTOR=3", "-o", "wrong.so");
  write_file("faulty cc", "#!/bin/sh\n"
                          "case $* in *.c|*.c\\ *|*.i|*.i\\ *) exec cc \"$@\" ;; esac\n"
                          "for output; do :; done\n"
                          "cp wrong.so \"$output\"\n");
  chmod("faulty cc", 0700);
  setenv("CC", "./faulty cc", true);
  expect_failure(RUN(NNCC, "m.c", "-verify", "-o", "m.so"), "did not pass -verify");
  ck_assert(!exists("m.so") && !exists("m.h"));
}

void add_inspection_tests(TCase *tests) {
  tcase_add_loop_test(tests, emit_prints_a_stage_and_writes_nothing, 0, COUNT_OF(stages));
  tcase_add_test(tests, mcpu_and_the_level_reach_the_compiler);
  tcase_add_test(tests, products_of_bf16_get_a_variant_that_pairs_their_terms);
  tcase_add_test(tests, text_that_cannot_be_written_is_an_error);
  tcase_add_test(tests, report_prints_once_and_still_writes);
  tcase_add_test(tests, verify_takes_a_number_of_steps_and_writes_nothing);
  tcase_add_loop_test(tests, verify_with_an_output_writes_the_usual_artifact, 0, COUNT_OF(outputs));
  tcase_add_test(tests, verify_writes_nothing_after_a_mismatch);
}
