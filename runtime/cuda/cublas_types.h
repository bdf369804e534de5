// The types and constants that cublas.def takes from cublasLt.h. Each enumeration there is an unsigned int.
#ifndef NNCC_RUNTIME_CUDA_CUBLAS_TYPES_H
#define NNCC_RUNTIME_CUDA_CUBLAS_TYPES_H

#include <stddef.h>
#include <stdint.h>

struct CUstream_st;

typedef unsigned cublasStatus_t, cublasComputeType_t, cudaDataType_t, cublasLtMatrixLayoutAttribute_t,
    cublasLtMatmulDescAttributes_t, cublasLtMatmulPreferenceAttributes_t;

typedef struct cublasLtContext *cublasLtHandle_t;
typedef struct CublasLayout *cublasLtMatrixLayout_t;
typedef struct CublasOperation *cublasLtMatmulDesc_t;
typedef struct CublasPreference *cublasLtMatmulPreference_t;

typedef struct {
  uint64_t data[8];
} cublasLtMatmulAlgo_t;

typedef struct {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
  float wavesCount;
  int reserved[4];
} cublasLtMatmulHeuristicResult_t;

enum {
#define CUBLAS_CONSTANT(name, value) name = (value),
#include "cublas.def"
};

#endif
