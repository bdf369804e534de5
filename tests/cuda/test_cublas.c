// The stand-in for cuBLASLt: its arithmetic, and its rules.
#include "card.h"
#include "sim/cublas/cublas.h"

typedef struct {
  int64_t a_pitch, a_shift, a_rows, workspace_shift, workspace_missing;
  const char *words;
} Mistake;

static void *at(CUdeviceptr address) {
  return (void *)address; // NOLINT(performance-no-int-to-ptr): as the API wants
}

// d = a' b, of 3 x 2 matrices.
static cublasStatus_t multiply(Mistake mistake, CUdeviceptr d, CUstream stream) {
  enum { WORKSPACE = 512 };
  static const float a[] = {1, 2, 3, -1, 4, 5, 6, -1}, b[] = {1, 0, 2, 0, 1, 1};
  cublasLtHandle_t handle = NULL;
  cublasLtMatrixLayout_t layouts[MATRICES] = {0};
  cublasLtMatmulDesc_t operation = NULL;
  cublasLtMatmulPreference_t preference = NULL;
  cublasLtCreate(&handle);
  cublasLtMatrixLayoutCreate(&layouts[A], CUDA_R_32F, 3 + mistake.a_rows, 2, 4 + mistake.a_pitch);
  cublasLtMatrixLayoutCreate(&layouts[B], CUDA_R_32F, 3, 2, 3);
  cublasLtMatrixLayoutCreate(&layouts[C], CUDA_R_32F, 2, 2, 2);
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &(int32_t){CUBLAS_OP_T}, sizeof(int32_t));
  cublasLtMatmulPreferenceCreate(&preference);
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &(uint64_t){WORKSPACE},
                                       sizeof(uint64_t));
  cublasLtMatmulHeuristicResult_t best = {0};
  cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, operation, layouts[A], layouts[B], layouts[C],
                                                         layouts[C], preference, 1, &best, &(int){0});
  if (status == CUBLAS_STATUS_SUCCESS)
    status = cublasLtMatmul(handle, operation, &(float){1}, at(UPLOAD(a) + mistake.a_shift), layouts[A], at(UPLOAD(b)),
                            layouts[B], &(float){0}, at(d), layouts[C], at(d), layouts[C], &best.algo,
                            at(allocate(2L * WORKSPACE) + mistake.workspace_shift),
                            WORKSPACE - mistake.workspace_missing, stream);
  for (int i = A; i <= C; i++)
    cublasLtMatrixLayoutDestroy(layouts[i]);
  cublasLtMatmulDescDestroy(operation);
  cublasLtMatmulPreferenceDestroy(preference);
  cublasLtDestroy(handle);
  return status;
}

START_TEST(a_product_runs_in_the_order_of_its_stream) {
  open_card(0);
  float got[4] = {0};
  CUdeviceptr d = UPLOAD(got);
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  ck_assert_int_eq(multiply((Mistake){0}, d, stream), CUBLAS_STATUS_SUCCESS);
  DOWNLOAD(got, d);
  ck_assert_float_eq(got[0], 0);
  OK(cuStreamSynchronize(stream));
  DOWNLOAD(got, d);
  ck_assert(got[0] == 7 && got[1] == 16 && got[2] == 5 && got[3] == 11);
  ck_assert_int_eq(nncc_sim_get_resources().library_objects, 0);
}

static const Mistake MISTAKES[] = {{.a_pitch = -2, .words = "leading dimension"},
                                   {.a_rows = 1, .words = "shapes do not match"},
                                   {.a_shift = 16, .words = "less aligned"},
                                   {.workspace_shift = 16, .words = "aligned to 256"},
                                   {.workspace_missing = 1, .words = "workspace is smaller"}};

START_TEST(a_mistake_is_refused) {
  open_card(0);
  ck_assert_int_ne(multiply(MISTAKES[_i], allocate(16), NULL), CUBLAS_STATUS_SUCCESS);
  expect_contains(nncc_sim_last_violation(), MISTAKES[_i].words);
}

START_TEST(a_result_without_room_faults) {
  open_card(0);
  ck_assert_int_eq(multiply((Mistake){0}, allocate(12), NULL), CUBLAS_STATUS_SUCCESS);
  ck_assert_int_eq(cuStreamSynchronize(NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
}

void add_cublas_tests(TCase *tests) {
  tcase_add_test(tests, a_product_runs_in_the_order_of_its_stream);
  tcase_add_loop_test(tests, a_mistake_is_refused, 0, COUNT_OF(MISTAKES));
  tcase_add_test(tests, a_result_without_room_faults);
}
