// What kernels cost on a CPU. A "cycle" is the time of one vector multiply-add at full throughput. The figures only
// have to rank the candidates.
#ifndef NNCC_TARGET_CPU_COST_H
#define NNCC_TARGET_CPU_COST_H

#include "schedule/kernel.h"
#include "target/cpu/isa.h"

// Where a cost depends on the number of threads, it is worked out for this many.
enum { MODELLED_THREADS = 2 };

// To load or store one vector whose lanes run along `axis`.
double access_cycles(const Processor *processor, const Kernel *kernel, const Access *access, int axis);

// For one vector of everything that the kernel does at that level.
double level_cycles(const Processor *processor, const Kernel *kernel, Plan plan, Level level);

// For the whole of a kernel that is not a product.
double loop_cycles(const Processor *processor, const Kernel *kernel, Plan plan);

// The number of vectors that cover these axes.
// A batch is usually full, but a length is not.
static inline bool is_often_short(const Kernel *kernel, int axis) {
  return axis != NONE && is_dynamic(kernel->axes[axis]) && kernel->axes[axis].formula->op != SIZE_ROWS;
}

// By how much strips of this length raise the work along an axis, as the last one runs past the call's size.
double overhang_factor(const Kernel *kernel, int axis, int64_t strip);

double count_vectors(const Processor *processor, const Kernel *kernel, Bits axes, int vector_axis);

// The fraction of an axis that the busiest thread gets, if chunks are multiples of `step`.
double largest_chunk(int64_t size, int64_t step, int threads);

#endif
