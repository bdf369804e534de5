// A clock that is cheap enough to read in a spin loop.
#ifndef NNCC_RUNTIME_PLATFORM_CLOCK_H
#define NNCC_RUNTIME_PLATFORM_CLOCK_H

#include "isa.h"

// A tick is about one cycle. Only differences mean anything.
static inline uint64_t read_ticks(void) { return read_cycle_counter(); }

#endif
