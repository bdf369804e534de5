// The handle and the descriptors, with cuBLASLt's defaults.
#include "cublas.h"

#include <stdlib.h>
#include <string.h>

const char *cublasLtGetStatusName(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
  case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
  case CUBLAS_STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
  case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
  case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
  default: return "CUBLAS_STATUS_EXECUTION_FAILED";
  }
}

static void *create(const void *value, size_t bytes) {
  void *object = malloc(bytes);
  if (!object)
    abort();
  nncc_sim_count_library_objects(1);
  return memcpy(object, value, bytes);
}

static cublasStatus_t destroy(void *object) {
  nncc_sim_count_library_objects(object ? -1 : 0);
  free(object);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set_attribute(void *field, size_t field_bytes, const void *value, size_t bytes) {
  REQUIRE(field, CUBLAS_STATUS_NOT_SUPPORTED, "the attribute is not simulated");
  REQUIRE(value && bytes == field_bytes, CUBLAS_STATUS_INVALID_VALUE, "the value does not have the attribute's size");
  memcpy(field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

#define SET(field) set_attribute(&(field), sizeof(field), value, bytes)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  struct cublasLtContext made = {0};
  EXPECT(handle);
  if (cuCtxGetCurrent(&made.context) != CUDA_SUCCESS)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  REQUIRE(made.context, CUBLAS_STATUS_NOT_INITIALIZED, "no context is current, so the handle would be for GPU 0");
  *handle = create(&made, sizeof made);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy(handle); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType_t type, uint64_t rows,
                                          uint64_t columns, int64_t pitch) {
  EXPECT(layout && (type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF));
  *layout = create(&(Layout){type, 1, (int64_t)rows, (int64_t)columns, pitch, 0}, sizeof(Layout));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t bytes) {
  EXPECT(layout);
  switch (attribute) {
  case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return SET(layout->batch);
  case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return SET(layout->batch_stride);
  default: return set_attribute(NULL, 0, value, bytes);
  }
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy(layout); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute_type,
                                        cudaDataType_t scale_type) {
  EXPECT(operation && scale_type == CUDA_R_32F);
  EXPECT(compute_type == CUBLAS_COMPUTE_32F || compute_type == CUBLAS_COMPUTE_32F_FAST_TF32);
  *operation = create(&(Operation){.compute_type = compute_type}, sizeof(Operation));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes) {
  EXPECT(operation);
  switch (attribute) {
  case CUBLASLT_MATMUL_DESC_TRANSA: return SET(operation->transposes[A]);
  case CUBLASLT_MATMUL_DESC_TRANSB: return SET(operation->transposes[B]);
  default: return set_attribute(NULL, 0, value, bytes);
  }
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy(operation); }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  EXPECT(preference);
  *preference = create(&(Preference){.reductions = 7, .alignments = {256, 256, 256, 256}}, sizeof(Preference));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t bytes) {
  EXPECT(preference);
  switch (attribute) {
  case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return SET(preference->workspace_bytes);
  case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return SET(preference->reductions);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return SET(preference->alignments[A]);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return SET(preference->alignments[B]);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return SET(preference->alignments[C]);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return SET(preference->alignments[D]);
  default: return set_attribute(NULL, 0, value, bytes);
  }
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) { return destroy(preference); }
