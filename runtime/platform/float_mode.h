// The processor's floating-point mode. Each function gives the mode before, with its exception flags, for
// set_float_mode to restore.
#ifndef NNCC_RUNTIME_PLATFORM_FLOAT_MODE_H
#define NNCC_RUNTIME_PLATFORM_FLOAT_MODE_H

#include "isa.h"

static inline FloatMode enter_float_mode(FloatMode mode) {
  FloatMode before = get_float_mode();
  set_float_mode(mode);
  return before;
}

// Rounding is to nearest, and exceptions are masked.
static inline FloatMode enter_ieee_mode(void) { return enter_float_mode(IEEE_FLOAT_MODE); }

// What generated code expects: the same, with denormals flushed to zero.
static inline FloatMode enter_step_mode(void) { return enter_float_mode(STEP_FLOAT_MODE); }

#endif
