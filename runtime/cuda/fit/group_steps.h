// The runs of many instances that are the blocks of one launch. Each is a GroupWork, whose context is the RunKind.
#ifndef NNCC_RUNTIME_CUDA_FIT_GROUP_STEPS_H
#define NNCC_RUNTIME_CUDA_FIT_GROUP_STEPS_H

#include "fit/fit.h"

nncc_status check_group_arrays(Group *group, const void *context);
nncc_status take_group_steps(Group *group, const void *context);

#endif
