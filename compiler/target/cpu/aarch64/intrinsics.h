// The NEON instructions that LLVM would not find by itself.
#ifndef NNCC_TARGET_CPU_AARCH64_INTRINSICS_H
#define NNCC_TARGET_CPU_AARCH64_INTRINSICS_H

#include "codegen/ir.h"

extern const Intrinsics neon_intrinsics;

LLVMValueRef neon_add_bf16_pairs(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum);

#endif
