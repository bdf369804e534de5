// Finds functions with the same IR, so that LLVM compiles each only once. Emitting IR takes a small part of the time
// that compiling it does, and comparing it stays right whatever an emitter comes to depend on.
#ifndef NNCC_CODEGEN_TWINS_H
#define NNCC_CODEGEN_TWINS_H

#include "codegen/ir.h"
#include "support/map.h"

typedef struct {
  LIST(LLVMValueRef) distinct;
  Map places; // in that list, by a function's spelling
} Twins;

// Takes a finished function that nothing uses yet. If an earlier one is the same, deletes it and returns that one.
LLVMValueRef keep_first_twin(Ir *ir, Twins *twins, LLVMValueRef function);

#endif
