// Operations whose slope may be infinite or NaN where the loss and the data are finite, as that of sqrt is at 0.
#ifndef NNCC_DSL_TRAINING_POLES_H
#define NNCC_DSL_TRAINING_POLES_H

#include "dsl/call.h"

typedef struct {
  double low, high;
} Range;

// Of every node of the current function, by id.
Range *find_ranges(Arena *arena);

// Whether the operands' ranges let the node's slope have a pole.
bool may_have_pole(const Node *x, const Range *ranges);

// For an exponential.
bool may_overflow(const Node *x, const Range *ranges);

#endif
