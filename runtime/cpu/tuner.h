// The thread-count tuner: finds out whether a function is faster on all its threads or on one. That depends on how far
// apart the cores are and on what else runs, which no compiler knows. The results are the same either way.
#ifndef NNCC_RUNTIME_CPU_TUNER_H
#define NNCC_RUNTIME_CPU_TUNER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t ticks;
  double work; // in any unit, such as rows
} Timing;

// A zeroed tuner starts on all threads.
typedef struct ThreadTuner {
  bool is_serial;  // the function has no parallel kernel, so there is nothing to tune
  bool alone;      // the next step is to run on one thread
  int windows;     // since the last trial
  int interval;    // windows between trials; 0 before the first
  Timing window;   // the current one
  Timing baseline; // the windows since the last trial
} ThreadTuner;

// Counts a step that ran as `alone` said, and may change `alone`.
void record_step_time(ThreadTuner *tuner, uint64_t ticks, double work);

#endif
