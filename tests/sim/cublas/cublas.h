// A stand-in for libcublasLt: the calls that the runtime makes, held to the rules of NVIDIA's header and manual. It
// takes its declarations from the runtime, as a test holds those to cublasLt.h.
#ifndef NNCC_TESTS_SIM_CUBLAS_H
#define NNCC_TESTS_SIM_CUBLAS_H

#include "cuda/cublas_types.h"
#include "sim/library.h"

#define CUBLAS_FUNCTION(result, name, parameters) result name parameters;
#include "cuda/cublas.def"

#define REQUIRE(condition, status, text)                                                                               \
  do {                                                                                                                 \
    if (!(condition)) {                                                                                                \
      nncc_sim_report_violation(__func__, text);                                                                       \
      return status;                                                                                                   \
    }                                                                                                                  \
  } while (0)
#define EXPECT(condition) REQUIRE(condition, CUBLAS_STATUS_INVALID_VALUE, "expected " #condition)

enum { A, B, C, D, MATRICES };

struct cublasLtContext {
  CUcontext context; // that was current when it was made
};

// Column-major.
typedef struct CublasLayout {
  cudaDataType_t type;
  int32_t batch;
  int64_t rows, columns, pitch, batch_stride;
} Layout;

typedef struct CublasOperation {
  cublasComputeType_t compute_type;
  int32_t transposes[2];
} Operation;

typedef struct CublasPreference {
  uint64_t workspace_bytes;
  uint32_t reductions, alignments[MATRICES];
} Preference;

#endif
