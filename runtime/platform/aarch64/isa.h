// What the headers of platform/ take from AArch64.
#ifndef NNCC_RUNTIME_PLATFORM_AARCH64_ISA_H
#define NNCC_RUNTIME_PLATFORM_AARCH64_ISA_H

#include <stdint.h>

#define ISA_NAME "AArch64"
#define ISA_TARGET NNCC_ABI_AARCH64

// FPCR in the low half, and the exception flags of FPSR in the high one.
typedef uint64_t FloatMode;

enum { IEEE_FLOAT_MODE = 0, STEP_FLOAT_MODE = 1 << 24 }; // FZ flushes both operands and results

static inline FloatMode get_float_mode(void) {
  uint64_t control = 0, status = 0;
  __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status));
  return control | status << 32;
}

static inline void set_float_mode(FloatMode mode) {
  __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(mode & UINT32_MAX), "r"(mode >> 32) : "memory");
}

// An application may read only the system's timer, which runs at anything from 19 MHz to 1 GHz.
static inline uint64_t read_cycle_counter(void) {
  const uint32_t typical_hertz = 2500000000;
  uint64_t ticks = 0, hertz = 0;
  __asm__ volatile("mrs %0, cntvct_el0\n\tmrs %1, cntfrq_el0" : "=r"(ticks), "=r"(hertz));
  return ticks * (typical_hertz / (uint32_t)hertz + 1);
}

// Most cores ignore `yield`. This one takes a few dozen cycles.
static inline void hint_spin_loop(void) { __asm__ volatile("isb"); }

#endif
