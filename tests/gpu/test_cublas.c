// -gemm cublas, on the stand-in for cuBLASLt.
#include "application.h"

#include <dlfcn.h>
#include <math.h>

enum { FULL_BATCH = 128, WIDTH = 128, ELEMENTS = FULL_BATCH * WIDTH };

// In `step` the rows are a side of the results and then of the sum. In `squares` they count the matrices.
static const char SOURCE[] = "#include <nncc/model.h>\n"
                             "NN_FUNCTION(step) {\n"
                             "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(128), 128);\n"
                             "  nn_tensor loss = nn_mean(nn_square(nn_linear(\"fc\", x, 128)));\n"
                             "  nn_sgd(\"opt\", loss, .lr = 0.5);\n"
                             "  nn_output(\"loss\", loss);\n"
                             "}\n"
                             "#ifdef BATCHED\n"
                             "NN_FUNCTION(squares) {\n"
                             "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(2), 128, 128);\n"
                             "  nn_output(\"y\", nn_matmul(x, x));\n"
                             "}\n"
                             "#endif\n";

static void compile(const char *gemm, const char *flag) {
  write_file("m.c", SOURCE);
  MUST_RUN(NNCC, "m.c", "-target=nvptx", "-mcpu=sm_90", "-gemm", gemm, flag, "-o",
           arena_format(test_arena(), "%s.so", gemm));
}

static nncc_model *open_model(const char *path) {
  nncc_model *model = NULL;
  expect_ok(nncc_open(path, &(nncc_options){.size = sizeof(nncc_options), .seed = 3}, &model));
  return close_later(model);
}

static float *sample(int rows) {
  float *x = NEW_ARRAY(test_arena(), float, rows *WIDTH);
  for (int i = 0; i < rows * WIDTH; i++)
    x[i] = (float)(i * 37 % 101 - 50) / 32;
  return x;
}

static nncc_status step(nncc_model *model, int rows, const float *x) {
  return nncc_call(model, "step", rows, (const void *[]){x}, 1, (void *[]){&(float){0}}, 1);
}

static const float *weights_of(nncc_model *model) {
  float *weights = NEW_ARRAY(test_arena(), float, ELEMENTS);
  expect_ok(nncc_get(model, "fc.weight", weights, ELEMENTS * sizeof(float)));
  return weights;
}

static const char *const PRECISIONS[] = {"-precision=f32", "-precision=tf32", "-precision=bf16", "-precision=f16"};

START_TEST(products_match_the_reference) {
  write_file("m.c", SOURCE);
  const char *report = MUST_RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", NNCC, "m.c", "-target=nvptx",
                                "-gemm=cublas", "-DBATCHED", PRECISIONS[_i], "-verify=2", "-report");
  expect_contains(report, "by cuBLASLt");
}
END_TEST

// The budget is met only if the floats overwrite the integers that they are made from.
START_TEST(a_factor_may_be_stored_over_a_tensor_of_another_type) {
  write_file("m.c", "#include <nncc/model.h>\n"
                    "NN_FUNCTION(f) {\n"
                    "  nn_tensor x = nn_input(\"x\", NN_F32, 128, 128), w = nn_input(\"w\", NN_F32, 128, 512);\n"
                    "  nn_tensor order = nn_argsort(x), wide = nn_matmul(nn_gather(x, 1, order), w);\n"
                    "  nn_output(\"y\", nn_matmul(nn_add(nn_cast(order, NN_F32), nn_amax(wide)), wide));\n"
                    "}\n");
  expect_contains(MUST_RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", NNCC, "m.c", "-target=nvptx", "-gemm=cublas",
                           "-scratch=384K", "-verify=1", "-report"),
                  "by cuBLASLt");
}
END_TEST

START_TEST(a_full_batch_is_one_graph_and_a_short_one_is_launched_directly) {
  compile("cublas", "-O2");
  nncc_model *model = open_model("./cublas.so");
  nncc_sim_reset_counts();
  expect_ok(step(model, FULL_BATCH, sample(FULL_BATCH)));
  ck_assert_int_eq(nncc_sim_get_counts().library_calls, 2);
  EXPECT_COST(.graph_launches = 1, .uploads = 1, .downloads = 1, .waits = 1);
  expect_ok(step(model, 5, sample(5)));
  nncc_sim_counts counts = nncc_sim_get_counts();
  ck_assert(counts.library_calls == 2 && counts.graph_launches == 0 && counts.allocations == 0 && counts.waits == 1);
}
END_TEST

