// Matrix products that are left to cuBLASLt. The artifact only describes each call, and the runtime makes it.
#ifndef NNCC_TARGET_NVPTX_CUBLAS_H
#define NNCC_TARGET_NVPTX_CUBLAS_H

#include "target/nvptx/launch.h"

extern const Library cublas;

// Whether one call can compute the kernel's sums, and they are worth it.
bool suits_cublas(const Processor *processor, const Kernel *kernel);

// Leaves the kernel to store its sums. Returns a kernel for its epilogue, which must run after it, or NULL.
Kernel *split_off_epilogue(Schedule *schedule, Routine *routine, Kernel *kernel);

// For a kernel that has been through that.
const nncc_abi_gemm *plan_cublas_call(Arena *arena, const Addresses *addresses, const Kernel *kernel);
LLVMValueRef describe_cublas_call(Ir *ir, const nncc_abi_gemm *gemm);

#endif
