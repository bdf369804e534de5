// Finds out whether a function is faster on all its threads or on one. That depends on how far apart the cores are and
// on what else runs, which no compiler knows. The results are the same either way.
#ifndef NNCC_RUNTIME_CPU_TUNER_H
#define NNCC_RUNTIME_CPU_TUNER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t ticks;
  int64_t rows;
} Timing;

// A zeroed gauge starts on all threads.
typedef struct Gauge {
  bool is_needless; // the function shares nothing
  bool alone;       // how the next step is to run
  int stretch;      // of steps, since the last trial
  int wait;         // stretches between trials; 0 before the first
  Timing recent, usual;
} Gauge;

// Counts a step that ran as the gauge said, and may change what it says.
void gauge_step(Gauge *gauge, uint64_t ticks, int64_t rows);

#endif