// The short batch follows a full one, whose rows are still in scratch.
START_TEST(a_run_with_a_short_batch_repeats_and_agrees_with_our_own_products) {
  compile("cublas", "-O2");
  compile("native", "-O2");
  const char *paths[] = {"./native.so", "./cublas.so", "./cublas.so"};
  const float *weights[COUNT_OF(paths)];
  for (int i = 0; i < COUNT_OF(paths); i++) {
    nncc_model *model = open_model(paths[i]);
    expect_ok(nncc_fit(model, "step", FULL_BATCH + 7, (const void *[]){sample(FULL_BATCH + 7)}, 1,
                       RUN_OPTIONS(.epochs = 2, .shuffle = 1), NULL));
    weights[i] = weights_of(model);
  }
  ck_assert_mem_eq(weights[1], weights[2], ELEMENTS * sizeof(float));
  for (int i = 0; i < ELEMENTS; i++)
    if (!(fabsf(weights[1][i] - weights[0][i]) < 1e-6F))
      ck_abort_msg("weight %d is %g, and %g without cuBLASLt", i, weights[1][i], weights[0][i]);
}
END_TEST

START_TEST(a_loss_that_is_not_finite_changes_nothing) {
  compile("cublas", "-O2");
  nncc_model *model = open_model("./cublas.so");
  const float *before = weights_of(model);
  float *x = sample(FULL_BATCH);
  x[9] = NAN;
  ck_assert_int_eq(step(model, FULL_BATCH, x), NNCC_ERROR_FAULT);
  ck_assert_mem_eq(weights_of(model), before, ELEMENTS * sizeof(float));
}
END_TEST

// The stand-in is for CUDA 13, which this driver could not run.
START_TEST(only_an_artifact_that_asks_for_the_library_needs_it) {
  nncc_sim_get_settings()->driver_version = 11080;
  compile("auto", "-O2");
  expect_ok(step(open_model("./auto.so"), 1, sample(1)));
  if (dlopen("libcublasLt.so.11", RTLD_LAZY))
    return; // this machine has the real one
  compile("cublas", "-O2");
  expect_refused(nncc_open("./cublas.so", NULL, &(nncc_model *){0}), NNCC_ERROR_DEVICE,
                 "compiled with -gemm cublas, and there is no cuBLASLt");
  expect_contains(nncc_error(), "libcublasLt.so.11");
}
END_TEST

// Until the graph is made. The fixture looks for leaks.
START_TEST(a_failure_while_opening_leaks_nothing) {
  compile("cublas", "-O2");
  int64_t *countdown = &nncc_sim_get_settings()->fail_call;
  bool has_named_the_library = false;
  for (int doomed = 1; strcmp(nncc_sim_failed_call(), "cuGraphInstantiateWithFlags") != 0; doomed++) {
    nncc_model *model = NULL;
    *countdown = doomed;
    nncc_status status = nncc_open("./cublas.so", NULL, &model);
    ck_assert_int_eq(*countdown, 0);
    has_named_the_library |= status != NNCC_OK && strstr(nncc_error(), "cuBLASLt failed in cublasLtMatmul:");
    nncc_close(model);
  }
  ck_assert(has_named_the_library);
}
END_TEST

void add_cublas_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, products_match_the_reference, 0, COUNT_OF(PRECISIONS));
  tcase_add_test(tests, a_factor_may_be_stored_over_a_tensor_of_another_type);
  tcase_add_test(tests, a_full_batch_is_one_graph_and_a_short_one_is_launched_directly);
  tcase_add_test(tests, a_run_with_a_short_batch_repeats_and_agrees_with_our_own_products);
  tcase_add_test(tests, a_loss_that_is_not_finite_changes_nothing);
  tcase_add_test(tests, only_an_artifact_that_asks_for_the_library_needs_it);
  tcase_add_test(tests, a_failure_while_opening_leaks_nothing);
}
