// The runner's `take_steps`, with the context current.
#ifndef NNCC_RUNTIME_CUDA_FIT_STEPS_H
#define NNCC_RUNTIME_CUDA_FIT_STEPS_H

#include "fit/fit.h"

nncc_status take_gpu_steps(nncc_model *model, Run *run, int64_t count);

#endif
