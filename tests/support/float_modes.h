// Floating-point modes for tests, as the processor's register holds them.
#ifndef NNCC_TESTS_SUPPORT_FLOAT_MODES_H
#define NNCC_TESTS_SUPPORT_FLOAT_MODES_H

#include "isa.h"

#include <stdbool.h>

#if defined(__x86_64__)
#define FLUSHING_MODE 0x9fc0U      // that of a step
#define ROUNDING_DOWN_MODE 0x3f80U // with no trap
#define ROUNDING_UP_MODE 0xdfc0U   // and flushing
#define HARSH_MODE 0xe048U         // truncates, flushes and traps, and has seen an overflow
#define EXCEPTION_FLAGS 0x3fU
#define HAS_X86_FEATURE(name) __builtin_cpu_supports(name)
#else // most cores cannot trap
#define FLUSHING_MODE 0x1000000UL
#define ROUNDING_DOWN_MODE 0x800000UL
#define ROUNDING_UP_MODE 0x1400000UL
#define HARSH_MODE 0x401c00000UL
#define EXCEPTION_FLAGS 0xff00000000UL
#define HAS_X86_FEATURE(name) false
#endif

static inline FloatMode float_controls(void) { return get_float_mode() & ~EXCEPTION_FLAGS; }

#endif
