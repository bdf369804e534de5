// The runtime without the compiler, in Debian's folder for libraries.
#include "project.h"

#include <stdlib.h>
#include <sys/stat.h>

#define CONFIGURE(...)                                                                                                 \
  RUN("cmake", "-S", SOURCE_DIR, "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", __VA_ARGS__)
#define MULTIARCH "lib/x86_64-linux-gnu"

// CMake breaks a message into lines wherever it likes.
static void expect_refusal(Outcome outcome, const char *part) {
  ck_assert_int_eq(outcome.status, 1);
  write_file("message", outcome.err);
  expect_contains(MUST_RUN("sh", "-c", "tr -s ' \n' ' ' <message"), part);
}

START_TEST(without_llvm_the_message_offers_the_runtime_alone) {
  Outcome outcome = CONFIGURE("-DNNCC_LLVM_CONFIG=/absent/llvm-config");
  expect_refusal(outcome, "needs LLVM 19 or later, and /absent/llvm-config does not run");
  expect_refusal(outcome, "-DNNCC_BUILD_COMPILER=OFF");

  write_file("llvm-config", "#!/bin/sh\necho 14.0.6\n");
  ck_assert_int_eq(chmod("llvm-config", 0700), 0);
  expect_refusal(CONFIGURE(arena_format(test_arena(), "-DNNCC_LLVM_CONFIG=%s", absolute("llvm-config"))),
                 "llvm-config is 14.0.6");
}
END_TEST

START_TEST(all_that_is_missing_is_named_with_its_package) {
  setenv("PKG_CONFIG_LIBDIR", "/absent", 1);
  unsetenv("PKG_CONFIG_PATH");
  Outcome outcome = CONFIGURE("-DNNCC_LLVM_CONFIG=/absent/llvm-config");
  expect_refusal(outcome, "The runtime needs Jansson 2.14 or later.");
  expect_refusal(outcome, "apt-get install libzip-dev libicu-dev libjansson-dev libopenblas-dev llvm-19-dev ");
}
END_TEST

START_TEST(the_runtime_builds_installs_and_runs_what_was_compiled_elsewhere) {
  succeeded(CONFIGURE("-DNNCC_BUILD_COMPILER=OFF", "-DCMAKE_INSTALL_LIBDIR=" MULTIARCH));
  const char *cache = read_file("build/CMakeCache.txt");
  expect_lacks(cache, "LLVM_CONFIG");
  expect_lacks(cache, "OPENBLAS_");
  expect_lacks(cache, "CHECK_FOUND");
  MUST_RUN("cmake", "--build", "build", "--parallel", "2");
  install_and_move("build");
  MUST_RUN("rm", "-r", "build");
  ck_assert_str_eq(MUST_RUN("ls", PREFIX "/bin"), "nncc-bench\nnncc-run\n");

  write_sources();
  MUST_RUN(NNCC, PROJECT "/scale.c", PROJECT "/offset.c", "-I" PROJECT "/my headers", "-o", PROJECT "/scale.a");
  MUST_RUN(NNCC, SOURCE_DIR "/models/linreg.c");
  expect_contains(MUST_RUN(PREFIX "/bin/nncc-run", "info", "linreg.so"), "train_step");
  MUST_RUN("test", "-f", PREFIX "/lib/python3/dist-packages/nncc/libnncc_runtime.so.2");
  MUST_RUN("sh", "-c",
           "export PKG_CONFIG_PATH=\"$PWD/" PREFIX "/" MULTIARCH "/pkgconfig\"\n"
           "eval \"test -f $(pkg-config --variable=includedir nncc)/nncc/runtime.h\"");

  write_project("C", "find_package(nncc REQUIRED)\n"
                     "add_executable(app app.c)\n"
                     "target_link_libraries(app PRIVATE \"${CMAKE_SOURCE_DIR}/scale.a\" nncc::runtime)\n");
  succeeded(configure_project("Ninja"));
  build_project();
  ck_assert_str_eq(MUST_RUN(PROJECT_BUILD "/app"), "21");

  write_project("C", "find_package(nncc REQUIRED)\nnncc_add_model(scale scale.c)\n");
  expect_refusal(configure_project("Ninja"), "this nncc is the runtime alone");
}
END_TEST

void add_alone_tests(TCase *tests) {
  tcase_add_test(tests, without_llvm_the_message_offers_the_runtime_alone);
  tcase_add_test(tests, all_that_is_missing_is_named_with_its_package);
  tcase_add_test(tests, the_runtime_builds_installs_and_runs_what_was_compiled_elsewhere);
}
