// Runs on a data file that is large enough to be mapped, and that may change under them.
#include "fixtures.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEIGHT = 8200, WIDTH = 1024, HEADER_BYTES = 128 };

#define FIT_LARGE(...) NNCC_RUN, "fit", "net.so", "--threads=1", "--epochs=2", __VA_ARGS__
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void prepare_large(void) {
  compile_net("NN_FUNCTION(train_step) {\n"
              "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(500), 1024);\n"
              "  nn_tensor loss = nn_mean(nn_square(nn_sub(x, nn_param(\"w\", nn_zeros()))));\n"
              "  nn_sgd(\"opt\", loss, .lr = 0.1);\n"
              "  nn_output(\"loss\", loss);\n"
              "}",
              NULL, X86);
  FILE *file = fopen("x.npy", "wb");
  ck_assert_ptr_nonnull(file);
  fprintf(file, "\x93NUMPY\1%c%c%c%-117s\n", 0, HEADER_BYTES - 10, 0,
          "{'descr': '<f4', 'fortran_order': False, 'shape': (8200, 1024)}");
  for (int row = 0; row < HEIGHT; row++) {
    float values[WIDTH];
    for (int i = 0; i < WIDTH; i++)
      values[i] = (float)(row % 97);
    fwrite(values, sizeof values, 1, file);
  }
  ck_assert_int_eq(fclose(file), 0);
  setenv("TMPDIR", ".", true);
}

START_TEST(a_mapped_file_trains_as_a_pipe_does) {
  prepare_large();
  const char *option = _i ? "--validate=0.01" : "--seed=1";
  MUST_RUN(FIT_LARGE("--input=x.npy", "--save=mapped", option));
  MUST_RUN("sh", "-c", "cat x.npy | \"$@\"", "sh", FIT_LARGE("--input=/dev/stdin", "--save=piped", option));
  expect_same_files("mapped", "piped");
  ck_assert_double_eq_tol(saved_value("mapped", "w"), 48, 2);
}

// A writer that does not wait is refused, and breaks the lease all the same.
static bool asks_for_lease(void) {
  int writer = open("x.npy", O_WRONLY | O_NONBLOCK);
  if (writer < 0)
    return errno == EWOULDBLOCK;
  close(writer);
  skip_for_want_of("a file system with leases");
  return false;
}

START_TEST(a_writer_waits_until_the_run_has_its_own_copy) {
  prepare_large();
  MUST_RUN(FIT_LARGE("--input=x.npy", "--save=undisturbed"));
  HeldRun run = hold_run(WORDS(FIT_LARGE("--input=x.npy", "--save=run")));
  MUST_RUN("touch", "-h", "-d", "2001-01-01", "x.npy"); // with -h it does not open the file
  succeeded(release_run(run));
  expect_same_files("run", "undisturbed");

  run = hold_run(WORDS(FIT_LARGE("--input=x.npy", "--save=second")));
  FILE *writer = asks_for_lease() ? popen("echo gone > x.npy", "r") : NULL; // NOLINT(cert-env33-c)
  succeeded(release_run(run));
  ck_assert(!writer || pclose(writer) == 0);
  expect_same_files("second", "undisturbed");
}

START_TEST(with_no_room_for_a_copy_the_run_is_saved_and_resumes) {
  prepare_large();
  MUST_RUN(FIT_LARGE("--input=x.npy", "--save=undisturbed"));
  setenv("TMPDIR", "absent", true);
  HeldRun run = hold_run(WORDS(FIT_LARGE("--input=x.npy", "--save=run")));
  bool has_lease = asks_for_lease();
  Outcome outcome = release_run(run);
  if (has_lease)
    expect_error(outcome, 1, "x.npy is about to be overwritten, and cannot be copied to absent");
  MUST_RUN(FIT_LARGE("--input=x.npy", "--save=run", "--resume"));
  ck_assert_double_eq(saved_value("run", "w"), saved_value("undisturbed", "w"));
}

// A file that is open for writing gives no lease.
START_TEST(a_change_that_comes_unannounced_replaces_no_checkpoint) {
  prepare_large();
  MUST_RUN(FIT_LARGE("--input=x.npy", "--save=run"));
  MUST_RUN("cp", "run", "before");
  MUST_RUN("touch", "-d", "2001-01-01", "x.npy");
  int writer = open("x.npy", O_WRONLY | O_CLOEXEC);
  HeldRun run = hold_run(WORDS(FIT_LARGE("--input=x.npy", "--save=run", "--resume", "--epochs=3")));
  ck_assert(_i ? ftruncate(writer, HEADER_BYTES) == 0 : pwrite(writer, &(float){1}, sizeof(float), HEADER_BYTES) > 0);
  close(writer);
  Outcome outcome = release_run(run);
  expect_error(outcome, 1, "x.npy was overwritten or cut short");
  expect_contains(outcome.err, "the steps after step 34 may have trained on wrong data");
  expect_same_files("run", "before");
  ck_assert_double_eq(saved_value("net-step-35.safetensors", "opt.step"), 35);
}

void add_mapping_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_mapped_file_trains_as_a_pipe_does, 0, 2);
  tcase_add_test(tests, a_writer_waits_until_the_run_has_its_own_copy);
  tcase_add_test(tests, with_no_room_for_a_copy_the_run_is_saved_and_resumes);
  tcase_add_loop_test(tests, a_change_that_comes_unannounced_replaces_no_checkpoint, 0, 2);
}
