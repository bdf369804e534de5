// Files that are artifacts, and files that are not.
#include "handmade.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIXTURE SOURCE_DIR "/tests/runtime/fixtures/artifact.c"
#define BUILD_LIBRARY(path, ...) MUST_RUN("cc", "-shared", "-fPIC", "-o", path, __VA_ARGS__)

static nncc_status try_open(const char *path) {
  nncc_model *model = NULL;
  nncc_status status = nncc_open(path, NULL, &model);
  ck_assert((model != NULL) == (status == NNCC_OK));
  nncc_close(model);
  return status;
}

static bool is_loaded(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  return library && dlclose(library) == 0;
}

START_TEST(an_artifact_opens_by_a_bare_name_and_unloads_with_its_last_instance) {
  BUILD_LIBRARY("my model.so", FIXTURE);
  nncc_model *first = NULL, *model = NULL;
  expect_ok(nncc_open("my model.so", NULL, &first));
  expect_ok(nncc_open("./my model.so", NULL, &model));
  nncc_close(first);
  int32_t y[2];
  expect_ok(nncc_call(model, "scale", 2, INPUTS((int32_t[]){2, 9}), OUTPUTS(y)));
  ck_assert(y[0] == 6 && y[1] == 27);
  expect_ok(nncc_set(model, "w", &(float){5}, sizeof(float)));
  expect_ok(nncc_call(model, "scale", 1, INPUTS((int32_t[]){2}), OUTPUTS(y)));
  ck_assert(y[0] == 10 && y[1] == 27);
  expect_refused(nncc_call(model, "scale", 1, INPUTS((int32_t[]){10}), OUTPUTS(y)), NNCC_ERROR_ARGUMENT, "x[0] is 10");
  ck_assert(is_loaded("./my model.so"));
  nncc_close(model);
  ck_assert(!is_loaded("./my model.so"));
}
END_TEST

START_TEST(a_relative_path_means_the_current_folder) {
  ck_assert_int_eq(mkdir("newer", 0700), 0);
  BUILD_LIBRARY("a.so", FIXTURE);
  BUILD_LIBRARY("newer/a.so", FIXTURE, "-DVERSION=99");
  nncc_model *model = NULL;
  expect_ok(nncc_open("./a.so", NULL, &model));
  ck_assert_int_eq(chdir("newer"), 0);
  expect_refused(try_open("./a.so"), NNCC_ERROR_UNSUPPORTED, "./a.so has ABI version 99");
  ck_assert(!is_loaded("./a.so"));
  expect_refused(try_open("libc.so.6"), NNCC_ERROR_FILE, "cannot open libc.so.6: No such file");
  nncc_close(model);
}
END_TEST

static void expect_scaling(nncc_model *model) {
  int32_t y = 0;
  expect_ok(nncc_call(model, "scale", 1, INPUTS((int32_t[]){2}), OUTPUTS(&y)));
  ck_assert_int_eq(y, 6);
}

START_TEST(an_open_artifact_outlives_what_is_written_into_its_file) {
  BUILD_LIBRARY("a.so", FIXTURE);
  BUILD_LIBRARY("newer.so", FIXTURE, "-DVERSION=99");
  BUILD_LIBRARY("other.so", FIXTURE, "-O2");
  nncc_model *first = NULL, *second = NULL, *third = NULL;
  expect_ok(nncc_open("a.so", NULL, &first));
  ck_assert_int_eq(truncate("a.so", 0), 0);
  expect_scaling(first);
  MUST_RUN("cp", "newer.so", "a.so");
  expect_refused(try_open("a.so"), NNCC_ERROR_UNSUPPORTED, "a.so has ABI version 99");
  MUST_RUN("cp", "other.so", "a.so");
  expect_ok(nncc_open("a.so", NULL, &second));
  expect_ok(nncc_open("a.so", NULL, &third));
  ck_assert_ptr_ne(nncc_info(second)->name, nncc_info(first)->name);
  ck_assert_ptr_eq(nncc_info(second)->name, nncc_info(third)->name);
  ck_assert_int_eq(truncate("a.so", 0), 0);
  expect_scaling(first);
  nncc_close(first);
  nncc_close(second);
  expect_scaling(third);
  nncc_close(third);
  const char *maps = MUST_RUN("cat", arena_format(test_arena(), "/proc/%d/maps", getpid()));
  ck_assert(!strstr(maps, "/a.so") && !strstr(maps, "memfd:nncc"));
}
END_TEST

