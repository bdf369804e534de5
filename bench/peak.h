// The most arithmetic that this processor can do just now.
#ifndef NNCC_BENCH_PEAK_H
#define NNCC_BENCH_PEAK_H

#include <nncc/runtime.h>

#include <stdbool.h>

// A zeroed one has not been measured.
typedef struct {
  double flops_per_second; // the best so far, in f32 multiply-adds on vectors as wide as the code's
  double measured_at;
} Peak;

// Measures for about a millisecond, on as many threads as the instance has, unless it runs on a GPU or the last time
// was a moment ago. Call it between the runs that are timed. Gives false after a message.
bool update_peak(Peak *peak, const nncc_model *model);

#endif
