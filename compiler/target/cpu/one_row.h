// A second version of a product, for a call that leaves it one row. In a call of a few, it runs for each.
#ifndef NNCC_TARGET_CPU_ONE_ROW_H
#define NNCC_TARGET_CPU_ONE_ROW_H

#include "target/cpu/config.h"

// The kernel with one row and a plan for that, but no configuration. NULL if it would be no faster.
Kernel *specialize_for_one_row(const Processor *processor, Arena *arena, const Kernel *kernel,
                               const KernelConfig *full);

// The most rows for which it is faster to run that version for each. Both kernels have their configurations.
int count_few_rows(const Processor *processor, const Kernel *kernel, const Kernel *one_row);

#endif
