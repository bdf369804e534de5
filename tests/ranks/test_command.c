// nncc-run under mpirun, on one host and on two.
#include "ranks.h"

#include <inttypes.h>
#include <math.h>
#include <nncc/runtime.h>
#include <stdlib.h>

#define FIT "fit", "classifier.so", DATA

typedef struct {
  float weights[16];
  int64_t steps;
} Saved;

static Saved read_checkpoint(const char *path) {
  nncc_model *model = NULL;
  Saved saved = {0};
  ck_assert_int_eq(nncc_open("plain.so", NULL, &model), NNCC_OK);
  ck_assert_msg(nncc_load(model, path, 0) == NNCC_OK, "%s", nncc_error());
  ck_assert_int_eq(nncc_get(model, "fc1.weight", saved.weights, sizeof saved.weights), NNCC_OK);
  saved.steps = nncc_fit_position(model)->progress->steps;
  nncc_close(model);
  return saved;
}

static void expect_same_run(const char *path, const char *other_path, double tolerance) {
  Saved saved = read_checkpoint(path), other = read_checkpoint(other_path);
  ck_assert_int_eq(saved.steps, other.steps);
  for (int i = 0; i < COUNT_OF(saved.weights); i++)
    ck_assert_double_le(fabsf(saved.weights[i] - other.weights[i]), tolerance);
}

static void prepare(void) {
  compile_classifiers(NULL);
  write_data();
  setenv("NNCC_RUN", NNCC_RUN, true);
}

static int count_occurrences(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text++)
    count++;
  return count;
}

static double number_after(const char *text, const char *name) {
  expect_contains(text, name);
  return strtod(strstr(text, name) + strlen(name), NULL);
}

START_TEST(two_ranks_train_and_score_as_one_process_does) {
  prepare();
  const char *alone = MUST_RUN(NNCC_RUN, "fit", "plain.so", DATA, "--epochs=3", "--validate=0.2",
                               "--save=alone.safetensors", "--log=alone.csv");
  const char *shared = succeeded(LAUNCH(_i, 2, NNCC_RUN, FIT, "--epochs=3", "--validate=0.2", "--save=run.safetensors",
                                        "--log=run.csv", "--save-every=1"));
  expect_contains(shared, "3 epochs of 4 steps");
  ck_assert_int_eq(count_occurrences(shared, "rows for training"), 1);
  ck_assert_double_eq_tol(number_after(shared, "val_loss "), number_after(alone, "val_loss "), 2e-4);
  ck_assert_int_eq(count_occurrences(read_file("run.csv"), "\n"), count_occurrences(read_file("alone.csv"), "\n"));
  expect_same_run("run.safetensors", "alone.safetensors", 1e-5);
}

// Open MPI's mpirun serves PMIx, as srun does.
START_TEST(slurms_tasks_are_ranks) {
  prepare();
  expect_contains(succeeded(LAUNCH(OPEN_MPI, 2, "env", "-u", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS=2", NNCC_RUN,
                                   FIT, "--epochs=3", "--validate=0.2")),
                  "3 epochs of 4 steps");
}

START_TEST(a_run_resumes_exactly_and_with_other_ranks) {
  prepare();
  succeeded(LAUNCH(_i, 2, NNCC_RUN, FIT, "--epochs=4", "--save=whole.safetensors"));
  succeeded(LAUNCH(_i, 2, NNCC_RUN, FIT, "--epochs=2", "--save=run.safetensors", "--resume"));
  succeeded(LAUNCH(_i, 4, NNCC_RUN, FIT, "--epochs=4", "--batch-size=4", "--resume=run.safetensors",
                   "--save=four.safetensors"));
  expect_same_run("four.safetensors", "whole.safetensors", 1e-5);
  expect_contains(LAUNCH(_i, 3, NNCC_RUN, FIT, "--epochs=4", "--resume=run.safetensors").err,
                  "batch_size times the ranks is 24, and was 16");
  succeeded(LAUNCH(_i, 2, NNCC_RUN, FIT, "--epochs=4", "--save=run.safetensors", "--resume"));
  expect_same_run("run.safetensors", "whole.safetensors", 0);
}

