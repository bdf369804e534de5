// The maths functions of f32 scalars or vectors, as straight-line IR. docs/numerics.md has their errors.
#ifndef NNCC_CODEGEN_MATHS_H
#define NNCC_CODEGEN_MATHS_H

#include "codegen/ir.h"

// Infinities, zeros and NaN give what C's functions give.
LLVMValueRef emit_exp(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_expm1(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_log(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_log1p(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_tanh(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_erf(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_sin(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_cos(Ir *ir, LLVMValueRef x);
LLVMValueRef emit_pow(Ir *ir, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef emit_atan2(Ir *ir, LLVMValueRef y, LLVMValueRef x);
LLVMValueRef emit_fmod(Ir *ir, LLVMValueRef x, LLVMValueRef y);

// Cheaper, where the argument's range is known.
LLVMValueRef emit_log_of_positive(Ir *ir, LLVMValueRef x); // and finite
LLVMValueRef emit_cos_of_turns(Ir *ir, LLVMValueRef t);    // cos(2 pi t), for a multiple of 2^-24 in [0, 1]

#endif
