// Memoization of kernels. The layers of a deep model have the same kernels, and writing each one's IR only to find it a
// duplicate would take half of the compile time. Kernels with one signature have the same IR, so only the first is
// emitted.
#ifndef NNCC_TARGET_CPU_SIGNATURE_H
#define NNCC_TARGET_CPU_SIGNATURE_H

#include "codegen/emitter.h"
#include "support/map.h"

// Numbers the signature of a new emitter's step, from 0 in the order of first use.
int number_signature(Map *signatures, const Emitter *e, Step step);

#endif
