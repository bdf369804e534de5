// Random values as IR, with the definition in docs/numerics.md.
#ifndef NNCC_CODEGEN_RANDOM_H
#define NNCC_CODEGEN_RANDOM_H

#include "codegen/ir.h"
#include "graph/graph.h"

// A random node, on the values of its attributes and operands.
LLVMValueRef emit_random(Ir *ir, Op op, LLVMValueRef stream, LLVMValueRef draw, const LLVMValueRef *operands);

#endif
