// The x86 instructions that LLVM would not find by itself.
#ifndef NNCC_TARGET_CPU_X86_INTRINSICS_H
#define NNCC_TARGET_CPU_X86_INTRINSICS_H

#include "codegen/ir.h"

extern const Intrinsics avx2_intrinsics, avx512_intrinsics;

LLVMValueRef avx512_add_bf16_pairs(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum);

#endif
