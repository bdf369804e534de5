// Activation checkpointing, for -scratch: drops activations after the forward pass has used them, and repeats the
// kernels that made them when the backward pass needs them.
//
//   before:  30 layers each keep 15 activations for their gradients
//   after:   each keeps its input and what is dearest for its size; the rest are computed again, a layer at a time
//
// It works on finished steps, so sizes are exact, and a repeat has the bits of the first run. dataflow.h says what may
// be repeated, eviction.h chooses, and replay.h rewrites the routine.
#ifndef NNCC_SCHEDULE_SCRATCH_BUDGET_H
#define NNCC_SCHEDULE_SCRATCH_BUDGET_H

#include "schedule/schedule.h"

// About what the schedule will take as it is. It needs no layouts.
int64_t estimate_scratch(const Schedule *schedule);

// In place of plan_memory. A routine that cannot meet the budget is left with the least scratch that was found for it,
// and that figure, as a budget, can be met.
void meet_scratch_budget(Schedule *schedule, int64_t budget);

const Routine *routine_with_most_scratch(const Schedule *schedule);

#endif
