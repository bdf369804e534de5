// Loops, branches and index arithmetic, for every target.
#ifndef NNCC_CODEGEN_CONTROL_H
#define NNCC_CODEGEN_CONTROL_H

#include "codegen/ir.h"

// What is built between begin_if and end_if runs only if the condition holds, or is NULL.
typedef struct {
  LLVMBasicBlockRef after;
} Branch;

Branch begin_if(Ir *ir, LLVMValueRef condition);
void end_if(Ir *ir, Branch branch);

// for (index = begin; index < end; index += step)
typedef struct {
  LLVMValueRef index, end;
  int64_t step;
  LLVMBasicBlockRef body; // NULL if there is just one iteration
  Branch guard;
} Loop;

Loop begin_loop(Ir *ir, LLVMValueRef begin, LLVMValueRef end, int64_t step);
void end_loop(Ir *ir, const Loop *loop);

// while (true), with a `break` at each continue_if whose condition is false
typedef struct {
  LLVMBasicBlockRef start, done;
} While;

While begin_while(Ir *ir);
void continue_if(Ir *ir, While loop, LLVMValueRef condition);
void end_while(Ir *ir, While loop);

LLVMValueRef index_add(Ir *ir, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef index_plus(Ir *ir, LLVMValueRef index, int64_t amount);
LLVMValueRef index_times(Ir *ir, LLVMValueRef index, int64_t factor);
LLVMValueRef index_over(Ir *ir, LLVMValueRef index, int64_t divisor); // unsigned
LLVMValueRef index_modulo(Ir *ir, LLVMValueRef index, int64_t divisor);
LLVMValueRef index_min(Ir *ir, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef index_max(Ir *ir, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef index_less(Ir *ir, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef index_below(Ir *ir, LLVMValueRef index, int64_t limit);

// Of two conditions. Either may be NULL, which is true.
LLVMValueRef both(Ir *ir, LLVMValueRef a, LLVMValueRef b);

#endif
