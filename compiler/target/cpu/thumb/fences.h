// Works round two faults that LLVM 19 has with Helium. It turns a comparison with a broadcast or with zero round, so
// that a NaN passes it. And it merges a power of two into a conversion, and then may encode a register in its place.
#ifndef NNCC_TARGET_CPU_THUMB_FENCES_H
#define NNCC_TARGET_CPU_THUMB_FENCES_H

#include "codegen/ir.h"

// Hides from the back end what the floats are that a vector comparison or conversion takes or gives.
void fence_vectors(Ir *ir);

#endif
