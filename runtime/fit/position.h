// Where nncc_fit has got to. The instance keeps this apart from the run itself, so that it outlasts a refused run, and
// a checkpoint can replace it while the last result stays as it is.
#ifndef NNCC_RUNTIME_FIT_POSITION_H
#define NNCC_RUNTIME_FIT_POSITION_H

#include "platform/linkage.h"
#include "run.h"

// Takes a run that has made at least one step.
void mark_position(nncc_model *model, const Run *run) PRIVATE_SYMBOL(mark_position);

// Whether this job continues the one that was marked.
nncc_status check_resumable(const nncc_model *model, const Job *job);

// Moves a run of such a job from its start to the position. The shuffler has room for its order.
void return_to_position(nncc_model *model, Run *run);

#endif
