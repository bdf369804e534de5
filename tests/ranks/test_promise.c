// N ranks with batches of B give what one process gives with batches of N times B.
#include "ranks.h"

#include <stdlib.h>

enum { BATCH = 4, KINDS = 6 }; // as in the model

static const char *hold_to_promise(int seed, int mpi, int ranks, const char *tolerance, const char *flag,
                                   const char *other_flag) {
  Arena *arena = test_arena();
  const char *model = FIXTURES "/random_model.c", *define = arena_format(arena, "-DSEED=%d", seed);
  MUST_RUN(NNCC, model, define, "-data-parallel", "-o", "parallel.so", flag, other_flag);
  MUST_RUN(NNCC, model, define, arena_format(arena, "-DBATCH=%d", ranks * BATCH), "-o", "plain.so", flag, other_flag);
  build_application(mpi, "promise");
  Outcome outcome = LAUNCH(mpi, ranks, "./promise", "parallel.so", "plain.so", tolerance);
  ck_assert_ptr_null(strstr(outcome.err, "nncc-sim"));
  return succeeded(outcome);
}

// Each kind of model meets each MPI twice, and each MPI every number of ranks.
START_TEST(random_models_keep_it) {
  hold_to_promise(_i, _i / KINDS % MPIS, 1 + (_i + _i / KINDS / MPIS + 1) % 4, "1e-4", NULL, NULL);
}

START_TEST(a_run_repeats) {
  const char *hash = hold_to_promise(5, _i, 3, "1e-4", NULL, NULL);
  ck_assert_int_eq(strlen(hash), 9);
  ck_assert_str_eq(succeeded(LAUNCH(_i, 3, "./promise", "parallel.so", "plain.so", "1e-4")), hash);
}

// A value may round to the next 16-bit number.
START_TEST(it_holds_under_a_loss_scaler) {
  hold_to_promise(_i, _i % MPIS, 2, "2e-2", _i ? "-precision=f16" : "-precision=bf16", NULL);
}

START_TEST(it_holds_on_simulated_gpus) {
  use_simulated_gpus(4);
  hold_to_promise(_i == 5 ? 11 : _i, _i % MPIS, 2 + _i % 3, "1e-4", "-target=nvptx",
                  _i == 1   ? "-mcpu=sm_75"
                  : _i == 4 ? "-gemm=cublas"
                            : NULL);
}

void add_promise_tests(TCase *tests) {
  tcase_add_loop_test(tests, random_models_keep_it, 0, 4 * KINDS);
  tcase_add_loop_test(tests, a_run_repeats, 0, MPIS);
  tcase_add_loop_test(tests, it_holds_under_a_loss_scaler, 0, 3);
  tcase_add_loop_test(tests, it_holds_on_simulated_gpus, 0, KINDS);
}
