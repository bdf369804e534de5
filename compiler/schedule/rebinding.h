// Rebinding: a finished kernel runs on other buffers than those it was made for, as a function runs on other arguments.
//
//   before:  b = f(a)
//   after:   b#2 = f(a#2)
//
// The copy shares the kernel's values and the target's decisions, so it has the same code and gives the same bits.
#ifndef NNCC_SCHEDULE_REBINDING_H
#define NNCC_SCHEDULE_REBINDING_H

#include "schedule/schedule.h"

// `actual` has a buffer of the same layout, or NULL for no change, by the id of each that the step accesses.
Step rebind_step(Arena *arena, Step step, Buffer *const *actual, bool is_repeat);

// The buffer that the kernel reads or writes where one of its own accesses names this one. Only its address
// counts: where a map has overwritten its input, the type is still the input's.
Buffer *actual_buffer(const Kernel *kernel, const Buffer *formal);

static inline bool is_repeat(Step step) { return step.kernel->rebinding && step.kernel->rebinding->is_repeat; }

#endif
