#include "codegen/ir.h"

#include <assert.h>
#include <string.h>

Ir *ir_create(Arena *arena, const char *name, const char *data_layout) {
  LLVMContextRef context = LLVMContextCreate();
  Ir *ir = NEW(arena, Ir);
  *ir = (Ir){.arena = arena,
             .context = context,
             .module = LLVMModuleCreateWithNameInContext(name, context),
             .builder = LLVMCreateBuilderInContext(context),
             .i1 = LLVMInt1TypeInContext(context),
             .i8 = LLVMInt8TypeInContext(context),
             .i16 = LLVMInt16TypeInContext(context),
             .i32 = LLVMInt32TypeInContext(context),
             .i64 = LLVMInt64TypeInContext(context),
             .f32 = LLVMFloatTypeInContext(context),
             .f64 = LLVMDoubleTypeInContext(context),
             .pointer = LLVMPointerTypeInContext(context, 0),
             .none = LLVMVoidTypeInContext(context),
             .layout = LLVMCreateTargetData(data_layout)};
  ir->index = LLVMIntPtrTypeInContext(context, ir->layout);
  return ir;
}

void ir_destroy(Ir *ir) {
  LLVMDisposeTargetData(ir->layout);
  LLVMDisposeBuilder(ir->builder);
  LLVMDisposeModule(ir->module);
  LLVMContextDispose(ir->context);
}

LLVMTypeRef ir_type(const Ir *ir, Type type) {
  switch (type) {
  case TYPE_F32:
  case TYPE_F16:
  case TYPE_I8:
  case TYPE_BF16: return ir->f32;
  case TYPE_I32: return ir->i32;
  case TYPE_I64: return ir->i64;
  case TYPE_U8: return ir->i8;
  case TYPE_BOOL: return ir->i1;
  }
  __builtin_unreachable();
}

LLVMTypeRef ir_memory_type(const Ir *ir, Type type) {
  return type == TYPE_BOOL || type == TYPE_I8 ? ir->i8 : is_half(type) ? ir->i16 : ir_type(ir, type);
}

int ir_lanes(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMTypeRef ir_vector(LLVMTypeRef element, int lanes) {
  return lanes == 1 ? element : LLVMVectorType(element, (unsigned)lanes);
}

LLVMTypeRef ir_element_type(LLVMValueRef value) {
  return ir_lanes(value) == 1 ? LLVMTypeOf(value) : LLVMGetElementType(LLVMTypeOf(value));
}

LLVMValueRef ir_splat(Ir *ir, LLVMValueRef value, int lanes) {
  if (lanes == 1 || ir_lanes(value) > 1)
    return value;
  LLVMValueRef unset = LLVMGetPoison(ir_vector(LLVMTypeOf(value), lanes));
  LLVMValueRef first = LLVMBuildInsertElement(ir->builder, unset, value, ir_i32(ir, 0), "");
  return LLVMBuildShuffleVector(ir->builder, first, unset, LLVMConstNull(ir_vector(ir->i32, lanes)), "");
}

LLVMValueRef ir_i32(const Ir *ir, int64_t value) { return LLVMConstInt(ir->i32, (uint32_t)value, false); }
LLVMValueRef ir_i64(const Ir *ir, int64_t value) { return LLVMConstInt(ir->i64, (uint64_t)value, false); }
LLVMValueRef ir_index(const Ir *ir, int64_t value) { return LLVMConstInt(ir->index, (uint64_t)value, true); }

LLVMValueRef ir_resize(Ir *ir, LLVMValueRef number, LLVMTypeRef type) {
  return LLVMBuildIntCast2(ir->builder, number, type, false, "");
}

LLVMValueRef ir_constant(const Ir *ir, Type type, Scalar value) {
  if (is_float(type))
    return LLVMConstReal(ir_type(ir, type), value.real);
  return LLVMConstInt(ir_type(ir, type), (uint64_t)value.integer, value.integer < 0);
}

LLVMValueRef ir_intrinsic(Ir *ir, const char *name, int overload_count, LLVMTypeRef *overloads, int count,
                          LLVMValueRef *arguments) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  assert(id != 0 && "this LLVM lacks the intrinsic");
  return ir_call(ir, LLVMGetIntrinsicDeclaration(ir->module, id, overloads, (size_t)overload_count), count, arguments);
}

static LLVMAttributeRef named_attribute(Ir *ir, const char *name) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  assert(kind != 0 && "this LLVM lacks the attribute");
  return LLVMCreateEnumAttribute(ir->context, kind, 0);
}

