// Paths of any spelling, and files that are there already.
#include "fixtures.h"

#include <nncc/runtime.h>
#include <stdlib.h>
#include <sys/stat.h>

static const struct {
  const char *stem, *prefix;
} stems[] = {
    {"my model", "my_model"}, {"my-model.v2", "my_model_v2"}, {"3layer", "model_3layer"},  {"-dash", "model__dash"},
    {"@list", "model__list"}, {"a;b$(c)'\"", "a_b__c___"},    {"two\nlines", "two_lines"},
};

START_TEST(any_file_name_gives_a_prefix) {
  const char *stem = stems[_i].stem;
  write_model(arena_format(test_arena(), "%s.c", stem), SCALING_MODEL);
  MUST_RUN(NNCC, "--", arena_format(test_arena(), "%s.c", stem));
  ck_assert_str_eq(listing("."), arena_format(test_arena(), "%s.c %s.h %s.so ", stem, stem, stem));
  ck_assert_float_eq(factor_of(arena_format(test_arena(), "%s.so", stem), stems[_i].prefix), 2);
}

static const char *const extensions[] = {"so", "a", "o"};

START_TEST(folders_may_have_spaces_commas_and_dashes) {
  MUST_RUN("mkdir", "--", "in put", "-out, put", "tem p");
  setenv("TMPDIR", "tem p", true);
  write_model("in put/m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "in put/m.c", "-o", arena_format(test_arena(), "-out, put/-a b.%s", extensions[_i]));
  expect_contains(listing("-out, put"), "-a b.h ");
  ck_assert(exists(arena_format(test_arena(), "-out, put/-a b.%s", extensions[_i])));
  expect_lacks(listing("-out, put"), ".nncc");
  ck_assert_str_eq(listing("tem p"), "");
}

static void keep_copies(const char *artifact) {
  MUST_RUN("cp", artifact, "old-artifact");
  MUST_RUN("cp", "m.h", "old-header");
}

static void expect_same_as_copies(const char *artifact) {
  MUST_RUN("cmp", artifact, "old-artifact");
  MUST_RUN("cmp", "m.h", "old-header");
}

START_TEST(a_failure_leaves_earlier_outputs_untouched) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "m.c", "-o", "m.a");
  keep_copies("m.a");
  expect_failure(RUN(NNCC, "m.c", "-o", "m.a", "-DFACTOR=)"), "m.c:5: error: nn_mul: ");
  expect_failure(RUN(NNCC, "m.c", "-o", "m.a", "-DFACTOR=*(volatile int *)0"), "crashed");
  setenv("AR", "false", true);
  expect_failure(RUN(NNCC, "m.c", "-o", "m.a", "-name", "other"), "false could not archive");
  expect_same_as_copies("m.a");
  ck_assert_str_eq(listing("."), "m.a m.c m.h old-artifact old-header ");
}

START_TEST(two_compilations_give_the_same_bytes) {
  const char *artifact = arena_format(test_arena(), "m.%s", extensions[_i]);
  write_model("m.c", TRAINING_MODEL);
  MUST_RUN(NNCC, "m.c", "-o", artifact);
  keep_copies(artifact);
  MUST_RUN(NNCC, "m.c", "-o", artifact);
  expect_same_as_copies(artifact);
}

START_TEST(a_loaded_artifact_can_be_replaced) {
  write_model("m.c", TRAINING_MODEL);
  MUST_RUN(NNCC, "m.c");
  nncc_model *model = NULL;
  ck_assert_int_eq(nncc_open("./m.so", NULL, &model), NNCC_OK);
  float before = 0, after = 1;
  ck_assert_int_eq(nncc_get(model, "fc.weight", &before, sizeof before), NNCC_OK);

  write_model("m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "m.c");
  ck_assert_int_eq(nncc_reset(model, 0), NNCC_OK); // runs the old code
  ck_assert_int_eq(nncc_get(model, "fc.weight", &after, sizeof after), NNCC_OK);
  ck_assert_float_eq(after, before);
  nncc_close(model);
  ck_assert_float_eq(factor_of("m.so", "m"), 2);
}

START_TEST(a_header_that_somebody_wrote_is_kept) {
  write_file("m.h", "#define FACTOR 5\n");
  write_model("m.c", "#include \"m.h\"\n" SCALING_FUNCTION);
  expect_failure(RUN(NNCC, "m.c"), "m.h, which nncc did not write");
  ck_assert_str_eq(read_file("m.h"), "#define FACTOR 5\n");
  ck_assert_str_eq(listing("."), "m.c m.h ");
  MUST_RUN(NNCC, "m.c", "-o", "compiled.so");
  ck_assert_float_eq(factor_of("compiled.so", "m"), 5);
}

START_TEST(another_library_is_replaced_only_on_request) {
  write_model("m.c", SCALING_MODEL);
  write_file("m.so", "something else");
  expect_failure(RUN(NNCC, "m.c"), "m.so, which nncc did not write");
  ck_assert_str_eq(read_file("m.so"), "something else");
  MUST_RUN(NNCC, "m.c", "-o", "m.so");
  ck_assert_float_eq(factor_of("m.so", "m"), 2);
}

START_TEST(a_folder_in_the_way_is_an_error) {
  write_model("m.c", SCALING_MODEL);
  mkdir("m.h", 0700);
  expect_failure(RUN(NNCC, "m.c"), "m.h: it is not a regular file");
  ck_assert(!exists("m.so"));
  setenv("TMPDIR", "absent", true);
  expect_failure(RUN(NNCC, "m.c", "-o", "other.so"), "cannot create a temporary folder in absent");
}

void add_files_tests(TCase *tests) {
  tcase_add_loop_test(tests, any_file_name_gives_a_prefix, 0, COUNT_OF(stems));
  tcase_add_loop_test(tests, folders_may_have_spaces_commas_and_dashes, 0, COUNT_OF(extensions));
  tcase_add_test(tests, a_failure_leaves_earlier_outputs_untouched);
  tcase_add_loop_test(tests, two_compilations_give_the_same_bytes, 0, COUNT_OF(extensions));
  tcase_add_test(tests, a_loaded_artifact_can_be_replaced);
  tcase_add_test(tests, a_header_that_somebody_wrote_is_kept);
  tcase_add_test(tests, another_library_is_replaced_only_on_request);
  tcase_add_test(tests, a_folder_in_the_way_is_an_error);
}
