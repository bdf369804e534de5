// A second version of a product, for a call that leaves it one row.
#ifndef NNCC_TARGET_CPU_ONE_ROW_H
#define NNCC_TARGET_CPU_ONE_ROW_H

#include "target/cpu/config.h"

// The kernel with one row and a plan for that, but no configuration. NULL if it would be no faster.
Kernel *specialize_for_one_row(const Processor *processor, Arena *arena, const Kernel *kernel,
                               const KernelConfig *full);

#endif
