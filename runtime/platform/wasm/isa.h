// What the headers of platform/ take from WebAssembly.
#ifndef NNCC_RUNTIME_PLATFORM_WASM_ISA_H
#define NNCC_RUNTIME_PLATFORM_WASM_ISA_H

#include <stdint.h>

#define ISA_NAME "wasm32"
#define ISA_TARGET NNCC_ABI_WASM

// There is one mode, which keeps denormals.
typedef int FloatMode;

enum { IEEE_FLOAT_MODE, STEP_FLOAT_MODE = IEEE_FLOAT_MODE };

static inline FloatMode get_float_mode(void) { return IEEE_FLOAT_MODE; }
static inline void set_float_mode(FloatMode mode) { (void)mode; }

// Only threads need these.
static inline uint64_t read_cycle_counter(void) { return 0; }
static inline void hint_spin_loop(void) {}

#endif
