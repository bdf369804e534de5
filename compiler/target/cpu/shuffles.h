// Shuffle networks over several vectors.
#ifndef NNCC_TARGET_CPU_SHUFFLES_H
#define NNCC_TARGET_CPU_SHUFFLES_H

#include "codegen/emitter.h"

// Transposes `count` vectors of `count` lanes in place.
void transpose_vectors(const Emitter *e, LLVMValueRef *vectors, int count);

// Lane i of the result is the sum of the lanes of vectors[i]. There are as many vectors as each has lanes.
LLVMValueRef sum_each(const Emitter *e, LLVMValueRef *vectors, int count);

// Gives a0 b0 a1 b1 ... for vectors a and b, and likewise for any power of two. It overwrites `vectors`.
LLVMValueRef zip_vectors(Ir *ir, LLVMValueRef *vectors, int count);

#endif
