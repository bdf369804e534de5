// -gemm: which products go to OpenBLAS, and how such artifacts link and run.
#include "fixtures.h"

#include <stdlib.h>
#include <string.h>

#define PRODUCT(a, b) "NN_FUNCTION(run) { nn_dim rows = nn_batch(70); nn_output(\"c\", nn_matmul(" a ", " b ")); }"
#define A(...) "nn_input(\"a\", NN_F32, " #__VA_ARGS__ ")"
#define B(...) "nn_input(\"b\", NN_F32, " #__VA_ARGS__ ")"
#define TRANSPOSED(x) "nn_transpose(" x ", -1, -2)"

static const char *const large_products[] = {
    PRODUCT(A(rows, 259), B(259, 131)),
    PRODUCT(A(rows, 259), TRANSPOSED(B(131, 259))),
    PRODUCT(TRANSPOSED(A(rows, 259)), B(rows, 131)),
    PRODUCT(TRANSPOSED(A(259, rows)), TRANSPOSED(B(131, 259))),
    PRODUCT(A(3, rows, 83), B(3, 83, 97)), // a stack of matrices
    PRODUCT(A(rows, 5, 83), B(83, 97)),    // two axes make one side
    PRODUCT("nn_narrow(" A(rows, 300) ", 1, 7, 259)", B(259, 131)),
    TRAINING_LAYERS,
};

START_TEST(openblas_matches_the_reference_on_any_number_of_threads) {
  write_model("m.c", large_products[_i]);
  expect_contains(MUST_RUN(NNCC, "m.c", "-gemm=openblas", "-emit=schedule"), "by OpenBLAS");
  setenv("NNCC_THREADS", "1", true);
  expect_contains(MUST_RUN(NNCC, "m.c", "-gemm=openblas", "-verify=4", "-report"), "by OpenBLAS");
  setenv("NNCC_THREADS", "3", true);
  MUST_RUN(NNCC, "m.c", "-gemm=openblas", "-verify=4");
}

static const struct {
  const char *model, *flag, *other_flag;
} native_cases[] = {
    {TRAINING_LAYERS, "-gemm=auto", "-O2"},
    {TRAINING_LAYERS, "-gemm=native", "-O2"},
    {TRAINING_LAYERS, "-gemm=openblas", "-precision=bf16"},
    {TRAINING_MODEL, "-gemm=openblas", "-O2"},
    {"NN_FUNCTION(run) { nn_output(\"y\", nn_conv2d(\"c\", nn_input(\"x\", NN_F32, 32, 32, 8, 8), 32, 3)); }",
     "-gemm=openblas", "-O2"},
};

START_TEST(an_artifact_that_does_not_call_openblas_does_not_need_it) {
  write_model("m.c", native_cases[_i].model);
  expect_lacks(MUST_RUN(NNCC, "m.c", native_cases[_i].flag, native_cases[_i].other_flag, "-report"), "OpenBLAS");
  expect_lacks(MUST_RUN("readelf", "--dynamic", "--dyn-syms", "m.so"), "blas");
  expect_lacks(read_file("m.h"), "OpenBLAS");
}

// Two instances train at once, on one thread and on three. It stands in for cblas_sgemm, to see the conditions of each
// call.
static const char application[] =
    "#define _GNU_SOURCE\n"
    "#include \"m.h\"\n"
    "#include <dlfcn.h>\n#include <pthread.h>\n#include <stdio.h>\n#include <xmmintrin.h>\n"
    "int openblas_get_num_threads(void);\n"
    "void openblas_set_num_threads(int);\n"
    "static _Atomic int calls, unfit;\n"
    "void cblas_sgemm(int o, int ta, int tb, int m, int n, int k, float alpha, float *a, int lda, float *b, int ldb,\n"
    "                 float beta, float *c, int ldc) {\n"
    "  calls++;\n"
    "  unfit += openblas_get_num_threads() != 1 || _MM_GET_FLUSH_ZERO_MODE() != _MM_FLUSH_ZERO_ON;\n"
    "  ((__typeof__(&cblas_sgemm))dlsym(RTLD_NEXT, \"cblas_sgemm\"))(o, ta, tb, m, n, k, alpha, a, lda, b, ldb,\n"
    "                                                              beta, c, ldc);\n"
    "}\n"
    "static float x[150 * 131];\n"
    "static void *train(void *loss) {\n"
    "  nncc_model *model;\n"
    "  nncc_options options = NNCC_OPTIONS_INIT;\n"
    "  options.threads = *(float *)loss;\n"
    "  if (nncc_create(&m_program, &options, &model)) return 0;\n"
    "  for (int step = 0; step < 20; step++) m_train(model, 150 - step, x, loss);\n"
    "  nncc_close(model);\n"
    "  return 0;\n"
    "}\n"
    "int main(void) {\n"
    "  for (int i = 0; i < 150 * 131; i++) x[i] = i % 7 - 3;\n"
    "  openblas_set_num_threads(3);\n"
    "  float first = 1, second = 3;\n"
    "  pthread_t other;\n"
    "  pthread_create(&other, 0, train, &first);\n"
    "  train(&second);\n"
    "  pthread_join(other, 0);\n"
    "  printf(\"same %d, called %d, unfit %d, threads %d\", first == second, calls > 0, unfit,\n"
    "         openblas_get_num_threads());\n"
    "}\n";

static const char *const artifacts[] = {"./m.so", "./m.a", "./m.o"};

