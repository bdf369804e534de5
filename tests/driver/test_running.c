// Running a model: whatever it does, nncc says what happened and leaves nothing behind.
#include "fixtures.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

// Writes m.c, which runs the statements at line 7, and gives nncc a folder of its own for temporary files.
static void write_model_that_does(const char *statements) {
  write_model("m.c", arena_format(test_arena(),
                                  "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
                                  "int deeper(int n) { return deeper(n + 1) + 1; } NN_FUNCTION(run) {\n%s\n"
                                  "nn_output(\"y\", nn_mul(nn_input(\"x\", NN_F32, 1), 2)); }",
                                  statements));
  mkdir("tmp", 0700);
  setenv("TMPDIR", "tmp", true);
}

static void expect_only(const char *names) {
  ck_assert_str_eq(listing("."), names);
  ck_assert_str_eq(listing("tmp"), "");
}

static const struct {
  const char *statements, *message;
} misdeeds[] = {
    {"int x = ;", "m.c:7:"},
    {"nn_rleu(nn_ones(2));", "m.c:7: error: there is no call nn_rleu; did you mean nn_relu?"},
    {"char *name = 3;", "m.c:7:14: error:"},
    {"char *name = 3;", "could not compile m.c"},
    {"int elsewhere(void); elsewhere();", "undefined symbol: elsewhere"},
    {"nn_add(nn_ones(2), nn_ones(3));", "m.c:7: error: nn_add:"},
    {"*(volatile int *)0 = 1;", "the model crashed: Segmentation fault"},
    {"abort();", "the model crashed: Aborted"},
    {"printf(\"last words\"); raise(SIGSEGV);", "last wordsnncc: error: the model crashed"},
    {"deeper(0);", "the model overflowed its stack"},
    {"int n = 1 << 28; volatile char big[n]; big[0] = 1;", "the model overflowed its stack"},
    {"raise(SIGKILL);", "the model was killed"},
    {"exit(0);", "the model exited with status 0 before it was done"},
    {"exit(1);", "the model exited with status 1 before it was done"},
    {"_exit(3);", "the model exited with status 3 before it was done"},
};

START_TEST(a_failing_model_gets_one_message) {
  write_model_that_does(misdeeds[_i].statements);
  Outcome outcome = RUN(NNCC, "m.c");
  expect_failure(outcome, misdeeds[_i].message);
  expect_lacks(outcome.err, "internal error");
  ck_assert_int_eq(strstr(outcome.err, "exited") != NULL, strstr(misdeeds[_i].message, "exited") != NULL);
  expect_only("m.c tmp ");
}

// The archiver stands for a fault of nncc's: it aborts the process that started it.
START_TEST(a_crash_after_the_model_is_an_internal_error) {
  write_model_that_does("");
  write_file("ar", "#!/bin/sh\nkill -ABRT $PPID\n");
  chmod("ar", 0700);
  setenv("AR", "./ar", true);
  expect_failure(RUN(NNCC, "m.c", "-o", "m.a"), "internal error: the compiler crashed: Aborted");
  expect_only("ar m.c tmp ");
}

START_TEST(an_endless_model_is_stopped) {
  write_model_that_does("signal(SIGTERM, SIG_IGN); signal(SIGALRM, SIG_IGN); for (;;) {}");
  expect_failure(RUN(NNCC, "m.c", "-timeout", "0.2"), "still running after 0.2 s");
  expect_only("m.c tmp ");
}

START_TEST(a_timeout_of_zero_is_no_limit) {
  write_model_that_does("usleep(200000);");
  MUST_RUN(NNCC, "m.c", "-timeout=0");
  expect_only("m.c m.h m.so tmp ");
}

static void expect_ended(const char *printed_id) {
  pid_t process = (pid_t)strtol(printed_id, NULL, 10);
  ck_assert_int_gt(process, 1);
  ck_assert(kill(process, 0) != 0 && errno == ESRCH);
}

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP};

START_TEST(an_interruption_leaves_nothing_behind) {
  signal(interruptions[_i], SIG_DFL); // a background job starts with some of them ignored
  write_model_that_does("printf(\"%d\", getpid()); kill(getppid(), SIGNAL); for (;;) pause();");
  Outcome outcome = RUN(NNCC, "m.c", arena_format(test_arena(), "-DSIGNAL=%d", interruptions[_i]));
  ck_assert_int_eq(outcome.status, 128 + interruptions[_i]);
  expect_ended(outcome.err);
  expect_only("m.c tmp ");
}

