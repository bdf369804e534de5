// Times a function's launches by events, for nncc-bench --profile and nncc -tune.
#ifndef NNCC_RUNTIME_CUDA_STOPWATCH_H
#define NNCC_RUNTIME_CUDA_STOPWATCH_H

#include "driver.h"

#include <stdbool.h>

// A zeroed one is off. Its first two events have nothing between them, and so show what an event costs.
typedef struct {
  CUevent *events;
  int event_count; // that have been created
  bool times_each; // launch, and not just all of them together
} Stopwatch;

// For a stream that is being captured. Call it before each launch, and after the last with `launch` at `launch_count`.
nncc_status mark_launch(const Stopwatch *stopwatch, int launch, int launch_count, CUstream stream);

void destroy_events(Stopwatch *stopwatch);

#endif
