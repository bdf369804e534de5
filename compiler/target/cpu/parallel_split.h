// Which kernels run on several threads, and along which axis.
#ifndef NNCC_TARGET_CPU_PARALLEL_SPLIT_H
#define NNCC_TARGET_CPU_PARALLEL_SPLIT_H

#include "target/cpu/isa.h"

// The shortest part of a product's m or n that is worth having, as each part packs the other operand again.
enum { SHORTEST_PART = 256 };

// The split axis of each kernel, or NONE, by its place in the routine.
int *choose_split_axes(const Schedule *schedule, const Routine *routine);

// The same for one kernel, without regard to its neighbours.
int split_axis_alone(const Processor *processor, const Kernel *kernel);

// The number of fixed parts for a kernel that sums along its split axis: a power of two, or 1 if split-K would not pay.
int count_fixed_parts(const Processor *processor, const Kernel *kernel, int split_axis);

// Rounds down to a power of two, from 2 to 16.
int round_part_count(double most);

#endif
