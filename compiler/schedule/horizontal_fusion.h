// A wave is a run of kernels that do not depend on one another, and may run at the same time. Until fuse_horizontally,
// each kernel is a wave of its own.
#ifndef NNCC_SCHEDULE_HORIZONTAL_FUSION_H
#define NNCC_SCHEDULE_HORIZONTAL_FUSION_H

#include "schedule/schedule.h"

typedef struct {
  Step *items;
  int count;
  int first; // its place in the routine's list
} HorizontalGroup;

// Moves each kernel into the earliest wave that it can run in, and returns the number of waves.
int fuse_horizontally(const Schedule *schedule, Routine *routine);

// Empty at the routine's end.
HorizontalGroup horizontal_group_at(const Routine *routine, int first);

#define FOR_EACH_HORIZONTAL_GROUP(wave, routine)                                                                       \
  for (HorizontalGroup wave = horizontal_group_at(routine, 0); (wave).count;                                           \
       (wave) = horizontal_group_at(routine, (wave).first + (wave).count))

#endif
