// D = alpha op(A) op(B), with f32 sums in the order of the terms. The heuristic picks the most demanding algorithm that
// the preference allows: it needs all the workspace and all the alignment that were offered.
#include "cublas.h"
#include "sim/ptx/halves.h"

#include <stdlib.h>
#include <string.h>

enum { WORKSPACE_ALIGNMENT = 256 };

typedef struct {
  Operation operation;
  Layout layouts[MATRICES];
  CUdeviceptr addresses[MATRICES], workspace_end;
  float alpha;
} Product;

static int64_t element_bytes(const Layout *layout) { return layout->type == CUDA_R_32F ? 4 : 2; }
static Half half_of(const Layout *layout) { return layout->type == CUDA_R_16F ? HALF_F16 : HALF_BF16; }

// From the first element to past the last, of one matrix.
static int64_t count_span(const Layout *layout) { return (layout->columns - 1) * layout->pitch + layout->rows; }

static int64_t rows_of(const Product *p, int factor) {
  return p->operation.transposes[factor] ? p->layouts[factor].columns : p->layouts[factor].rows;
}

static int64_t columns_of(const Product *p, int factor) {
  return p->operation.transposes[factor] ? p->layouts[factor].rows : p->layouts[factor].columns;
}

static CUdeviceptr column_address(const Product *p, int which, int64_t matrix, int64_t column) {
  const Layout *layout = &p->layouts[which];
  return p->addresses[which] + (matrix * layout->batch_stride + column * layout->pitch) * element_bytes(layout);
}

// Computing

static float read_element(const Product *p, const Layout *layout, const void *column, int64_t row) {
  if (layout->type != CUDA_R_32F)
    return widen(((const uint16_t *)column)[row], half_of(layout));
  u32 bits = ((const u32 *)column)[row];
  bool is_rounded = p->operation.compute_type == CUBLAS_COMPUTE_32F_FAST_TF32 && (bits & INT32_MAX) < 0x7f800000;
  return BIT_CAST(f32, u32, is_rounded ? (bits + 0x1000) & ~0x1fffU : bits);
}

// Gives op(factor), dense and column-major.
static bool read_factor(const Product *p, int factor, int64_t matrix, void *column, float *to) {
  const Layout *layout = &p->layouts[factor];
  for (int64_t c = 0; c < layout->columns; c++) {
    if (!nncc_sim_read(column, column_address(p, factor, matrix, c), layout->rows * element_bytes(layout)))
      return false;
    for (int64_t r = 0; r < layout->rows; r++)
      to[p->operation.transposes[factor] ? r * layout->columns + c : c * layout->rows + r] =
          read_element(p, layout, column, r);
  }
  return true;
}

static bool write_results(const Product *p, int64_t matrix, const float *a, const float *b, void *column) {
  const Layout *layout = &p->layouts[D];
  int64_t m = layout->rows, k = columns_of(p, A);
  for (int64_t c = 0; c < layout->columns; c++) {
    for (int64_t r = 0; r < m; r++) {
      float sum = 0;
      for (int64_t term = 0; term < k; term++)
        sum += a[term * m + r] * b[c * k + term];
      if (layout->type == CUDA_R_32F)
        ((float *)column)[r] = p->alpha * sum;
      else
        ((uint16_t *)column)[r] = (uint16_t)narrow(p->alpha * sum, half_of(layout));
    }
    if (!nncc_sim_write(column_address(p, D, matrix, c), column, m * element_bytes(layout)))
      return false;
  }
  return true;
}

static bool multiply(const void *data) {
  const Product *p = data;
  int64_t m = rows_of(p, A), k = columns_of(p, A), n = columns_of(p, B);
  float *a = calloc(m * k, sizeof *a), *b = calloc(k * n, sizeof *b);
  void *column = calloc(m + n + k, sizeof(float));
  bool is_well = a && b && column && (!p->workspace_end || nncc_sim_write(p->workspace_end - 1, "", 1));
  for (int matrix = 0; is_well && matrix < p->layouts[D].batch; matrix++)
    is_well = read_factor(p, A, matrix, column, a) && read_factor(p, B, matrix, column, b) &&
              write_results(p, matrix, a, b, column);
  free(a), free(b), free(column);
  return is_well;
}

// Checking

