// Each call describes its product anew, and takes the first algorithm of cuBLASLt's heuristic. Nothing is timed, and
// the workspace has one size, so the same library on the same card gives the same bits.
#include "cublas.h"

#include "buffers.h"
#include "cublas_types.h"
#include "platform/loading.h"

#include <inttypes.h>
#include <stdio.h>

enum { OLDEST_RELEASE = 11, NEWEST_RELEASE = 13 }; // of CUDA, whose cublasLt.h agrees with cublas.def
enum { WORKSPACE_BYTES = 32 << 20 };               // what NVIDIA recommends for Hopper, and more than for any before
enum { FULL_ALIGNMENT = 256 };                     // no algorithm asks for more

struct Cublas {
#define CUBLAS_FUNCTION(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#include "cublas.def"
  cublasLtHandle_t handle;
  CUdeviceptr workspace;
};

static nncc_status check_status(const Cublas *cublas, const char *function, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS)
    return NNCC_OK;
  return FAIL(status == CUBLAS_STATUS_ALLOC_FAILED ? NNCC_ERROR_RESOURCE : NNCC_ERROR_DEVICE,
              "cuBLASLt failed in %s: %s", function, cublas->cublasLtGetStatusName(status));
}

#define CUBLAS(function, ...) check_status(cublas, #function, cublas->function(__VA_ARGS__))

// Opening

// The newest that the driver can run. It is never unloaded, as the application may be using it too.
static nncc_status load_library(const nncc_model *model, void **library) {
  char reasons[512] = "";
  int newest = MIN(gpu_of(model)->code.driver_version / 1000, NEWEST_RELEASE);
  for (int release = newest, used = 0; release >= OLDEST_RELEASE; release--) {
    char name[32];
    const char *reason = NULL;
    snprintf(name, sizeof name, "libcublasLt.so.%d", release);
    *library = load_system_library(name, &reason);
    if (*library)
      return NNCC_OK;
    used += snprintf(reasons + used, sizeof reasons - used, "\n  %.160s", reason);
  }
  return FAIL(NNCC_ERROR_DEVICE,
              "%s was compiled with -gemm cublas, and there is no cuBLASLt for this driver; put its folder on "
              "LD_LIBRARY_PATH, or compile with -gemm native:%s",
              model->info.name, reasons);
}

