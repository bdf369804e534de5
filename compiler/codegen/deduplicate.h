// Function deduplication: finds functions with the same IR, so that LLVM compiles each only once.
//
//   before:  twelve equal layers have twelve kernels, each called with its layer's buffers
//   after:   one kernel is called twelve times
//
// Emitting IR takes a small part of the time that compiling it does, and comparing it stays right whatever an emitter
// comes to depend on.
#ifndef NNCC_CODEGEN_DEDUPLICATE_H
#define NNCC_CODEGEN_DEDUPLICATE_H

#include "codegen/ir.h"
#include "support/map.h"

typedef struct {
  LIST(LLVMValueRef) distinct;
  Map places; // in that list, by a function's key
} DistinctFunctions;

// Takes a finished function that nothing uses yet. If an earlier one is the same, deletes it and returns that one.
LLVMValueRef deduplicate(Ir *ir, DistinctFunctions *functions, LLVMValueRef function);

#endif
