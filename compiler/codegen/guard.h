// A kernel that only makes a conditional update is skipped by a branch, so that no element pays for a select.
//
//   before:  for each i: w[i] = select(is_good, w[i] - g[i], w[i])
//   after:   if is_good: for each i: w[i] = w[i] - g[i]
#ifndef NNCC_CODEGEN_GUARD_H
#define NNCC_CODEGEN_GUARD_H

#include "codegen/emitter.h"

// Loads the kernel's guard, and lets the emitter assume from here on that it holds. NULL if there is none.
LLVMValueRef emit_guard(Emitter *e);

#endif
