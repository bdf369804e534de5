// The Python module of a prefix that has moved.
#include "project.h"

#include <stdlib.h>

START_TEST(python_loads_the_runtime_of_its_prefix) {
  install_and_move(BUILD_DIR);
  MUST_RUN(PREFIX "/bin/nncc", SOURCE_DIR "/models/linreg.c");
  unsetenv("NNCC_RUNTIME_LIBRARY");
  setenv("PYTHONPATH", PREFIX "/lib/python3/dist-packages", 1);
  const char *printed =
      MUST_RUN(PYTHON, "-c",
               "import nncc\nprint(list(nncc.load('linreg.so').state_dict()))\n"
               "print(*{line.split('/', 1)[1] for line in open('/proc/self/maps') if 'libnncc' in line})");
  expect_contains(printed, "fc1.weight");
  expect_contains(printed, PREFIX "/" LIBDIR "/libnncc_runtime.so.2");
}
END_TEST

START_TEST(every_file_of_the_package_is_installed) {
  install_and_move(BUILD_DIR);
  MUST_RUN("diff", "--recursive", "--exclude=__pycache__", "--exclude=libnncc_runtime.so.2",
           SOURCE_DIR "/runtime/python/nncc", PREFIX "/lib/python3/dist-packages/nncc");
}
END_TEST

void add_python_tests(TCase *tests) {
  tcase_add_test(tests, python_loads_the_runtime_of_its_prefix);
  tcase_add_test(tests, every_file_of_the_package_is_installed);
}
