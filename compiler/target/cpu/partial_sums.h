// Buffers for a product's unfinished sums: between cache blocks, after a call of OpenBLAS, or in split-K.
#ifndef NNCC_TARGET_CPU_PARTIAL_SUMS_H
#define NNCC_TARGET_CPU_PARTIAL_SUMS_H

#include "target/cpu/isa.h"

// An element for each result, in whole vectors. The access has no buffer yet.
Access lay_out_sums(const Processor *processor, const Kernel *kernel);

// Adds a scratch buffer with that layout to the kernel's writes. `reason` is for -report.
Access *add_partial_sums(Schedule *schedule, Routine *routine, Kernel *kernel, const char *reason);

// Split-K, with that layout for each part. Returns the final reduction.
Kernel *split_product(Schedule *schedule, Routine *routine, Kernel *kernel, int parts);

#endif
