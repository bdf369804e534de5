// Horizontal fusion: steps that do not depend on one another form a group, which a target may run as one.
//
//   before:  a = f(x);   b = g(a);   c = h(x)        three groups
//   after:   a = f(x) and c = h(x);   b = g(a)       two
//
// At first each step is a group of its own. A CPU's bands (target/cpu/bands.h) are groups too, whose steps take turns:
// for memory planning, that is the same.
#ifndef NNCC_SCHEDULE_HORIZONTAL_FUSION_H
#define NNCC_SCHEDULE_HORIZONTAL_FUSION_H

#include "schedule/schedule.h"

typedef struct {
  Step *items;
  int count;
  int first; // its place in the routine's list
} HorizontalGroup;

// Moves each step into the earliest group that it can run in. If the schedule
// saves memory, no step passes another, as that would make its results live for longer.
void fuse_horizontally(const Schedule *schedule, Routine *routine);

// Empty at the routine's end.
HorizontalGroup horizontal_group_at(const Routine *routine, int first);

#define FOR_EACH_HORIZONTAL_GROUP(group, routine)                                                                      \
  for (HorizontalGroup group = horizontal_group_at(routine, 0); (group).count;                                         \
       (group) = horizontal_group_at(routine, (group).first + (group).count))

#endif