// Rank 1 gets the file that ends in 1.
static const char *refusal_of(int mpi, const char *arguments) {
  const char *script =
      arena_format(test_arena(), "r=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; exec " NNCC_RUN " %s 2>>errors", arguments);
  write_file("errors", "");
  ck_assert_int_ne(LAUNCH(mpi, 2, "sh", "-c", script).status, 0);
  return read_file("errors");
}

START_TEST(ranks_that_differ_are_refused_by_name) {
  prepare();
  MUST_RUN("sh", "-c",
           "cp y.csv y0.csv; sed 1s/0/1/ y.csv >y1.csv; for r in 0 1; do " NNCC_RUN
           " fit plain.so --input x=x.csv --input y=y.csv --seed $r --save $r.safetensors; done");
  expect_contains(refusal_of(_i, "fit classifier.so --input x=x.csv --input y=y$r.csv"),
                  "input y has other values than rank 0's");
  expect_contains(refusal_of(_i, "fit classifier.so --input x=x.csv --input y=y.csv --load $r.safetensors"),
                  "on rank 1: the variable ");
  expect_contains(refusal_of(_i, "fit classifier.so --input x=x.csv --input y=y.csv --save absent/run"),
                  "absent/run cannot be written");
  expect_contains(refusal_of(_i, "fit plain.so --input x=x.csv --input y=y.csv"), "compile it with -data-parallel");
  expect_contains(refusal_of(_i, "call classifier.so predict --input x=x.csv"), "only fit runs on several ranks");
}

START_TEST(two_hosts_train_over_tcp) {
  prepare();
  MUST_RUN(NNCC_RUN, "fit", "plain.so", DATA, "--epochs=3", "--save=alone.safetensors");
  MUST_RUN(FIXTURES "/two_hosts", mpi_name(_i), "whole", FIT, "--epochs=3", "--save=run.safetensors");
  expect_same_run("run.safetensors", "alone.safetensors", 1e-5);
}

// Left to itself, MPICH 4.0 often deadlocks as it closes its connections.
START_TEST(a_run_over_tcp_ends) {
  prepare();
  setenv("TRANSPORT", "tcp", true);
  for (int ranks = 3; ranks <= 8; ranks++)
    expect_contains(succeeded(LAUNCH(MPICH, ranks, "timeout", "--signal=KILL", "60", NNCC_RUN, FIT)),
                    arena_format(test_arena(), "the first of %d ranks", ranks));
}

START_TEST(harm_ends_every_rank_and_leaves_a_whole_checkpoint) {
  static const char *const harms[] = {"kill", "cut", "interrupt"};
  const char *harm = harms[_i / MPIS];
  prepare();
  Outcome outcome = RUN(FIXTURES "/two_hosts", mpi_name(_i % MPIS), harm, FIT, "--epochs=100000000",
                        "--save=run.safetensors", "--save-every=20");
  succeeded(outcome);
  int64_t steps = read_checkpoint("run.safetensors").steps;
  ck_assert_int_ge(steps, 100);
  if (strcmp(harm, "cut") == 0)
    expect_contains(outcome.err, "NNCC_TIMEOUT");
  if (strcmp(harm, "interrupt") == 0)
    expect_contains(outcome.out,
                    arena_format(test_arena(), "saved run.safetensors after step %" PRId64 "; --resume", steps));
}

void add_command_tests(TCase *tests) {
  tcase_add_test(tests, slurms_tasks_are_ranks);
  tcase_add_test(tests, a_run_over_tcp_ends);
  tcase_add_loop_test(tests, two_ranks_train_and_score_as_one_process_does, 0, MPIS);
  tcase_add_loop_test(tests, a_run_resumes_exactly_and_with_other_ranks, 0, MPIS);
  tcase_add_loop_test(tests, ranks_that_differ_are_refused_by_name, 0, MPIS);
  tcase_add_loop_test(tests, two_hosts_train_over_tcp, 0, MPIS);
  tcase_add_loop_test(tests, harm_ends_every_rank_and_leaves_a_whole_checkpoint, 0, 3 * MPIS);
}
