#include "target/cpu/thumb/fences.h"

#include "codegen/arithmetic.h"

static bool is_from_integers(LLVMValueRef x) { return LLVMIsASIToFPInst(x) || LLVMIsAUIToFPInst(x); }

static void fence_operands(Ir *ir, LLVMValueRef user) {
  bool fences_all = LLVMIsAFCmpInst(user) || LLVMIsAFPToSIInst(user) || LLVMIsAFPToUIInst(user);
  for (int i = 0; (fences_all || LLVMIsABinaryOperator(user)) && i < LLVMGetNumOperands(user); i++) {
    LLVMValueRef operand = LLVMGetOperand(user, (unsigned)i);
    if (ir_lanes(operand) == 1 || !(fences_all || is_from_integers(operand)))
      continue;
    LLVMPositionBuilderBefore(ir->builder, user);
    LLVMSetOperand(user, (unsigned)i, intrinsic(ir, "llvm.arithmetic.fence", 1, &operand));
  }
}

void fence_vectors(Ir *ir) {
  for (LLVMValueRef function = LLVMGetFirstFunction(ir->module); function; function = LLVMGetNextFunction(function))
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
      for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
        fence_operands(ir, at);
}