static cublasStatus_t check_shapes(const Product *p) {
  const Layout *layouts = p->layouts, *d = &layouts[D];
  for (const Layout *layout = layouts; layout < layouts + MATRICES; layout++) {
    EXPECT(layout->rows > 0 && layout->columns > 0 && layout->batch > 0 && layout->batch == d->batch);
    REQUIRE(layout->pitch >= layout->rows, CUBLAS_STATUS_INVALID_VALUE, "a leading dimension is less than its rows");
  }
  EXPECT((unsigned)p->operation.transposes[A] <= CUBLAS_OP_T && (unsigned)p->operation.transposes[B] <= CUBLAS_OP_T);
  REQUIRE(rows_of(p, A) == d->rows && columns_of(p, B) == d->columns && columns_of(p, A) == rows_of(p, B) &&
              layouts[C].rows == d->rows && layouts[C].columns == d->columns,
          CUBLAS_STATUS_INVALID_VALUE, "the shapes do not match");
  REQUIRE(d->batch == 1 || d->batch_stride >= d->rows, CUBLAS_STATUS_INVALID_VALUE, "the results of a batch overlap");
  REQUIRE(layouts[A].type == layouts[B].type && layouts[C].type == d->type &&
              (d->type == CUDA_R_32F || d->type == layouts[A].type) &&
              (p->operation.compute_type == CUBLAS_COMPUTE_32F || layouts[A].type == CUDA_R_32F),
          CUBLAS_STATUS_NOT_SUPPORTED, "the manual lists no such combination of types");
  return CUBLAS_STATUS_SUCCESS;
}

static CUdeviceptr end_of(const Product *p, int which) {
  const Layout *layout = &p->layouts[which];
  return column_address(p, which, layout->batch - 1, 0) + count_span(layout) * element_bytes(layout);
}

static cublasStatus_t check_addresses(const Product *p, const Preference *algorithm) {
  for (int i = 0; i < MATRICES; i++) {
    CUdeviceptr second = column_address(p, i, p->layouts[i].batch > 1, 0);
    REQUIRE(p->addresses[i] && (p->addresses[i] | second) % algorithm->alignments[i] == 0, CUBLAS_STATUS_NOT_SUPPORTED,
            "a matrix is less aligned than the heuristic was told");
  }
  for (int factor = A; factor <= B; factor++)
    REQUIRE(end_of(p, factor) <= p->addresses[D] || end_of(p, D) <= p->addresses[factor], CUBLAS_STATUS_INVALID_VALUE,
            "the result overlaps a factor");
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_context(cublasLtHandle_t handle) {
  CUcontext current = NULL;
  if (cuCtxGetCurrent(&current) != CUDA_SUCCESS)
    return CUBLAS_STATUS_EXECUTION_FAILED;
  REQUIRE(handle && current == handle->context, CUBLAS_STATUS_NOT_INITIALIZED, "the handle's context is not current");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results, int *found) {
  EXPECT(operation && a && b && c && d && preference && wanted > 0 && results && found);
  for (int i = 0; i < MATRICES; i++)
    EXPECT(preference->alignments[i] > 0);
  REQUIRE(preference->reductions <= CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE || d->type == CUDA_R_32F,
          CUBLAS_STATUS_NOT_SUPPORTED, "the preference lets partial sums be rounded to 16 bits");
  cublasStatus_t status = check_context(handle);
  status = status ? status : check_shapes(&(Product){.operation = *operation, .layouts = {*a, *b, *c, *d}});
  *found = status == CUBLAS_STATUS_SUCCESS;
  *results = (cublasLtMatmulHeuristicResult_t){.workspaceSize = preference->workspace_bytes, .state = status};
  memcpy(&results->algo, preference, sizeof *preference);
  return status;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, CUstream stream) {
  EXPECT(operation && alpha && beta && a_layout && b_layout && c_layout && d_layout);
  REQUIRE(algorithm && *(const float *)beta == 0, CUBLAS_STATUS_NOT_SUPPORTED,
          "only a beta of 0 with an algorithm of the heuristic is simulated");
  Preference needs;
  memcpy(&needs, algorithm, sizeof needs);
  REQUIRE(workspace_bytes >= needs.workspace_bytes && (workspace || workspace_bytes == 0), CUBLAS_STATUS_INVALID_VALUE,
          "the workspace is smaller than the algorithm needs");
  REQUIRE((uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0, CUBLAS_STATUS_INVALID_VALUE,
          "the workspace is not aligned to 256 bytes");
  Product product = {.operation = *operation,
                     .layouts = {*a_layout, *b_layout, *c_layout, *d_layout},
                     .addresses = {(uintptr_t)a, (uintptr_t)b, (uintptr_t)c, (uintptr_t)d},
                     .workspace_end = workspace_bytes ? (uintptr_t)workspace + workspace_bytes : 0,
                     .alpha = *(const float *)alpha};
  cublasStatus_t status = check_context(handle);
  status = status ? status : check_shapes(&product);
  status = status ? status : check_addresses(&product, &needs);
  if (status == CUBLAS_STATUS_SUCCESS &&
      nncc_sim_queue_work(stream, multiply, &product, sizeof product) != CUDA_SUCCESS)
    return CUBLAS_STATUS_EXECUTION_FAILED;
  return status;
}
