// The steps of a stretch, with readings of the function's loss scalers queued between them.
#ifndef NNCC_RUNTIME_CUDA_FIT_SEGMENTS_H
#define NNCC_RUNTIME_CUDA_FIT_SEGMENTS_H

#include "cuda/gpu.h"

// Both arrays are in pinned memory.
typedef struct {
  int count;
  int32_t *ends;     // the end_step of each
  Reading *readings; // [count + 1][the run's watches]
} Spans;

// The pinned memory that divide_stretch needs; padded.
size_t span_bytes(const Plan *plan);
Spans divide_stretch(const Run *run, int32_t steps, char *room);

// The exchange's run must have the first span's end_step.
nncc_status launch_spans(nncc_model *model, const Run *run, const Spans *spans);

// After the wait. A fault leaves fewer steps taken than were launched. The float mode is the step's.
void count_spans(Run *run, const Spans *spans, int32_t steps_taken);

#endif
