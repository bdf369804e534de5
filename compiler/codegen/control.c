#include "codegen/control.h"

static LLVMBasicBlockRef add_block(Ir *ir, const char *name) {
  return LLVMAppendBasicBlockInContext(ir->context, LLVMGetBasicBlockParent(LLVMGetInsertBlock(ir->builder)), name);
}

Branch begin_if(Ir *ir, LLVMValueRef condition) {
  if (!condition || (LLVMIsAConstantInt(condition) && LLVMConstIntGetZExtValue(condition)))
    return (Branch){NULL};
  LLVMBasicBlockRef then = add_block(ir, "then"), after = add_block(ir, "after");
  LLVMBuildCondBr(ir->builder, condition, then, after);
  LLVMPositionBuilderAtEnd(ir->builder, then);
  return (Branch){after};
}

void end_if(Ir *ir, Branch branch) {
  if (!branch.after)
    return;
  LLVMMoveBasicBlockAfter(branch.after, LLVMGetInsertBlock(ir->builder));
  LLVMBuildBr(ir->builder, branch.after);
  LLVMPositionBuilderAtEnd(ir->builder, branch.after);
}

Loop begin_loop(Ir *ir, LLVMValueRef begin, LLVMValueRef end, int64_t step) {
  Loop loop = {.index = begin, .end = end, .step = step, .guard = begin_if(ir, index_less(ir, begin, end))};
  if (LLVMIsAConstantInt(begin) && LLVMIsAConstantInt(end) &&
      LLVMConstIntGetSExtValue(end) - LLVMConstIntGetSExtValue(begin) <= step)
    return loop;
  LLVMBasicBlockRef before = LLVMGetInsertBlock(ir->builder);
  loop.body = add_block(ir, "loop");
  LLVMBuildBr(ir->builder, loop.body);
  LLVMPositionBuilderAtEnd(ir->builder, loop.body);
  loop.index = LLVMBuildPhi(ir->builder, LLVMTypeOf(begin), "index");
  LLVMAddIncoming(loop.index, &begin, &before, 1);
  return loop;
}

void end_loop(Ir *ir, const Loop *loop) {
  if (loop->body) {
    LLVMValueRef next = index_plus(ir, loop->index, loop->step);
    LLVMBasicBlockRef last = LLVMGetInsertBlock(ir->builder), done = add_block(ir, "done");
    LLVMAddIncoming(loop->index, &next, &last, 1);
    LLVMBuildCondBr(ir->builder, index_less(ir, next, loop->end), loop->body, done);
    LLVMPositionBuilderAtEnd(ir->builder, done);
  }
  end_if(ir, loop->guard);
}

While begin_while(Ir *ir) {
  While loop = {.start = add_block(ir, "while")};
  loop.done = add_block(ir, "done");
  LLVMBuildBr(ir->builder, loop.start);
  LLVMPositionBuilderAtEnd(ir->builder, loop.start);
  return loop;
}

void continue_if(Ir *ir, While loop, LLVMValueRef condition) {
  LLVMBasicBlockRef then = add_block(ir, "then");
  LLVMBuildCondBr(ir->builder, condition, then, loop.done);
  LLVMPositionBuilderAtEnd(ir->builder, then);
}

void end_while(Ir *ir, While loop) {
  LLVMMoveBasicBlockAfter(loop.done, LLVMGetInsertBlock(ir->builder));
  LLVMBuildBr(ir->builder, loop.start);
  LLVMPositionBuilderAtEnd(ir->builder, loop.done);
}

LLVMValueRef index_add(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return LLVMIsNull(a) ? b : LLVMIsNull(b) ? a : LLVMBuildNSWAdd(ir->builder, a, b, "");
}

LLVMValueRef index_plus(Ir *ir, LLVMValueRef index, int64_t amount) {
  return index_add(ir, index, ir_index(ir, amount));
}

LLVMValueRef index_times(Ir *ir, LLVMValueRef index, int64_t factor) {
  return factor == 1 ? index : LLVMBuildNSWMul(ir->builder, index, ir_index(ir, factor), "");
}

LLVMValueRef index_over(Ir *ir, LLVMValueRef index, int64_t divisor) {
  return divisor == 1 ? index : LLVMBuildUDiv(ir->builder, index, ir_index(ir, divisor), "");
}

LLVMValueRef index_modulo(Ir *ir, LLVMValueRef index, int64_t divisor) {
  return divisor == 1 ? ir_index(ir, 0) : LLVMBuildURem(ir->builder, index, ir_index(ir, divisor), "");
}

LLVMValueRef index_min(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildSelect(ir->builder, index_less(ir, a, b), a, b, "");
}

LLVMValueRef index_max(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildSelect(ir->builder, index_less(ir, a, b), b, a, "");
}

LLVMValueRef index_less(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildICmp(ir->builder, LLVMIntSLT, a, b, "");
}

LLVMValueRef index_below(Ir *ir, LLVMValueRef index, int64_t limit) {
  return index_less(ir, index, ir_index(ir, limit));
}

LLVMValueRef both(Ir *ir, LLVMValueRef a, LLVMValueRef b) {
  return !a ? b : !b ? a : LLVMBuildAnd(ir->builder, a, b, "");
}
