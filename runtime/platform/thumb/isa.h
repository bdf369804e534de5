// What the headers of platform/ take from Cortex-M.
#ifndef NNCC_RUNTIME_PLATFORM_THUMB_ISA_H
#define NNCC_RUNTIME_PLATFORM_THUMB_ISA_H

#include <stdint.h>

#define ISA_NAME "Cortex-M"
#define ISA_TARGET NNCC_ABI_THUMB

// The FPSCR register.
typedef uint32_t FloatMode;

// With Helium, an LTPSIZE of 4 says that no loop is predicated. Other cores ignore that field.
enum { IEEE_FLOAT_MODE = 4 << 16, STEP_FLOAT_MODE = IEEE_FLOAT_MODE | 1 << 24 };

static inline FloatMode get_float_mode(void) {
  FloatMode mode = 0;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
  return mode;
}

static inline void set_float_mode(FloatMode mode) { __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory"); }

// Only threads need these.
static inline uint64_t read_cycle_counter(void) { return 0; }
static inline void hint_spin_loop(void) {}

#endif
