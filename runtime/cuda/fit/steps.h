// The runner's `take_steps`, with the context current.
#ifndef NNCC_RUNTIME_CUDA_FIT_STEPS_H
#define NNCC_RUNTIME_CUDA_FIT_STEPS_H

#include "fit/fit.h"
#include "segments.h"

// A GPU that drives a display ends a kernel after about two seconds. This is about a tenth of that.
enum { MOST_CYCLES_IN_A_LAUNCH = 1 << 28 };

nncc_status take_gpu_steps(nncc_model *model, Run *run, int64_t count);

// After the wait: adds up the steps that were taken, from their table. Only the last can have failed.
void count_steps(Run *run, const char *cell, const Segments *segments, const nncc_abi_run *abi);

#endif
