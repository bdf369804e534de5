// A function is spelt as a list of words. LLVM makes each type, constant and attribute once, so its address stands for
// it. A parameter, block or instruction is known by its place in the function.
#include "codegen/deduplicate.h"

typedef struct {
  Arena *arena;
  Map places;
  LIST(uintptr_t) words;
} Spelling;

static void say(Spelling *s, uintptr_t word) { PUSH(s->arena, s->words, word); }
static void say_address(Spelling *s, const void *address) { say(s, (uintptr_t)address); }

// A phi or a branch may mention a value before it is defined, so places go by the first mention.
static void say_value(Spelling *s, LLVMValueRef value) {
  if (!LLVMIsAInstruction(value) && !LLVMIsAArgument(value) && !LLVMValueIsBasicBlock(value)) {
    say_address(s, value);
    return;
  }
  int place = map_number(s->arena, &s->places, (void *)&value, sizeof(LLVMValueRef));
  say(s, 2 * (uintptr_t)place + 1); // odd, unlike an address
}

// Of a function or a call.
static void say_attributes(Spelling *s, LLVMValueRef owner, unsigned parameters) {
  bool is_call = LLVMIsACallInst(owner);
  for (int i = LLVMAttributeFunctionIndex; i <= (int)parameters; i++) {
    LLVMAttributeIndex place = (LLVMAttributeIndex)i;
    unsigned count = (is_call ? LLVMGetCallSiteAttributeCount : LLVMGetAttributeCountAtIndex)(owner, place);
    LLVMAttributeRef *attributes = NEW_ARRAY(s->arena, LLVMAttributeRef, count);
    (is_call ? LLVMGetCallSiteAttributes : LLVMGetAttributesAtIndex)(owner, place, attributes);
    say(s, count);
    for (unsigned a = 0; a < count; a++)
      say_address(s, attributes[a]);
  }
}

static void say_metadata(Spelling *s, LLVMValueRef instruction) {
  size_t count = 0;
  LLVMValueMetadataEntry *entries =
      LLVMHasMetadata(instruction) ? LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count) : NULL;
  say(s, count);
  for (unsigned i = 0; i < count; i++) {
    say(s, LLVMValueMetadataEntriesGetKind(entries, i));
    say_address(s, LLVMValueMetadataEntriesGetMetadata(entries, i));
  }
  LLVMDisposeValueMetadataEntries(entries);
}

// What an instruction holds apart from its type and operands.
static void say_details(Spelling *s, LLVMValueRef instruction) {
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMRet:
  case LLVMBr:
  case LLVMSwitch:
  case LLVMUnreachable:
  case LLVMFNeg:
  case LLVMFAdd:
  case LLVMFSub:
  case LLVMFMul:
  case LLVMFDiv:
  case LLVMURem:
  case LLVMSRem:
  case LLVMAnd:
  case LLVMXor:
  case LLVMSExt:
  case LLVMFPToUI:
  case LLVMFPToSI:
  case LLVMSIToFP:
  case LLVMFPTrunc:
  case LLVMFPExt:
  case LLVMPtrToInt:
  case LLVMIntToPtr:
  case LLVMBitCast:
  case LLVMAddrSpaceCast:
  case LLVMSelect:
  case LLVMFreeze:
  case LLVMExtractElement:
  case LLVMInsertElement: break;
  case LLVMAdd:
  case LLVMSub:
  case LLVMMul:
  case LLVMShl:
  case LLVMTrunc:
    say(s, (uintptr_t)LLVMGetNUW(instruction));
    say(s, (uintptr_t)LLVMGetNSW(instruction));
    break;
  case LLVMUDiv:
  case LLVMSDiv:
  case LLVMLShr:
  case LLVMAShr: say(s, (uintptr_t)LLVMGetExact(instruction)); break;
  case LLVMOr: say(s, (uintptr_t)LLVMGetIsDisjoint(instruction)); break;
  case LLVMZExt:
  case LLVMUIToFP: say(s, (uintptr_t)LLVMGetNNeg(instruction)); break;
  case LLVMICmp: say(s, LLVMGetICmpPredicate(instruction)); break;
  case LLVMFCmp: say(s, LLVMGetFCmpPredicate(instruction)); break;
  case LLVMAlloca:
    say_address(s, LLVMGetAllocatedType(instruction));
    say(s, LLVMGetAlignment(instruction));
    break;
  case LLVMLoad:
  case LLVMStore:
    say(s, LLVMGetAlignment(instruction));
    say(s, (uintptr_t)LLVMGetVolatile(instruction));
    say(s, LLVMGetOrdering(instruction));
    break;
  case LLVMGetElementPtr:
    say_address(s, LLVMGetGEPSourceElementType(instruction));
    say(s, LLVMGEPGetNoWrapFlags(instruction));
    break;
  case LLVMPHI:
    for (unsigned i = 0; i < LLVMCountIncoming(instruction); i++)
      say_value(s, LLVMBasicBlockAsValue(LLVMGetIncomingBlock(instruction, i)));
    break;
  case LLVMShuffleVector:
    for (unsigned i = 0; i < LLVMGetNumMaskElements(instruction); i++)
      say(s, (uintptr_t)LLVMGetMaskValue(instruction, i));
    break;
  case LLVMExtractValue:
  case LLVMInsertValue:
    say(s, LLVMGetNumIndices(instruction));
    for (unsigned i = 0; i < LLVMGetNumIndices(instruction); i++)
      say(s, LLVMGetIndices(instruction)[i]);
    break;
  case LLVMCall:
    say_address(s, LLVMGetCalledFunctionType(instruction));
    say(s, LLVMGetInstructionCallConv(instruction));
    say_attributes(s, instruction, LLVMGetNumArgOperands(instruction));
    break;
  default: say_address(s, instruction); // its details are unknown, so it equals no other
  }
}

static void say_instruction(Spelling *s, LLVMValueRef instruction) {
  int operands = LLVMGetNumOperands(instruction);
  say_value(s, instruction);
  say(s, LLVMGetInstructionOpcode(instruction));
  say_address(s, LLVMTypeOf(instruction));
  say(s, (uintptr_t)operands);
  for (int i = 0; i < operands; i++)
    say_value(s, LLVMGetOperand(instruction, (unsigned)i));
  say(s, LLVMCanValueUseFastMathFlags(instruction) ? LLVMGetFastMathFlags(instruction) : 0);
  say_metadata(s, instruction);
  say_details(s, instruction);
}

static void say_function(Spelling *s, LLVMValueRef function) {
  say_address(s, LLVMGlobalGetValueType(function));
  say(s, LLVMGetFunctionCallConv(function));
  say_attributes(s, function, LLVMCountParams(function));
  for (LLVMValueRef parameter = LLVMGetFirstParam(function); parameter; parameter = LLVMGetNextParam(parameter))
    say_value(s, parameter);
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block)) {
    say_value(s, LLVMBasicBlockAsValue(block));
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
      say_instruction(s, at);
  }
}

LLVMValueRef deduplicate(Ir *ir, DistinctFunctions *twins, LLVMValueRef function) {
  Spelling s = {.arena = arena_create()};
  say_function(&s, function);
  int place = map_number(ir->arena, &twins->places, s.words.items, (size_t)s.words.count * sizeof(uintptr_t));
  arena_destroy(s.arena);
  if (place == twins->distinct.count) {
    PUSH(ir->arena, twins->distinct, function);
    return function;
  }
  LLVMClearInsertionPosition(ir->builder);
  LLVMDeleteFunction(function);
  return twins->distinct.items[place];
}
