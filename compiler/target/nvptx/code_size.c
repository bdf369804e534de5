// Loop unrolling under a budget of code size. A persistent kernel runs through all its code in every step. If that is
// more than the instruction cache holds, each line is evicted before it is needed again, which costs more than
// unrolling saves. So the kernels are emitted on trial, with less and less unrolling, until they fit:
//
//   as mapped, and further by ptxas;  as mapped;  at most twice;  not at all
#include "target/nvptx/code_size.h"

#include <limits.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

enum {
  CODE_BUDGET_BYTES = 96 * 1024, // of a cache of about 128 KB, which also holds constants
  // The bytes of SASS for an LLVM instruction as emitted, from ptxas 13 on the models under models/.
  BYTES_UNROLLED_BY_ASSEMBLER = 15,
  BYTES_ROLLED = 10,
};

static const Unrolling unrollings[] = {{INT_MAX, true}, {INT_MAX, false}, {2, false}, {1, false}};

static int64_t estimate_bytes(Launch launch, KernelsEmitter *emit, Unrolling unrolling) {
  Ir *ir = launch.ir;
  LLVMTypeRef pointer = LLVMPointerTypeInContext(ir->context, GLOBAL_MEMORY);
  LLVMValueRef trial = begin_inlined_function(ir, "trial", 2, (LLVMTypeRef[]){pointer, ir->i32});
  launch.state = launch.scratch = launch.run = LLVMGetParam(trial, 0);
  launch.argument = LLVMGetParam(trial, 1);
  emit(&launch, unrolling);
  int64_t count = ir_count_instructions(trial);
  LLVMClearInsertionPosition(ir->builder);
  LLVMDeleteFunction(trial);
  return count * (unrolling.by_assembler ? BYTES_UNROLLED_BY_ASSEMBLER : BYTES_ROLLED);
}

// An unrolling costs its place in the list, and more than any place if it does not fit. The last is taken to fit.
Unrolling choose_unrolling(const Module *module, const Routine *routine, const Addresses *addresses,
                           KernelsEmitter *emit) {
  Launch launch = {
      .module = module, .ir = module->ir, .routine = routine, .addresses = addresses, .threads = PERSISTENT_THREADS};
  double costs[COUNT_OF(unrollings)];
  bool fits = false;
  for (int i = 0; i < COUNT_OF(unrollings); i++) {
    fits = fits || i == COUNT_OF(unrollings) - 1 || estimate_bytes(launch, emit, unrollings[i]) <= CODE_BUDGET_BYTES;
    costs[i] = fits ? i + 1 : COUNT_OF(unrollings) + 1;
  }
  return unrollings[choose_among(module->schedule->processor->chooser, UNTUNED, COUNT_OF(unrollings), costs)];
}

// A loop's metadata starts with itself.
static LLVMValueRef rolled_loop(Ir *ir) {
  static const char option[] = "llvm.loop.unroll.disable";
  LLVMMetadataRef name = LLVMMDStringInContext2(ir->context, option, strlen(option));
  LLVMMetadataRef fields[] = {LLVMTemporaryMDNode(ir->context, NULL, 0), LLVMMDNodeInContext2(ir->context, &name, 1)};
  LLVMMetadataRef loop = LLVMMDNodeInContext2(ir->context, fields, COUNT_OF(fields));
  LLVMMetadataReplaceAllUsesWith(fields[0], loop);
  return LLVMMetadataAsValue(ir->context, loop);
}

// As end_loop builds it: a conditional branch whose first way leads to the phi of the index.
static bool is_back_edge(LLVMValueRef branch) {
  return LLVMGetNumSuccessors(branch) == 2 && LLVMIsAPHINode(LLVMGetFirstInstruction(LLVMGetSuccessor(branch, 0)));
}

void keep_loops_rolled(Ir *ir, LLVMValueRef function) {
  static const char kind[] = "llvm.loop";
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
    if (is_back_edge(LLVMGetBasicBlockTerminator(block)))
      LLVMSetMetadata(LLVMGetBasicBlockTerminator(block), LLVMGetMDKindIDInContext(ir->context, kind, strlen(kind)),
                      rolled_loop(ir));
}
