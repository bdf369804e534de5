// The two libraries and their header, as an application sees them.
#include "support/shell.h"

#include <stdlib.h>

#define SHARED BUILD_DIR "/lib/libnncc_runtime.so"
#define ARCHIVE BUILD_DIR "/lib/libnncc_runtime.a"

START_TEST(both_define_the_headers_functions_and_nothing_else) {
  const char *header = MUST_RUN("cat", SOURCE_DIR "/include/nncc/runtime.h", SOURCE_DIR "/include/nncc/abi.h");
  const char *names = MUST_RUN("nm", "--dynamic", "--defined-only", "-j", SHARED);
  const char *archived = MUST_RUN("nm", "--extern-only", "--defined-only", "-j", ARCHIVE);
  expect_contains(names, "nncc_open\n");
  char *rest = arena_format(test_arena(), "%s", names);
  for (char *name = strtok(rest, "\n"); name; name = strtok(NULL, "\n")) {
    ck_assert_msg(strncmp(name, "nncc_", 5) == 0, "%s is exported", name);
    expect_contains(header, arena_format(test_arena(), "%s(", name));
    expect_contains(archived, arena_format(test_arena(), "%s\n", name));
  }
  // The archive's members also share a few functions with each other.
  rest = arena_format(test_arena(), "%s", archived);
  for (char *name = strtok(rest, "\n"); name; name = strtok(NULL, "\n"))
    if (!strstr(name, ".o:") && strncmp(name, "nncc_private_", 13) != 0)
      expect_contains(names, arena_format(test_arena(), "%s\n", name));
}
END_TEST

START_TEST(the_runtime_neither_prints_nor_exits_and_allocates_one_way) {
  static const char *const banned[] = {"abort",  "exit",   "_exit",  "__assert_fail", "printf",  "puts",
                                       "perror", "stdout", "stderr", "malloc",        "realloc", "aligned_alloc"};
  const char *used = arena_format(test_arena(), "\n%s", MUST_RUN("nm", "--undefined-only", "-j", ARCHIVE));
  expect_contains(used, "\ncalloc\n");
  for (int b = 0; b < COUNT_OF(banned); b++)
    ck_assert_msg(!strstr(used, arena_format(test_arena(), "\n%s\n", banned[b])), "it uses %s", banned[b]);
}
END_TEST

START_TEST(only_an_application_with_checkpoints_needs_jansson) {
  write_file("app.c", "#include <nncc/runtime.h>\n"
                      "int set_error, glob_matches, open_safetensors;\n"
                      "int main(void) { return CALL != NNCC_ERROR_ARGUMENT; }\n");
#define LINK(call, ...) RUN("cc", SANITIZE_FLAG, "-I", SOURCE_DIR "/include", "-DCALL=" call, "app.c", __VA_ARGS__)
  succeeded(LINK("nncc_copy(0, 0, 0)", ARCHIVE));
  MUST_RUN("./a.out");
  expect_contains(LINK("nncc_save(0, 0)", ARCHIVE).err, "json_");
  succeeded(LINK("nncc_save(0, 0)", ARCHIVE, "-ljansson"));
  MUST_RUN("./a.out");
}
END_TEST

static const char *const standards[][2] = {{"-xc", "-std=c11"}, {"-xc++", "-std=c++11"}};

START_TEST(the_header_is_strict_c_and_cpp) {
  write_file("app.c", "#include <nncc/runtime.h>\n"
                      "nncc_status start(nncc_model **model) {\n"
                      "  nncc_options options = NNCC_OPTIONS_INIT;\n"
                      "  nncc_run_options run = NNCC_RUN_OPTIONS_INIT;\n"
                      "  nncc_open(\"a.so\", &options, model);\n"
                      "  return nncc_fit(*model, \"f\", 1, NULL, 0, &run, NULL);\n"
                      "}\n");
  MUST_RUN("cc", standards[_i][0], standards[_i][1], "-pedantic", "-Wall", "-Wextra", "-Werror", "-I",
           SOURCE_DIR "/include", "-c", "app.c");
  expect_contains(MUST_RUN("nm", "--undefined-only", "app.o"), " nncc_open\n");
}
END_TEST

void add_libraries_tests(TCase *tests) {
  tcase_add_test(tests, both_define_the_headers_functions_and_nothing_else);
  tcase_add_test(tests, the_runtime_neither_prints_nor_exits_and_allocates_one_way);
  tcase_add_test(tests, only_an_application_with_checkpoints_needs_jansson);
  tcase_add_loop_test(tests, the_header_is_strict_c_and_cpp, 0, COUNT_OF(standards));
}
