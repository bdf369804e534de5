// The loops of nested reductions. nest_kernel.c has the example.
#ifndef NNCC_TARGET_CPU_NEST_KERNEL_H
#define NNCC_TARGET_CPU_NEST_KERNEL_H

#include "schedule/kernel.h"

// The axis along which the passes over the rows have their vectors.
int axis_of_passes(const Kernel *kernel, Plan plan);

// The workspace that holds the rows' results between passes.
int64_t count_cache_bytes(const Processor *processor, const Kernel *kernel);

#endif
