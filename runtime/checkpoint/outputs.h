// The member `outputs` of a run's position: each score's totals over the epoch so far.
#ifndef NNCC_RUNTIME_CHECKPOINT_OUTPUTS_H
#define NNCC_RUNTIME_CHECKPOINT_OUTPUTS_H

#include "fit/run.h"
#include "members.h"

json_t *describe_outputs(const Run *run);

// Into a run that has been started, and has its progress. False if it is damaged.
bool read_outputs(Run *run, const json_t *outputs);

#endif
