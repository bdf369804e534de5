// A function is serialized to a list of words, which is its key in a map. LLVM makes each type, constant and attribute
// once, so its address stands for it. A parameter, block or instruction is known by its place in the function.
#include "codegen/deduplicate.h"

typedef struct {
  Arena *arena;
  Map places;
  LIST(uintptr_t) words;
} Key;

static void add_word(Key *key, uintptr_t word) { PUSH(key->arena, key->words, word); }
static void add_address(Key *key, const void *address) { add_word(key, (uintptr_t)address); }

// A phi or a branch may mention a value before it is defined, so places go by the first mention.
static void add_value(Key *key, LLVMValueRef value) {
  if (!LLVMIsAInstruction(value) && !LLVMIsAArgument(value) && !LLVMValueIsBasicBlock(value)) {
    add_address(key, value);
    return;
  }
  int place = map_number(key->arena, &key->places, (void *)&value, sizeof(LLVMValueRef));
  add_word(key, 2 * (uintptr_t)place + 1); // odd, unlike an address
}

// Of a function or a call.
static void add_attributes(Key *key, LLVMValueRef owner, unsigned parameters) {
  bool is_call = LLVMIsACallInst(owner);
  for (int i = LLVMAttributeFunctionIndex; i <= (int)parameters; i++) {
    LLVMAttributeIndex place = (LLVMAttributeIndex)i;
    unsigned count = (is_call ? LLVMGetCallSiteAttributeCount : LLVMGetAttributeCountAtIndex)(owner, place);
    LLVMAttributeRef *attributes = NEW_ARRAY(key->arena, LLVMAttributeRef, count);
    (is_call ? LLVMGetCallSiteAttributes : LLVMGetAttributesAtIndex)(owner, place, attributes);
    add_word(key, count);
    for (unsigned a = 0; a < count; a++)
      add_address(key, attributes[a]);
  }
}

static void add_metadata(Key *key, LLVMValueRef instruction) {
  size_t count = 0;
  LLVMValueMetadataEntry *entries =
      LLVMHasMetadata(instruction) ? LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count) : NULL;
  add_word(key, count);
  for (unsigned i = 0; i < count; i++) {
    add_word(key, LLVMValueMetadataEntriesGetKind(entries, i));
    add_address(key, LLVMValueMetadataEntriesGetMetadata(entries, i));
  }
  LLVMDisposeValueMetadataEntries(entries);
}

// What an instruction holds apart from its type and operands.
static void add_details(Key *key, LLVMValueRef instruction) {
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
    add_word(key, (uintptr_t)LLVMGetNUW(instruction));
    add_word(key, (uintptr_t)LLVMGetNSW(instruction));
    break;
  case LLVMUDiv:
  case LLVMSDiv:
  case LLVMLShr:
  case LLVMAShr: add_word(key, (uintptr_t)LLVMGetExact(instruction)); break;
  case LLVMOr: add_word(key, (uintptr_t)LLVMGetIsDisjoint(instruction)); break;
  case LLVMZExt:
  case LLVMUIToFP: add_word(key, (uintptr_t)LLVMGetNNeg(instruction)); break;
  case LLVMICmp: add_word(key, LLVMGetICmpPredicate(instruction)); break;
  case LLVMFCmp: add_word(key, LLVMGetFCmpPredicate(instruction)); break;
  case LLVMAlloca:
    add_address(key, LLVMGetAllocatedType(instruction));
    add_word(key, LLVMGetAlignment(instruction));
    break;
  case LLVMLoad:
  case LLVMStore:
    add_word(key, LLVMGetAlignment(instruction));
    add_word(key, (uintptr_t)LLVMGetVolatile(instruction));
    add_word(key, LLVMGetOrdering(instruction));
    break;
  case LLVMGetElementPtr:
    add_address(key, LLVMGetGEPSourceElementType(instruction));
    add_word(key, LLVMGEPGetNoWrapFlags(instruction));
    break;
  case LLVMPHI:
    for (unsigned i = 0; i < LLVMCountIncoming(instruction); i++)
      add_value(key, LLVMBasicBlockAsValue(LLVMGetIncomingBlock(instruction, i)));
    break;
  case LLVMShuffleVector:
    for (unsigned i = 0; i < LLVMGetNumMaskElements(instruction); i++)
      add_word(key, (uintptr_t)LLVMGetMaskValue(instruction, i));
    break;
  case LLVMExtractValue:
  case LLVMInsertValue:
    add_word(key, LLVMGetNumIndices(instruction));
    for (unsigned i = 0; i < LLVMGetNumIndices(instruction); i++)
      add_word(key, LLVMGetIndices(instruction)[i]);
    break;
  case LLVMCall:
    add_address(key, LLVMGetCalledFunctionType(instruction));
    add_word(key, LLVMGetInstructionCallConv(instruction));
    add_attributes(key, instruction, LLVMGetNumArgOperands(instruction));
    break;
  default: add_address(key, instruction); // its details are unknown, so it equals no other
  }
}

static void add_instruction(Key *key, LLVMValueRef instruction) {
  int operands = LLVMGetNumOperands(instruction);
  add_value(key, instruction);
  add_word(key, LLVMGetInstructionOpcode(instruction));
  add_address(key, LLVMTypeOf(instruction));
  add_word(key, (uintptr_t)operands);
  for (int i = 0; i < operands; i++)
    add_value(key, LLVMGetOperand(instruction, (unsigned)i));
  add_word(key, LLVMCanValueUseFastMathFlags(instruction) ? LLVMGetFastMathFlags(instruction) : 0);
  add_metadata(key, instruction);
  add_details(key, instruction);
}

static void add_function(Key *key, LLVMValueRef function) {
  add_address(key, LLVMGlobalGetValueType(function));
  add_word(key, LLVMGetFunctionCallConv(function));
  add_attributes(key, function, LLVMCountParams(function));
  for (LLVMValueRef parameter = LLVMGetFirstParam(function); parameter; parameter = LLVMGetNextParam(parameter))
    add_value(key, parameter);
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block)) {
    add_value(key, LLVMBasicBlockAsValue(block));
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
      add_instruction(key, at);
  }
}

LLVMValueRef deduplicate(Ir *ir, DistinctFunctions *functions, LLVMValueRef function) {
  Key key = {.arena = arena_create()};
  add_function(&key, function);
  int place = map_number(ir->arena, &functions->places, key.words.items, (size_t)key.words.count * sizeof(uintptr_t));
  arena_destroy(key.arena);
  if (place == functions->distinct.count) {
    PUSH(ir->arena, functions->distinct, function);
    return function;
  }
  LLVMClearInsertionPosition(ir->builder);
  LLVMDeleteFunction(function);
  return functions->distinct.items[place];
}
