// A row kernel passes over each row once for each reduction that needs the one before, and stores the elements in the
// last pass. A nest does the same one level up: it passes over the rows that make one result.
#ifndef NNCC_SCHEDULE_PASSES_H
#define NNCC_SCHEDULE_PASSES_H

#include "schedule/kernel.h"

typedef struct {
  Level level; // of what it passes over
  int *ready;  // by the value's id: the number of passes that it needs
  int count, current;
} Passes;

Passes plan_passes(Arena *arena, const Kernel *kernel, Level level);

// Whether the current pass makes this reduction.
bool ends_in_this_pass(const Passes *passes, const Value *value);

// Whether the value is one for the whole pass, and can be computed before it.
bool precedes_this_pass(const Passes *passes, const Value *value);

static inline bool is_last_pass(const Passes *passes) { return passes->current == passes->count - 1; }

#endif
