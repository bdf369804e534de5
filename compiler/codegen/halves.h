// The narrow types. In memory they are i16 or i8; in registers, the f32 of the same value.
#ifndef NNCC_CODEGEN_HALVES_H
#define NNCC_CODEGEN_HALVES_H

#include "codegen/ir.h"

// To nearest, with ties to even.
LLVMValueRef round_to_half(Ir *ir, Type type, LLVMValueRef x);

LLVMValueRef half_from_bits(Ir *ir, Type type, LLVMValueRef bits);

// For bf16, x must be rounded already. For f16, it may be any f32.
LLVMValueRef half_to_bits(Ir *ir, Type type, LLVMValueRef x);

// The same for any narrow type, 8 bits included.
LLVMValueRef round_to_narrow(Ir *ir, Type type, LLVMValueRef x);
LLVMValueRef narrow_from_bits(Ir *ir, Type type, LLVMValueRef bits);
LLVMValueRef narrow_to_bits(Ir *ir, Type type, LLVMValueRef x);

#endif
