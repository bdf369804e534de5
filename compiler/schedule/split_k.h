// Split-K: a kernel with few results and a long sum is cut along the sum, so that every thread has work.
//
//   before:  c[m, n] = f(sum over k of a[m, k] * b[k, n])
//   after:   p[s, m, n] = sum over k in part s of a[m, k] * b[k, n]
//            c[m, n] = f(sum over s of p[s, m, n])
//
// The second kernel is the final reduction, and takes over the epilogue. The number of parts is fixed at compile time,
// and they are added in order, so results do not depend on the number of threads. A target decides only when to split,
// and how.
#ifndef NNCC_SCHEDULE_SPLIT_K_H
#define NNCC_SCHEDULE_SPLIT_K_H

#include "schedule/kernel.h"

typedef enum {
  PARTS_UNROLLED, // The target's loops find each part's sums. The final reduction is a map, with a load for each part.
  PARTS_ON_AXIS,  // Both kernels get a last axis for the parts. The final reduction has a row along it for each result.
} PartsForm;

typedef struct {
  int parts;
  PartsForm form;
  Access layout;    // the strides and room of the results within one part
  int64_t elements; // from one part to the next
} Split;

// For a product, or the reductions along a kernel's rows.
bool can_split_sums(const Kernel *kernel);

// For the totals of a nest. None may wait for another.
bool can_split_nest(const Kernel *kernel);

// Each leaves the kernel to store partial sums, and returns the final reduction, which must run after it.
Kernel *split_sums(Schedule *schedule, Routine *routine, Kernel *kernel, Split split);
Kernel *split_totals(Schedule *schedule, Routine *routine, Kernel *kernel, int64_t parts); // at the picked index

#endif
