// The most arithmetic that this processor can do just now.
#ifndef NNCC_BENCH_PEAK_H
#define NNCC_BENCH_PEAK_H

#include <stdbool.h>

// Operations a second in f32 multiply-adds on the widest vectors, over about a millisecond, on this many threads at
// once. The processor must have AVX2 and FMA, as one that runs an x86 artifact does. Gives false after a message.
bool measure_peak(int threads, double *flops_per_second);

#endif