static nncc_status find_functions(Cublas *cublas, void *library) {
  const char *missing = NULL;
#define CUBLAS_FUNCTION(result, name, parameters)                                                                      \
  cublas->name = (__typeof__(cublas->name))find_symbol(library, #name);                                                \
  missing = cublas->name ? missing : #name;
#include "cublas.def"
  return missing ? FAIL(NNCC_ERROR_UNSUPPORTED, "cuBLASLt is too old: it lacks %s", missing) : NNCC_OK;
}

nncc_status open_cublas(nncc_model *model) {
  Gpu *gpu = gpu_of(model);
  if (gpu->code.cublas)
    return NNCC_OK;
  Cublas *cublas = gpu->code.cublas = NEW_ARRAY(&model->heap, Cublas, 1);
  if (!cublas)
    return out_of_memory(model->program, model->variant);
  void *library = NULL;
  cublasLtHandle_t handle = NULL;
  TRY(load_library(model, &library));
  TRY(find_functions(cublas, library));
  TRY(CUBLAS(cublasLtCreate, &handle));
  cublas->handle = handle;
  return allocate_on_device(gpu, "cuBLASLt's workspace", WORKSPACE_BYTES, &cublas->workspace);
}

void close_cublas(nncc_model *model) {
  Cublas *cublas = gpu_of(model)->code.cublas;
  if (!cublas)
    return;
  if (cublas->handle)
    cublas->cublasLtDestroy(cublas->handle);
  free_on_device(&cublas->workspace);
}

// Calling

static bool is_sound_matrix(const nncc_abi_matrix *matrix) {
  return matrix && (matrix->type == NNCC_ABI_F32 || matrix->type == NNCC_ABI_F16 || matrix->type == NNCC_ABI_BF16);
}

bool is_sound_gemm(const nncc_abi_gemm *gemm) {
  return is_sound_matrix(gemm->a) && is_sound_matrix(gemm->b) && is_sound_matrix(gemm->c) && gemm->m && gemm->n &&
         gemm->k && gemm->batch;
}

enum { A, B, C, MATRICES };

// Each handle is NULL until it has been made.
typedef struct {
  int64_t m, n, k, batch;
  cublasLtMatrixLayout_t layouts[MATRICES];
  cublasLtMatmulDesc_t operation;
  cublasLtMatmulPreference_t preference;
} Call;

static int64_t size_now(const nncc_abi_extent *extent, int64_t rows) {
  return extent->per_row ? extent->per_row * rows : extent->size;
}

static nncc_status describe_matrix(const Cublas *cublas, Call *call, int which, const nncc_abi_matrix *matrix) {
  int64_t down = which == B ? call->k : call->m, across = which == A ? call->k : call->n;
  cudaDataType_t type = matrix->type == NNCC_ABI_F32   ? CUDA_R_32F
                        : matrix->type == NNCC_ABI_F16 ? CUDA_R_16F
                                                       : CUDA_R_16BF;
  cublasLtMatrixLayout_t *layout = &call->layouts[which];
  TRY(CUBLAS(cublasLtMatrixLayoutCreate, layout, type, matrix->is_transposed ? across : down,
             matrix->is_transposed ? down : across, matrix->pitch));
  if (call->batch == 1)
    return NNCC_OK;
  TRY(CUBLAS(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
             &(int32_t){(int32_t)call->batch}, sizeof(int32_t)));
  return CUBLAS(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                &matrix->batch_stride, sizeof(int64_t));
}

static nncc_status describe_operation(const Cublas *cublas, Call *call, const nncc_abi_gemm *gemm) {
  TRY(CUBLAS(cublasLtMatmulDescCreate, &call->operation,
             gemm->allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
  TRY(CUBLAS(cublasLtMatmulDescSetAttribute, call->operation, CUBLASLT_MATMUL_DESC_TRANSA,
             &(int32_t){gemm->a->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N}, sizeof(int32_t)));
  return CUBLAS(cublasLtMatmulDescSetAttribute, call->operation, CUBLASLT_MATMUL_DESC_TRANSB,
                &(int32_t){gemm->b->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N}, sizeof(int32_t));
}

static nncc_status prefer(const Cublas *cublas, const Call *call, unsigned attribute, uint32_t value) {
  return CUBLAS(cublasLtMatmulPreferenceSetAttribute, call->preference, attribute, &value, sizeof value);
}

// Of each matrix of the batch. It comes from offsets, so that where the memory lies cannot change the algorithm.
static uint32_t alignment_of(const nncc_abi_matrix *matrix) {
  uint64_t bits = matrix->offset | matrix->batch_stride * (matrix->type == NNCC_ABI_F32 ? 4 : 2) | FULL_ALIGNMENT;
  return (uint32_t)(bits & -bits);
}

// If a sum is split, its parts stay in f32 and are added in a pass of their own.
static nncc_status describe_preference(const Cublas *cublas, Call *call, const nncc_abi_gemm *gemm) {
  TRY(CUBLAS(cublasLtMatmulPreferenceCreate, &call->preference));
  TRY(CUBLAS(cublasLtMatmulPreferenceSetAttribute, call->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
             &(uint64_t){WORKSPACE_BYTES}, sizeof(uint64_t)));
  TRY(prefer(cublas, call, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  TRY(prefer(cublas, call, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm->a)));
  TRY(prefer(cublas, call, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm->b)));
  TRY(prefer(cublas, call, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(gemm->c)));
  return prefer(cublas, call, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(gemm->c));
}

static void *as_pointer(CUdeviceptr address) {
  return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): cuBLASLt takes device addresses so
}

static nncc_status multiply(const Gpu *gpu, Call *call, const nncc_abi_gemm *gemm, CUstream stream) {
  const Cublas *cublas = gpu->code.cublas;
  const nncc_abi_matrix *matrices[] = {gemm->a, gemm->b, gemm->c};
  void *data[MATRICES];
  for (int i = 0; i < MATRICES; i++) {
    data[i] = as_pointer((matrices[i]->in_state ? gpu->state : gpu->scratch) + matrices[i]->offset);
    TRY(describe_matrix(cublas, call, i, matrices[i]));
  }
  TRY(describe_operation(cublas, call, gemm));
  TRY(describe_preference(cublas, call, gemm));

  const cublasLtMatrixLayout_t *layouts = call->layouts;
  cublasLtMatmulHeuristicResult_t best = {0};
  int found = 0;
  TRY(CUBLAS(cublasLtMatmulAlgoGetHeuristic, cublas->handle, call->operation, layouts[A], layouts[B], layouts[C],
             layouts[C], call->preference, 1, &best, &found));
  if (found == 0)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "cuBLASLt has no algorithm on this GPU");
  const float one = 1, zero = 0;
  return CUBLAS(cublasLtMatmul, cublas->handle, call->operation, &one, data[A], layouts[A], data[B], layouts[B], &zero,
                data[C], layouts[C], data[C], layouts[C], &best.algo, as_pointer(cublas->workspace), WORKSPACE_BYTES,
                stream);
}

nncc_status launch_gemm(const nncc_model *model, const nncc_abi_gemm *gemm, int64_t rows, CUstream stream) {
  const Cublas *cublas = gpu_of(model)->code.cublas;
  Call call = {.m = size_now(gemm->m, rows),
               .n = size_now(gemm->n, rows),
               .k = size_now(gemm->k, rows),
               .batch = size_now(gemm->batch, rows)};
  nncc_status status = multiply(gpu_of(model), &call, gemm, stream);
  if (status != NNCC_OK)
    extend_error(", for a product of %" PRId64 " x %" PRId64 " x %" PRId64, call.m, call.n, call.k);
  for (int i = 0; i < MATRICES; i++)
    if (call.layouts[i])
      cublas->cublasLtMatrixLayoutDestroy(call.layouts[i]);
  if (call.operation)
    cublas->cublasLtMatmulDescDestroy(call.operation);
  if (call.preference)
    cublas->cublasLtMatmulPreferenceDestroy(call.preference);
  return status;
}
