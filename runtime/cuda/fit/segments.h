// The steps of a chunk, with snapshots of the function's loss scalers queued between them.
#ifndef NNCC_RUNTIME_CUDA_FIT_SEGMENTS_H
#define NNCC_RUNTIME_CUDA_FIT_SEGMENTS_H

#include "cuda/gpu.h"
#include "fit/run.h"

// Both arrays are in pinned memory.
typedef struct {
  int count;
  int32_t *ends;             // the end_step of each
  ScalerSnapshot *snapshots; // [count + 1][the run's monitors]
} Segments;

// `room` is segment_bytes of pinned memory.
Segments divide_chunk(const Run *run, int32_t steps, char *room);

// The run in the staging block must have the first segment's end_step.
nncc_status launch_segments(nncc_model *model, const Run *run, const Segments *segments);

// After the wait. A fault leaves fewer steps taken than were launched. The float mode is the step's.
void count_segments(Run *run, const Segments *segments, int32_t steps_taken);

#endif
