// WebAssembly with 128-bit SIMD, for WASI and browsers.
#ifndef NNCC_TARGET_CPU_WASM_WASM_H
#define NNCC_TARGET_CPU_WASM_WASM_H

#include "target/cpu/cpu.h"

extern const Target wasm_target;

#endif
