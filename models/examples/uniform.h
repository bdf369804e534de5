// Random numbers for the examples' data. This is the generator of drand48, which Windows lacks.
#ifndef UNIFORM_H
#define UNIFORM_H

#include <stdint.h>

static uint64_t uniform_state;

static inline void seed_uniform(uint32_t seed) { uniform_state = (uint64_t)seed << 16 | 0x330e; }

static inline double uniform(void) {
  uniform_state = (uniform_state * 0x5deece66d + 0xb) & 0xffffffffffff;
  return (double)uniform_state * 0x1p-48;
}

#endif