START_TEST(openblas_keeps_to_the_instances_threads_and_gets_its_setting_back) {
  write_model("m.c", TRAINING_LAYERS);
  write_file("app.c", application);
  MUST_RUN(NNCC, "m.c", "-gemm=openblas", "-o", artifacts[_i]);
  expect_contains(read_file("m.h"), "link with -lopenblas");
  MUST_RUN("cc", BUILD_FLAG, "-I", SOURCE_DIR "/include", "app.c", artifacts[_i], BUILD_DIR "/lib/libnncc_runtime.a",
           "-lopenblas", "-pthread", "-o", "app");
  ck_assert_str_eq(MUST_RUN("./app"), "same 1, called 1, unfit 0, threads 3");
}

// Stands in for a build that has a count for each thread, or for one that takes one call at a time.
static const char other_build[] = "#include <unistd.h>\n"
                                  "static _Thread_local int threads = 8;\n"
                                  "static _Atomic int inside;\n"
                                  "_Atomic int calls, unfit;\n"
                                  "int openblas_get_parallel(void) { return PARALLEL; }\n"
                                  "int openblas_get_num_threads(void) { return PARALLEL ? 8 : 1; }\n"
                                  "void openblas_set_num_threads(int count) { unfit++; }\n"
                                  "#if PARALLEL\n"
                                  "int omp_get_max_threads(void) { return threads; }\n"
                                  "void omp_set_num_threads(int count) { threads = count; }\n"
                                  "#endif\n"
                                  "int count_threads(void) { return threads; }\n"
                                  "void choose_threads(int count) { threads = count; }\n"
                                  "void cblas_sgemm(void) {\n"
                                  "  calls++;\n"
                                  "  int others = inside++;\n"
                                  "  unfit += PARALLEL ? threads != 1 : others > 0;\n"
                                  "  usleep(100); // so that the other threads get their turn\n"
                                  "  inside--;\n"
                                  "}\n";

static const char two_callers[] =
    "#include \"m.h\"\n"
    "#include <pthread.h>\n#include <stdio.h>\n"
    "int count_threads(void);\n"
    "void choose_threads(int);\n"
    "extern _Atomic int calls, unfit;\n"
    "static float x[150 * 131];\n"
    "static void *train(void *threads) {\n"
    "  choose_threads(*(int *)threads);\n"
    "  nncc_model *model;\n"
    "  nncc_options options = NNCC_OPTIONS_INIT;\n"
    "  options.threads = 3;\n"
    "  if (nncc_create(&m_program, &options, &model)) return 0;\n"
    "  for (int step = 0; step < 5; step++) m_train(model, 150, x, 0);\n"
    "  nncc_close(model);\n"
    "  *(int *)threads = count_threads();\n"
    "  return 0;\n"
    "}\n"
    "int main(void) {\n"
    "  int first = 5, second = 6;\n"
    "  pthread_t other;\n"
    "  pthread_create(&other, 0, train, &first);\n"
    "  train(&second);\n"
    "  pthread_join(other, 0);\n"
    "  printf(\"called %d, unfit %d, threads %d and %d\", calls > 0, unfit, first, second);\n"
    "}\n";

// The build may change after the application has been linked.
START_TEST(the_serial_and_openmp_builds_are_called_as_they_need) {
  static const char *const builds[] = {"-DPARALLEL=0", "-DPARALLEL=2"};
  write_model("m.c", TRAINING_LAYERS);
  write_file("other.c", other_build);
  write_file("app.c", two_callers);
  MUST_RUN(NNCC, "m.c", "-gemm=openblas", "-o", "m.a");
  MUST_RUN("cc", "-shared", "-fPIC", builds[_i], "other.c", "-o", "other.so");
  MUST_RUN("cc", BUILD_FLAG, "-I", SOURCE_DIR "/include", "app.c", "m.a", BUILD_DIR "/lib/libnncc_runtime.a",
           "./other.so", "-pthread", "-o", "app");
  for (int b = 0; b < COUNT_OF(builds); b++) {
    MUST_RUN("cc", "-shared", "-fPIC", builds[b], "other.c", "-o", "other.so");
    ck_assert_str_eq(MUST_RUN("./app"), "called 1, unfit 0, threads 5 and 6");
  }
}

START_TEST(a_missing_openblas_is_named) {
  write_model("m.c", TRAINING_LAYERS);
  hide_openblas();
  expect_failure(RUN(NNCC, "m.c", "-gemm=openblas"), "with OpenBLAS; install it");
  ck_assert(!exists("m.so"));
  MUST_RUN(NNCC, "m.c");
}

START_TEST(a_gpu_refuses_openblas) {
  write_model("m.c", TRAINING_MODEL);
  expect_failure(RUN(NNCC, "m.c", "-gemm=openblas", "-target=nvptx"), "-gemm openblas is for -target x86");
  expect_failure(RUN(NNCC, "m.c", "-gemm=cublas"), "-gemm cublas is for -target nvptx");
}

void add_gemm_tests(TCase *tests) {
  tcase_add_loop_test(tests, openblas_matches_the_reference_on_any_number_of_threads, 0, COUNT_OF(large_products));
  tcase_add_loop_test(tests, an_artifact_that_does_not_call_openblas_does_not_need_it, 0, COUNT_OF(native_cases));
  tcase_add_loop_test(tests, openblas_keeps_to_the_instances_threads_and_gets_its_setting_back, 0, COUNT_OF(artifacts));
  tcase_add_loop_test(tests, the_serial_and_openmp_builds_are_called_as_they_need, 0, 2);
  tcase_add_test(tests, a_missing_openblas_is_named);
  tcase_add_test(tests, a_gpu_refuses_openblas);
}
