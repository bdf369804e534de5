// Parallel merge sort. A thread group takes a row. Each thread sorts its share by heap selection, and then pairs of
// runs merge, keeping only their first k. The threads of both runs divide a merge evenly, by merge path: a binary
// search tells each where in the two runs its part of the result begins.
//
//   4 threads, k = 3:   {1 8} {2 9} {3 4} {5 7}   ->   {1 2 8} {3 4 5}   ->   {1 2 3}
#ifndef NNCC_TARGET_NVPTX_SORT_H
#define NNCC_TARGET_NVPTX_SORT_H

#include "target/nvptx/cost.h"

// For one row.
Work sort_work(const KernelCounts *counts, const Mapping *mapping);

// Gives a mapped sort the scratch for its runs, as its last write.
void add_sort_runs(Schedule *schedule, Routine *routine, Kernel *kernel);

#endif
