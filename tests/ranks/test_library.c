// The runtime in applications with their own communicator.
#include "ranks.h"

#include <stdlib.h>

static void prepare_refusals(int mpi, const char *flag) {
  compile_classifiers(flag);
  MUST_RUN(NNCC, FIXTURES "/classifier.c", "-data-parallel", "-DBATCH=9", "-o", "other.so", flag);
  build_application(mpi, "refusals");
}

START_TEST(a_mistake_on_one_rank_is_refused_on_all) {
  use_simulated_gpus(3);
  prepare_refusals(_i % MPIS, _i < MPIS ? NULL : "-target=nvptx");
  succeeded(LAUNCH(_i % MPIS, 3, "./refusals"));
}

START_TEST(a_rank_that_stops_answering_is_given_up) {
  prepare_refusals(_i, NULL);
  LAUNCH(_i, 3, "./refusals", "stop");
  MUST_RUN("test", "-s", "whole.safetensors");
}

START_TEST(the_launcher_of_the_other_mpi_is_refused) {
  prepare_refusals(_i, NULL);
  Outcome outcome = LAUNCH(!_i, 3, "./refusals");
  ck_assert_int_ne(outcome.status, 0);
  expect_contains(outcome.err, "started 3 ranks, but this process uses");
}

START_TEST(each_rank_needs_a_gpu_of_its_own) {
  use_simulated_gpus(_i ? 2 : 1);
  compile_classifiers("-target=nvptx");
  write_data();
  Outcome outcome = LAUNCH(OPEN_MPI, 3, NNCC_RUN, "fit", "classifier.so", DATA);
  ck_assert_int_ne(outcome.status, 0);
  expect_contains(outcome.err, _i ? "on rank 2: " : "NCCL failed in ncclCommInitRankConfig");
}

START_TEST(a_rank_reads_only_its_own_rows) {
  write_file(
      "wide.c",
      "#include <nncc/model.h>\nNN_FUNCTION(train) {\n"
      "  nn_sgd(\"opt\", nn_mean(nn_linear(\"fc\", nn_input(\"x\", NN_F32, nn_batch(64), 1024), 1)), .lr = 0.1);\n}\n");
  MUST_RUN(NNCC, "wide.c", "-data-parallel");
  build_application(MPICH, "own_rows");
  ck_assert_str_eq(succeeded(LAUNCH(MPICH, 4, "./own_rows")), "25\n25\n25\n25\n");
}

// A table of 4 has room for one rank's rows, and not for those of two.
START_TEST(an_index_along_the_rows_is_checked_for_the_whole_batch) {
  static const char *const lookups[] = {"nn_embedding(\"e\", nn_arange(rows), 4, 2)",
                                        "nn_narrow(nn_param(\"e\", nn_ones(4, 2)), 0, 0, rows)"};
  write_file("m.c",
             arena_format(test_arena(),
                          "#include <nncc/model.h>\nNN_FUNCTION(train_step) {\n"
                          "  nn_dim rows = nn_batch(4);\n"
                          "  nn_sgd(\"opt\", nn_mean(nn_mul(nn_input(\"x\", NN_F32, rows, 2), %s)), .lr = 1);\n}\n",
                          lookups[_i]));
  MUST_RUN(NNCC, "m.c", "-data-parallel");
  write_data();
  MUST_RUN(NNCC_RUN, "fit", "m.so", "--input", "x=x.csv");
  Outcome outcome = LAUNCH(MPICH, 2, NNCC_RUN, "fit", "m.so", "--input", "x=x.csv");
  ck_assert_int_ne(outcome.status, 0);
  expect_contains(outcome.err, "an index is out of range");
}

START_TEST(a_failure_of_nccl_ends_the_step_and_saves_nothing) {
  use_simulated_gpus(2);
  compile_classifiers("-target=nvptx");
  write_data();
  const char *script = "[ $PMI_RANK = 0 ] || export NNCC_SIM_FAIL_LAUNCH=40; " NNCC_RUN
                       " fit classifier.so --input x=x.csv --input y=y.csv --epochs 99 --save run.safetensors "
                       "2>errors$PMI_RANK; sleep 2";
  LAUNCH(MPICH, 2, "sh", "-c", script);
  expect_contains(read_file("errors1"), "rank 1 has left the others");
  expect_contains(read_file("errors0"), "NCCL failed in a step");
  MUST_RUN("test", "!", "-e", "run.safetensors");
}

// Debian builds mpi4py for Open MPI.
START_TEST(python_takes_the_communicator_of_mpi4py) {
  compile_classifiers(NULL);
  setenv("PYTHONPATH", SOURCE_DIR "/runtime/python", true);
  expect_contains(succeeded(LAUNCH(OPEN_MPI, 2, "/usr/bin/python3", "-B", FIXTURES "/with_mpi4py.py")), "agreed");
}

START_TEST(the_handles_are_as_in_mpi_h) {
  write_file("check.c", "#include <mpi.h>\n"
                        "#include \"" SOURCE_DIR "/runtime/ranks/mpi.h\"\n"
                        "#include <dlfcn.h>\n"
                        "#ifdef MPICH\n"
                        "#define DIFFERS(name, symbol, value) MPI_##name != (value) ||\n"
                        "#else\n"
                        "#define DIFFERS(name, symbol, value) (void *)MPI_##name != dlsym(RTLD_DEFAULT, symbol) ||\n"
                        "#endif\n"
                        "int main(void) { return MPI_HANDLES(DIFFERS) MPI_THREAD_SERIALIZED != 2; }\n");
  MUST_RUN(arena_format(test_arena(), "mpicc.%s", mpi_name(_i)), "-D_GNU_SOURCE", "-I" SOURCE_DIR "/include",
           "check.c");
  MUST_RUN("./a.out");
}

void add_library_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_mistake_on_one_rank_is_refused_on_all, 0, MPIS + 1);
  tcase_add_loop_test(tests, a_rank_that_stops_answering_is_given_up, 0, MPIS);
  tcase_add_loop_test(tests, the_launcher_of_the_other_mpi_is_refused, 0, MPIS);
  tcase_add_loop_test(tests, each_rank_needs_a_gpu_of_its_own, 0, 2);
  tcase_add_test(tests, a_rank_reads_only_its_own_rows);
  tcase_add_test(tests, a_failure_of_nccl_ends_the_step_and_saves_nothing);
  tcase_add_loop_test(tests, an_index_along_the_rows_is_checked_for_the_whole_batch, 0, 2);
  tcase_add_test(tests, python_takes_the_communicator_of_mpi4py);
  tcase_add_loop_test(tests, the_handles_are_as_in_mpi_h, 0, MPIS);
}
