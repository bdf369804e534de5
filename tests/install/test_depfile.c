// nncc -depfile, in a Makefile written by hand.
#include "project.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static int make(const char *flag) { return RUN("make", "-C", PROJECT, flag).status; }

static bool is_stale_after(const char *changed) {
  return RUN("make", "-C", PROJECT, "--question", "--what-if", changed).status == 1;
}

START_TEST(make_follows_the_headers_of_every_source) {
  write_sources();
  setenv("NNCC", NNCC, 1);
  write_file(PROJECT "/Makefile", "scale.so:\n"
                                  "\t\"$(NNCC)\" scale.c offset.c -I 'my headers' -depfile scale.d\n"
                                  "-include scale.d\n");
  ck_assert_int_eq(make("--silent"), 0);
  ck_assert_int_eq(make("--question"), 0);
  expect_contains(read_file(PROJECT "/scale.d"), "include/nncc/model.h");

  ck_assert(is_stale_after("my headers/factor.h"));
  ck_assert(is_stale_after("my headers/offset.h"));
  ck_assert(!is_stale_after("app.c"));

  write_file(PROJECT "/my headers/offset.h", "#include \"deeper.h\"\n");
  write_file(PROJECT "/my headers/deeper.h", "#define OFFSET 4\n");
  ck_assert_int_eq(make("--always-make"), 0);
  ck_assert(is_stale_after("my headers/deeper.h"));

  set_offset(1);
  ck_assert_int_eq(unlink(PROJECT "/my headers/deeper.h"), 0);
  ck_assert_int_eq(make("--silent"), 0);
  ck_assert_int_eq(make("--question"), 0);
}
END_TEST

START_TEST(make_and_ninja_follow_paths_with_colons) {
  setenv("NNCC", NNCC, 1);
  MUST_RUN("mkdir", "-p", PROJECT "/at 12: 30");
  MUST_RUN("cp", SOURCE_DIR "/models/linreg.c", PROJECT "/model.c");
  write_file(PROJECT "/v:1.c", "#include \"at 12: 30/a:b.h\"\nint unused;\n");
  write_file(PROJECT "/at 12: 30/a:b.h", "");
#define COMMAND "\"$$NNCC\" model.c v:1.c -o out:put.so -depfile model.d\n"
  write_file(PROJECT "/Makefile", "out\\:put.so:\n\t" COMMAND "-include model.d\n");
  ck_assert_int_eq(make("--silent"), 0);
  ck_assert_int_eq(make("--question"), 0);
  ck_assert(is_stale_after("v:1.c"));
  ck_assert(is_stale_after("at 12: 30/a:b.h"));

  write_file(PROJECT "/build.ninja",
             "rule nncc\n  command = " COMMAND "  depfile = model.d\nbuild out$:put.so: nncc\n");
  MUST_RUN("ninja", "-C", PROJECT);
  expect_contains(MUST_RUN("ninja", "-C", PROJECT, "-n"), "no work to do");
  MUST_RUN("touch", "--date=tomorrow", PROJECT "/at 12: 30/a:b.h");
  expect_lacks(MUST_RUN("ninja", "-C", PROJECT, "-n"), "no work to do");
}
END_TEST

static const struct {
  const char *depfile, *flag, *message;
} mistakes[] = {
    {"model.c", "-O2", "-depfile model.c: the name must end in .d"},
    {"model.d", "-emit=graph", "-depfile needs an output"},
    {"absent/model.d", "-O2", "cannot write absent/model.d"},
};

START_TEST(a_mistake_is_named_and_writes_nothing) {
  MUST_RUN("cp", SOURCE_DIR "/models/linreg.c", "model.c");
  Outcome outcome = RUN(NNCC, "model.c", "-depfile", mistakes[_i].depfile, mistakes[_i].flag);
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, mistakes[_i].message);
  ck_assert_str_eq(MUST_RUN("ls", "-A"), "model.c\n");
}
END_TEST

void add_depfile_tests(TCase *tests) {
  tcase_add_test(tests, make_follows_the_headers_of_every_source);
  tcase_add_test(tests, make_and_ninja_follow_paths_with_colons);
  tcase_add_loop_test(tests, a_mistake_is_named_and_writes_nothing, 0, COUNT_OF(mistakes));
}
