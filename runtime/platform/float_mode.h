// The floating-point mode (MXCSR) that generated code expects, and the way back to the caller's.
#ifndef NNCC_RUNTIME_PLATFORM_FLOAT_MODE_H
#define NNCC_RUNTIME_PLATFORM_FLOAT_MODE_H

#include <stdint.h>

typedef uint32_t FloatMode;

// Not _mm_setcsr, across which the C compiler may move the loads and stores of arithmetic.
static inline void set_float_mode(FloatMode mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

enum { DENORMALS_ARE_ZERO = 0x40, EXCEPTIONS_MASKED = 0x1f80, FLUSH_TO_ZERO = 0x8000 };

// Gives the mode to restore, with its exception flags.
static inline FloatMode enter_float_mode(FloatMode mode) {
  FloatMode before = 0;
  __asm__ volatile("stmxcsr %0" : "=m"(before));
  set_float_mode(mode);
  return before;
}

static inline FloatMode enter_step_mode(void) {
  return enter_float_mode(DENORMALS_ARE_ZERO | EXCEPTIONS_MASKED | FLUSH_TO_ZERO);
}

#endif
