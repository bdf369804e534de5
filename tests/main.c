// Runs the cases of one folder, or the one that the argument names. Each test has a process and a folder of its own.
#include "support/shell.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#define CASE(name) void add_##name##_tests(TCase *tests);
#include "cases.def"

enum { SKIPPED = 77 }; // the SKIP_RETURN_CODE of nncc_add_suite

static void add_case(Suite *suite, const char *name, void (*add_tests)(TCase *)) {
  TCase *tests = tcase_create(name);
  tcase_set_timeout(tests, 600); // only against a hang
  tcase_add_checked_fixture(tests, enter_test_folder, NULL);
  add_tests(tests);
  suite_add_tcase(suite, tests);
}

int main(int argc, char **argv) {
  const char *lacking = getenv("NNCC_TEST_LACKS");
  if (lacking) {
    printf("SKIPPED: the build found no %s\n", lacking);
    return SKIPPED;
  }
  Suite *suite = suite_create("nncc");
#define CASE(name) add_case(suite, #name, add_##name##_tests);
#include "cases.def"
  SRunner *runner = srunner_create(suite);
  create_test_root();
  srunner_run(runner, NULL, argc > 1 ? argv[1] : NULL, CK_ENV);
  bool has_skipped = report_skips();
  remove_test_root();
  int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  if (run == 0 || failed > 0)
    return EXIT_FAILURE;
  return has_skipped ? SKIPPED : EXIT_SUCCESS;
}
