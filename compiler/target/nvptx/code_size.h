// How far the loops of a persistent kernel are unrolled, so that a whole step stays in the instruction cache.
#ifndef NNCC_TARGET_NVPTX_CODE_SIZE_H
#define NNCC_TARGET_NVPTX_CODE_SIZE_H

#include "target/nvptx/launch.h"

typedef struct {
  int most_copies;   // of a loop's body, whatever the kernel's mapping says
  bool by_assembler; // ptxas may unroll the loops further
} Unrolling;

// Emits the routine's kernels where the builder is, for as many rows as the launch's `argument`.
typedef void KernelsEmitter(const Launch *launch, Unrolling unrolling);

// The most that fits. It leaves the builder nowhere.
Unrolling choose_unrolling(const Module *module, const Routine *routine, const Addresses *addresses,
                           KernelsEmitter *emit);

// Marks each of the function's loops with `.pragma "nounroll"`.
void keep_loops_rolled(Ir *ir, LLVMValueRef function);

#endif
