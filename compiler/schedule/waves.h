// A wave is a run of kernels that do not depend on one another, and may run at the same time. Until form_waves, each
// kernel is a wave of its own.
#ifndef NNCC_SCHEDULE_WAVES_H
#define NNCC_SCHEDULE_WAVES_H

#include "schedule/schedule.h"

typedef struct {
  Step *items;
  int count;
  int first; // its place in the routine's list
} Wave;

// Moves each kernel into the earliest wave that it can run in, and returns the number of waves.
int form_waves(const Schedule *schedule, Routine *routine);

// Empty at the routine's end.
Wave wave_at(const Routine *routine, int first);

#define FOR_EACH_WAVE(wave, routine)                                                                                   \
  for (Wave wave = wave_at(routine, 0); (wave).count; (wave) = wave_at(routine, (wave).first + (wave).count))

#endif