LLVMValueRef ir_assembly(Ir *ir, LLVMTypeRef result, const char *text, const char *constraints, AssemblyKind kind,
                         int count, LLVMValueRef *arguments) {
  LLVMTypeRef *parameters = NEW_ARRAY(ir->arena, LLVMTypeRef, count);
  for (int i = 0; i < count; i++)
    parameters[i] = LLVMTypeOf(arguments[i]);
  LLVMTypeRef type = LLVMFunctionType(result, parameters, (unsigned)count, false);
  LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                       kind == ASSEMBLY_PINNED, false, LLVMInlineAsmDialectATT, false);
  LLVMValueRef call = LLVMBuildCall2(ir->builder, type, code, arguments, (unsigned)count, "");
  const char *attributes[] = {kind == ASSEMBLY_PINNED ? "convergent" : "memory", "nounwind", "willreturn"};
  for (int i = 0; i < COUNT_OF(attributes); i++) // a "memory" of 0 is none
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, named_attribute(ir, attributes[i]));
  return call;
}

LLVMValueRef ir_begin_function(Ir *ir, const char *name, LLVMTypeRef result, int count, LLVMTypeRef *parameters) {
  LLVMTypeRef type = LLVMFunctionType(result, parameters, (unsigned)count, false);
  LLVMValueRef function = LLVMAddFunction(ir->module, name, type);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  ir_set_attribute(ir, function, LLVMAttributeFunctionIndex, "nounwind");
  LLVMPositionBuilderAtEnd(ir->builder, LLVMAppendBasicBlockInContext(ir->context, function, "entry"));
  return function;
}

int64_t ir_count_instructions(LLVMValueRef function) {
  int64_t count = 0;
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
      count++;
  return count;
}

void ir_set_attribute(Ir *ir, LLVMValueRef function, LLVMAttributeIndex place, const char *name) {
  LLVMAddAttributeAtIndex(function, place, named_attribute(ir, name));
}

void ir_set_option(Ir *ir, LLVMValueRef function, const char *key, const char *value) {
  LLVMAddAttributeAtIndex(
      function, LLVMAttributeFunctionIndex,
      LLVMCreateStringAttribute(ir->context, key, (unsigned)strlen(key), value, (unsigned)strlen(value)));
}

LLVMValueRef ir_call(Ir *ir, LLVMValueRef function, int count, LLVMValueRef *arguments) {
  return LLVMBuildCall2(ir->builder, LLVMGlobalGetValueType(function), function, arguments, (unsigned)count, "");
}

LLVMValueRef ir_import(Ir *ir, const char *name, LLVMTypeRef result, int count, LLVMTypeRef *parameters) {
  LLVMValueRef known = LLVMGetNamedFunction(ir->module, name);
  return known ? known
               : LLVMAddFunction(ir->module, name, LLVMFunctionType(result, parameters, (unsigned)count, false));
}

LLVMValueRef ir_global(Ir *ir, const char *name, LLVMValueRef value, unsigned alignment, unsigned address_space) {
  uintptr_t key[] = {(uintptr_t)value, alignment, address_space}; // LLVM makes each constant once
  int place = map_number(ir->arena, &ir->global_places, key, sizeof(key));
  if (place < ir->globals.count)
    return ir->globals.items[place];
  LLVMValueRef global = LLVMAddGlobalInAddressSpace(ir->module, LLVMTypeOf(value), name, address_space);
  LLVMSetInitializer(global, value);
  LLVMSetGlobalConstant(global, true);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetAlignment(global, alignment);
  PUSH(ir->arena, ir->globals, global);
  return global;
}

LLVMValueRef ir_local(Ir *ir, LLVMTypeRef type) {
  LLVMBasicBlockRef here = LLVMGetInsertBlock(ir->builder);
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(here));
  LLVMPositionBuilder(ir->builder, entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef local = LLVMBuildAlloca(ir->builder, type, "");
  LLVMPositionBuilderAtEnd(ir->builder, here);
  return local;
}

LLVMValueRef ir_zeroed_local(Ir *ir, LLVMTypeRef type) {
  LLVMValueRef local = ir_local(ir, type);
  LLVMBuildStore(ir->builder, LLVMConstNull(type), local);
  return local;
}

LLVMValueRef ir_read_local(Ir *ir, LLVMValueRef local) {
  return LLVMBuildLoad2(ir->builder, LLVMGetAllocatedType(local), local, "");
}

LLVMValueRef ir_offset_bytes(Ir *ir, LLVMValueRef pointer, int64_t bytes) {
  return bytes ? LLVMBuildGEP2(ir->builder, ir->i8, pointer, (LLVMValueRef[]){ir_i64(ir, bytes)}, 1, "") : pointer;
}

LLVMValueRef ir_load_field(Ir *ir, LLVMTypeRef type, LLVMValueRef pointer, size_t offset) {
  return LLVMBuildLoad2(ir->builder, type, ir_offset_bytes(ir, pointer, (int64_t)offset), "");
}
