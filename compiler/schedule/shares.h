// Where several workers make one sum, each stores its share. A later kernel, the finisher, adds the shares up in a
// fixed order and does the rest.
#ifndef NNCC_SCHEDULE_SHARES_H
#define NNCC_SCHEDULE_SHARES_H

#include "schedule/kernel.h"

// Makes the kernel store each of its totals as one of `count` shares, at the picked index, and gives the finisher.
Kernel *split_totals(Schedule *schedule, Routine *routine, Kernel *kernel, int64_t count);

// The rest is for splitting other sums.

// Values on their way from one kernel into another.
typedef struct {
  Arena *arena;
  Kernel *to;
  Value **copies; // by the original's id
} Copier;

Kernel *new_finisher(Arena *arena);
Copier begin_copying(Arena *arena, const Kernel *from, Kernel *to);
Value *copy_value(const Copier *copier, const Value *original);

Buffer *add_shares(Schedule *schedule, Routine *routine, const Node *sum, int64_t count);
void move_along(Access *access, int axis, int64_t stride);

// In the finisher, a reduction of the shares stands for the sum.
void gather_shares(const Copier *finisher, const Value *sum, Access *shares, Level level);

#endif
