// Matrix products through cuBLASLt, for an artifact that was compiled with -gemm cublas.
#ifndef NNCC_RUNTIME_CUDA_CUBLAS_H
#define NNCC_RUNTIME_CUDA_CUBLAS_H

#include "driver.h"

#include <nncc/abi.h>
#include <stdbool.h>

// An instance's use of the library.
typedef struct Cublas Cublas;

bool is_sound_gemm(const nncc_abi_gemm *gemm);

// Opens the library, unless the instance has already. Close it even if this fails.
nncc_status open_cublas(nncc_model *model);
void close_cublas(nncc_model *model);

// Queues the product on the stream, which may be capturing.
nncc_status launch_gemm(const nncc_model *model, const nncc_abi_gemm *gemm, int64_t rows, CUstream stream);

#endif
