// The software prefetch instruction, and the test for whether it is worth issuing.
#ifndef NNCC_TARGET_CPU_PREFETCH_H
#define NNCC_TARGET_CPU_PREFETCH_H

#include "codegen/emitter.h"

typedef enum { INTO_L2 = 2, INTO_L1 = 3 } Locality; // as llvm.prefetch numbers them

void prefetch(Ir *ir, LLVMValueRef address, int64_t bytes_ahead, Locality locality);

// Whether the buffer is too large to be in cache already.
bool is_likely_uncached(const Emitter *e, const Access *access);

// What a product touches besides its operands. An update reads and writes the same memory, which comes once.
AccessList epilogue_accesses(Emitter *e);

#endif
