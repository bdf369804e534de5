// -data-parallel, as far as that needs no MPI. tests/ranks/ has the rest.
#include "fixtures.h"

#define X "nn_dim rows = nn_batch(4);\nnn_tensor x = nn_linear(\"fc\", nn_input(\"x\", NN_F32, rows, 3), 2);\n"

static void write_function(const char *value, bool trains) {
  write_model("m.c", arena_format(test_arena(), "NN_FUNCTION(run) {\n" X "nn_tensor y = %s;\n%s;\n}\n", value,
                                  trains ? "nn_sgd(\"opt\", nn_mean(nn_square(y)), .lr = 1)" : "nn_output(\"y\", y)"));
}

static const char *const mixers[] = {
    "nn_matmul(x, nn_transpose(x, 0, 1))",
    "nn_cumsum(x, 0)",
    "nn_sort(x, .dim = 0).values",
    "nn_flip(x, 0)",
    "nn_roll(x, 1, 0)",
    "nn_select(x, 0, 0)",
    "nn_slice(x, 0, 0, 4)",
    "nn_reshape(nn_transpose(x, 0, 1), rows, 2)",
    "nn_add(nn_reshape(x, -1), nn_cat(0, nn_select(x, 1, 0), nn_select(x, 1, 1)))",
    "nn_narrow(nn_reshape(x, -1), 0, rows, rows)",
};

START_TEST(rows_that_mix_are_an_error_in_training_or_scores_and_otherwise_local) {
  write_function(mixers[_i], true);
  Outcome outcome = RUN(NNCC, "m.c", "-data-parallel");
  expect_failure(outcome, "this needs rows that are on other ranks");
  expect_contains(outcome.err, "m.c:5: ");
  write_function(arena_format(test_arena(), "nn_add(nn_mean(x), nn_mean(%s))", mixers[_i]), false);
  expect_failure(RUN(NNCC, "m.c", "-data-parallel"), "this needs rows that are on other ranks");
  write_function(mixers[_i], false);
  expect_lacks(MUST_RUN(NNCC, "m.c", "-data-parallel", "-report"), "collective");
}

// The loss travels with the 8 gradients.
START_TEST(a_weight_that_is_used_twice_is_sent_once) {
  write_function("nn_add(x, nn_linear(\"fc\", nn_input(\"z\", NN_F32, rows, 3), 2))", true);
  expect_contains(MUST_RUN(NNCC, "m.c", "-data-parallel", "-report"), "collective: 1 all-reduces of 36 bytes");
}

START_TEST(a_recurrent_weight_is_sent_after_its_loop) {
  write_model("m.c", "NN_FUNCTION(run) {\n"
                     "  nn_sgd(\"opt\", nn_mean(nn_lstm(\"lstm\", nn_input(\"x\", NN_F32, 50, nn_batch(64), 3), "
                     "8).output), .lr = 1);\n"
                     "}\n");
  expect_contains(MUST_RUN(NNCC, "m.c", "-data-parallel", "-report"), "collective: 1 all-reduces");
}

START_TEST(a_bucket_starts_before_the_backward_pass_ends) {
  write_model("m.c", "NN_FUNCTION(run) {\n"
                     "  nn_tensor x = nn_tanh(nn_linear(\"a\", nn_input(\"x\", NN_F32, nn_batch(16), 77), 600));\n"
                     "  x = nn_tanh(nn_linear(\"b\", x, 600));\n"
                     "  nn_sgd(\"opt\", nn_mean(nn_square(nn_linear(\"c\", x, 600))), .lr = 1);\n"
                     "}\n");
  const char *started =
      strstr(MUST_RUN(NNCC, "m.c", "-data-parallel", "-report", _i ? "-target=nvptx" : NULL), " all-reduce,");
  ck_assert_ptr_nonnull(started);
  const char *product = strstr(started, " product "), *awaited = strstr(started, " await,");
  ck_assert(product && awaited && product < awaited);
}

START_TEST(alone_it_matches_the_reference_and_needs_no_mpi) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/gan.c", "-data-parallel", "-verify=3", "-o", "gan.so");
  expect_lacks(MUST_RUN("readelf", "--dynamic", "gan.so", BUILD_DIR "/lib/libnncc_runtime.so"), "mpi");
}

START_TEST(other_limits_are_refused) {
  write_model("m.c", "NN_FUNCTION(run) { nn_sgd(\"opt\", nn_mean(nn_linear(\"fc\", nn_input(\"x\", NN_F32, "
                     "nn_batch(1), 3), 1)), .lr = 1); }");
  expect_failure(RUN(NNCC, "m.c", "-data-parallel"), "needs nn_batch(2) or more");
  expect_failure(RUN(NNCC, "m.c", "-data-parallel", "-target=wasm32-wasi"), "-data-parallel needs Linux");
}

void add_data_parallel_tests(TCase *tests) {
  tcase_add_loop_test(tests, rows_that_mix_are_an_error_in_training_or_scores_and_otherwise_local, 0, COUNT_OF(mixers));
  tcase_add_test(tests, a_weight_that_is_used_twice_is_sent_once);
  tcase_add_test(tests, a_recurrent_weight_is_sent_after_its_loop);
  tcase_add_loop_test(tests, a_bucket_starts_before_the_backward_pass_ends, 0, 2);
  tcase_add_test(tests, alone_it_matches_the_reference_and_needs_no_mpi);
  tcase_add_test(tests, other_limits_are_refused);
}