START_TEST(a_process_that_the_model_started_ends_with_nncc) {
  write_model_that_does("int child = fork(); while (!child) pause(); printf(\"%d\", child);");
  Outcome outcome = RUN(NNCC, "m.c");
  succeeded(outcome);
  expect_ended(outcome.err);
}

static const char *const liberties[] = {"chdir(\"tmp\");", "fclose(stdout);", "getchar();", "atexit(abort);",
                                        "fork();"};

START_TEST(a_model_may_change_its_process) {
  write_model_that_does(liberties[_i]);
  MUST_RUN(NNCC, "m.c");
  expect_only("m.c m.h m.so tmp ");
  ck_assert_float_eq(factor_of("m.so", "m"), 2);
}

START_TEST(what_a_model_prints_goes_to_stderr) {
  write_model_that_does("puts(\"hello from the model\");");
  Outcome outcome = RUN(NNCC, "m.c", "-emit", "graph");
  expect_contains(succeeded(outcome), "function run");
  expect_lacks(outcome.out, "hello");
  ck_assert_str_eq(outcome.err, "hello from the model\n");
}

START_TEST(a_model_runs_on_one_thread_with_every_core_in_sight) {
  write_model_that_does("char line[256]; FILE *status = fopen(\"/proc/self/status\", \"r\");"
                        "while (fgets(line, sizeof line, status)) fputs(line, stdout);");
  Outcome outcome = RUN(NNCC, "m.c", "-emit", "recorded");
  expect_contains(outcome.err, "Threads:\t1\n");
  expect_contains(outcome.err, MUST_RUN("grep", "Cpus_allowed_list", "/proc/self/status"));
}

START_TEST(a_late_freeze_records_the_model_afresh) {
  write_model("m.c", "static int runs;\n" TRAINING_MODEL "NN_FUNCTION(run) {\n"
                     "  nn_freeze(\"fc.bias\");\n"
                     "  runs++;\n"
                     "  nn_output(\"y\", nn_mul(nn_input(\"x\", NN_F32, 1), runs));\n"
                     "}");
  const char *graph = MUST_RUN(NNCC, "m.c", "-emit", "graph");
  expect_contains(graph, "frozen parameter \"fc.bias\"");
  const char *train = strstr(graph, "function train");
  ck_assert_ptr_nonnull(train);
  const char *read = strstr(train, "\"fc.bias\"");
  ck_assert_ptr_nonnull(read);
  expect_lacks(read + 1, "\"fc.bias\""); // read, and never assigned
  MUST_RUN(NNCC, "m.c");
  ck_assert_float_eq(factor_of("m.so", "m"), 1);
}

START_TEST(nncc_defines_only_the_model_language_for_models) {
  char *symbols = arena_format(test_arena(), "%s", MUST_RUN("nm", "-D", "--defined-only", NNCC));
  expect_contains(symbols, " T nn_");
  for (char *line = strtok(symbols, "\n"); line; line = strtok(NULL, "\n"))
    ck_assert_msg(!strstr(line, " T ") || strstr(line, " T nn_"), "nncc exports %s", line);
}

void add_running_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_failing_model_gets_one_message, 0, COUNT_OF(misdeeds));
  tcase_add_test(tests, a_crash_after_the_model_is_an_internal_error);
  tcase_add_test(tests, an_endless_model_is_stopped);
  tcase_add_test(tests, a_timeout_of_zero_is_no_limit);
  tcase_add_loop_test(tests, an_interruption_leaves_nothing_behind, 0, COUNT_OF(interruptions));
  tcase_add_test(tests, a_process_that_the_model_started_ends_with_nncc);
  tcase_add_loop_test(tests, a_model_may_change_its_process, 0, COUNT_OF(liberties));
  tcase_add_test(tests, what_a_model_prints_goes_to_stderr);
  tcase_add_test(tests, a_model_runs_on_one_thread_with_every_core_in_sight);
  tcase_add_test(tests, a_late_freeze_records_the_model_afresh);
  tcase_add_test(tests, nncc_defines_only_the_model_language_for_models);
}
