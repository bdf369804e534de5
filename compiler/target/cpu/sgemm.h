// Matrix products that are left to OpenBLAS. Such a kernel is cut into a fixed number of parts, and the instance's
// threads call cblas_sgemm for each. The runtime keeps OpenBLAS from using threads of its own.
#ifndef NNCC_TARGET_CPU_SGEMM_H
#define NNCC_TARGET_CPU_SGEMM_H

#include "codegen/emitter.h"
#include "schedule/matmul.h"

typedef Matmul Sgemm; // the kernel's other axes are loops around the call

// NULL if cblas_sgemm cannot compute the kernel's product, or if it is too small to be worth a call. `c` is the
// kernel's own store if it has no epilogue, and otherwise an access that still needs its buffer.
Sgemm *match_sgemm(const Processor *processor, Arena *arena, const Kernel *kernel);

// Returns the number of parts, and may change the split axis to one that suits the calls.
int split_sgemm(const Kernel *kernel, const Sgemm *sgemm, int *axis);

LLVMValueRef describe_openblas(Ir *ir); // nncc_abi_openblas

#endif
