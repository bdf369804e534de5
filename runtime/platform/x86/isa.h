// What the headers of platform/ take from an instruction set. Each one's folder has a file of this name.
#ifndef NNCC_RUNTIME_PLATFORM_X86_ISA_H
#define NNCC_RUNTIME_PLATFORM_X86_ISA_H

#include <stdint.h>

#define ISA_NAME "x86-64"
#define ISA_TARGET NNCC_ABI_X86

// The MXCSR register.
typedef uint32_t FloatMode;

enum { DENORMALS_ARE_ZERO = 0x40, EXCEPTIONS_MASKED = 0x1f80, FLUSH_TO_ZERO = 0x8000 };
enum { IEEE_FLOAT_MODE = EXCEPTIONS_MASKED, STEP_FLOAT_MODE = EXCEPTIONS_MASKED | DENORMALS_ARE_ZERO | FLUSH_TO_ZERO };

static inline FloatMode get_float_mode(void) {
  FloatMode mode = 0;
  __asm__ volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

// Not _mm_setcsr, across which the C compiler may move the loads and stores of arithmetic.
static inline void set_float_mode(FloatMode mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

static inline uint64_t read_cycle_counter(void) { return __builtin_ia32_rdtsc(); }

static inline void hint_spin_loop(void) { __builtin_ia32_pause(); }

#endif
