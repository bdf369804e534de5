// A CPU's plans for a kernel, and their costs, from which the layout pass picks.
#ifndef NNCC_TARGET_CPU_PLANS_H
#define NNCC_TARGET_CPU_PLANS_H

#include "target/cpu/isa.h"

void list_cpu_plans(const Processor *processor, const Kernel *kernel, Arena *arena, PlanList *plans);
double cpu_transpose_cost(const Processor *processor, const Buffer *buffer, int from_dim, int to_dim);

#endif