START_TEST(other_files_are_refused) {
  write_file("empty.so", "");
  ck_assert_int_eq(mkfifo("pipe.so", 0600), 0);
  MUST_RUN("cc", "-c", FIXTURE, "-o", "model.o");
  expect_refused(try_open(""), NNCC_ERROR_FILE, "cannot open");
  expect_refused(try_open("."), NNCC_ERROR_FILE, "not a regular file");
  expect_refused(try_open("pipe.so"), NNCC_ERROR_FILE, "pipe.so is not a regular file");
  expect_refused(try_open("empty.so"), NNCC_ERROR_FORMAT, "empty.so is not a shared library");
  expect_refused(try_open(FIXTURE), NNCC_ERROR_FORMAT, "artifact.c is not a shared library");
  expect_refused(try_open("model.o"), NNCC_ERROR_FORMAT, "model.o is not a shared library");
}
END_TEST

START_TEST(a_library_for_another_architecture_is_refused) {
  BUILD_LIBRARY("a.so", FIXTURE);
  FILE *file = fopen("a.so", "r+");
  ck_assert_ptr_nonnull(file);
  ck_assert_int_eq(pwrite(fileno(file), &(Elf64_Half){EM_AARCH64}, 2, offsetof(Elf64_Ehdr, e_machine)), 2);
  fclose(file);
  expect_refused(try_open("a.so"), NNCC_ERROR_UNSUPPORTED, "a.so is not a library for x86-64");
}
END_TEST

START_TEST(a_file_cut_anywhere_is_refused) {
  BUILD_LIBRARY("a.so", FIXTURE);
  struct stat status;
  ck_assert_int_eq(stat("a.so", &status), 0);
  for (off_t size = status.st_size - 1; size >= SELFMAG; size -= 37) {
    ck_assert_int_eq(truncate("a.so", size), 0);
    expect_refused(try_open("a.so"), NNCC_ERROR_FORMAT, "a.so is truncated");
  }
}
END_TEST

START_TEST(a_library_that_is_no_artifact_is_never_loaded) {
  write_file("other.c", "#include <stdlib.h>\n"
                        "extern const void *const nncc_artifact;\n"
                        "const void *nncc_artifact_user(void) { return nncc_artifact; }\n"
                        "__attribute__((constructor)) static void start(void) { abort(); }\n");
  BUILD_LIBRARY("a.so", FIXTURE);
  BUILD_LIBRARY("other.so", "other.c", "./a.so");
  expect_refused(try_open("other.so"), NNCC_ERROR_FORMAT, "other.so is not an nncc artifact");
}
END_TEST

START_TEST(the_loaders_own_message_is_passed_on) {
  write_file("extra.c", "extern int absent;\nint *user = &absent;\n");
  BUILD_LIBRARY("a.so", FIXTURE, "extra.c");
  expect_refused(try_open("a.so"), NNCC_ERROR_FILE, "undefined symbol: absent");
}
END_TEST

START_TEST(an_empty_entry_is_refused) {
  write_file("null.c", "const void *const nncc_artifact = 0;\n");
  BUILD_LIBRARY("a.so", "null.c");
  expect_refused(try_open("a.so"), NNCC_ERROR_FORMAT, "names no program");
}
END_TEST

void add_open_tests(TCase *tests) {
  tcase_add_test(tests, an_artifact_opens_by_a_bare_name_and_unloads_with_its_last_instance);
  tcase_add_test(tests, a_relative_path_means_the_current_folder);
  tcase_add_test(tests, an_open_artifact_outlives_what_is_written_into_its_file);
  tcase_add_test(tests, other_files_are_refused);
  tcase_add_test(tests, a_library_for_another_architecture_is_refused);
  tcase_add_test(tests, a_file_cut_anywhere_is_refused);
  tcase_add_test(tests, a_library_that_is_no_artifact_is_never_loaded);
  tcase_add_test(tests, the_loaders_own_message_is_passed_on);
  tcase_add_test(tests, an_empty_entry_is_refused);
}
