// nncc as a subproject, which FetchContent clones from a scratch repository.
#include "project.h"

#include <stdlib.h>

// The tests are left out, so that the build cannot depend on them.
static void create_repository(void) {
  MUST_RUN("git", "init", "--initial-branch=main", "repository");
  const char *const parts[] = {"CMakeLists.txt", "bench", "cmake", "compiler", "include", "runtime"};
  for (int i = 0; i < COUNT_OF(parts); i++)
    MUST_RUN("cp", "-r", arena_format(test_arena(), SOURCE_DIR "/%s", parts[i]), "repository");
  MUST_RUN("git", "-C", "repository", "add", ".");
  MUST_RUN("git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=", "commit", "--message=Start");
}

// The first settings would each break nncc, if they reached it.
static const char parent[] =
    "set(CMAKE_C_VISIBILITY_PRESET hidden)\n"
    "set(CMAKE_C_EXTENSIONS OFF)\n"
    "set(CMAKE_UNITY_BUILD ON)\n"
    "add_compile_options(-Wpedantic -Werror)\n"
    "set(NNCC_LLVM_CONFIG \"" LLVM_CONFIG "\")\n"
    "include(FetchContent)\n"
    "FetchContent_Declare(nncc GIT_REPOSITORY \"file://${CMAKE_SOURCE_DIR}/../repository\" GIT_TAG main)\n"
    "FetchContent_MakeAvailable(nncc)\n"
    "nncc_add_model(scale scale.c offset.c INCLUDE_DIRECTORIES \"my headers\")\n"
    "add_executable(app app.cpp)\n"
    "target_compile_definitions(app PRIVATE SAVE)\n"
    "target_link_libraries(app PRIVATE scale)\n"
    "message(STATUS \"build type [${CMAKE_BUILD_TYPE}]\")\n";

START_TEST(a_parent_gets_models_and_keeps_its_own_settings) {
  // Neither the user's settings, nor the repository of a hook that runs the tests.
  setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
  unsetenv("GIT_DIR");
  unsetenv("GIT_INDEX_FILE");
  create_repository();
  write_sources();
  write_project("CXX", parent);
  expect_contains(succeeded(configure_project("Ninja")), "build type []");
  expect_contains(MUST_RUN("ninja", "-C", PROJECT_BUILD, "-t", "commands", "nncc_runtime"), " -O2 ");
  const char *own = MUST_RUN("sh", "-c", "ninja -C '" PROJECT_BUILD "' -t commands app | grep -e '-c .*app.dir'");
  expect_contains(own, "-Wpedantic");
  expect_lacks(own, " -O");
  expect_lacks(own, " -w ");
  expect_lacks(own, "_GNU_SOURCE");

  MUST_RUN("cmake", PROJECT_BUILD, "-DCMAKE_BUILD_TYPE=None"); // without optimisation, the compiler builds in seconds
  expect_lacks(build_project(), "nncc-bench");
  ck_assert_str_eq(MUST_RUN(PROJECT_BUILD "/app"), "21");
  set_factor(3);
  build_project();
  ck_assert_str_eq(MUST_RUN(PROJECT_BUILD "/app"), "31");

  expect_lacks(MUST_RUN("cmake", "--install", PROJECT_BUILD, "--prefix", "installed"), "Installing");
  const char *files = MUST_RUN("ls", PROJECT_BUILD);
  expect_lacks(files, "CPack");
  expect_lacks(files, "compile_commands");
}
END_TEST

void add_fetch_tests(TCase *tests) { tcase_add_test(tests, a_parent_gets_models_and_keeps_its_own_settings); }
