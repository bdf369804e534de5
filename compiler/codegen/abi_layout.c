#include "codegen/abi_layout.h"

#include "support/diagnostic.h"

#include <string.h>

typedef enum { MEMBER_I32, MEMBER_I64, MEMBER_F32, MEMBER_DIMS, MEMBER_SIZES, MEMBER_POINTER } MemberKind;

typedef struct {
  const char *record, *name;
  MemberKind kind;
} Member;

// The header gives each member's kind, and LLVM's data layout then gives its place.
// clang-format off
#define KIND_OF(member) \
  _Generic(&(member), \
    int32_t *: MEMBER_I32, \
    int64_t *: MEMBER_I64, \
    uint64_t *: MEMBER_I64, \
    float *: MEMBER_F32, \
    int64_t (*)[NNCC_ABI_MAX_RANK]: MEMBER_DIMS, \
    int64_t (*)[NNCC_ABI_MAX_DYNAMIC]: MEMBER_SIZES, \
    default: MEMBER_POINTER)
// clang-format on

static const Member members[] = {
#define MEMBER(record, name) {#record, #name, KIND_OF(((nncc_abi_##record *)0)->name)},
#include "codegen/abi_members.def"
};

enum { MAX_MEMBERS = 32 };

typedef struct {
  const Member *members;
  unsigned count;
  LLVMTypeRef type;
} Struct;

static LLVMTypeRef member_type(const Ir *ir, MemberKind kind) {
  switch (kind) {
  case MEMBER_I32: return ir->i32;
  case MEMBER_I64: return ir->i64;
  case MEMBER_F32: return ir->f32;
  case MEMBER_DIMS: return LLVMArrayType2(ir->i64, NNCC_ABI_MAX_RANK);
  case MEMBER_SIZES: return LLVMArrayType2(ir->i64, NNCC_ABI_MAX_DYNAMIC);
  case MEMBER_POINTER: return ir->pointer;
  }
  __builtin_unreachable();
}

static Struct find_struct(const Ir *ir, const char *record) {
  Struct found = {0};
  LLVMTypeRef types[MAX_MEMBERS];
  for (int i = 0; i < COUNT_OF(members) && found.count < MAX_MEMBERS; i++)
    if (strcmp(members[i].record, record) == 0) {
      found.members = found.members ? found.members : &members[i];
      types[found.count++] = member_type(ir, members[i].kind);
    }
  if (!found.count)
    internal_error("the ABI has no struct %s", record);
  found.type = LLVMStructTypeInContext(ir->context, types, found.count, false);
  return found;
}

static unsigned find_member(Struct within, const char *name) {
  for (unsigned i = 0; i < within.count; i++)
    if (strcmp(within.members[i].name, name) == 0)
      return i;
  internal_error("the ABI's %s has no member %s", within.members->record, name);
}

size_t abi_size(Ir *ir, const char *record) { return LLVMABISizeOfType(ir->layout, find_struct(ir, record).type); }

size_t abi_offset(Ir *ir, const char *record, const char *member) {
  Struct found = find_struct(ir, record);
  return LLVMOffsetOfElement(ir->layout, found.type, find_member(found, member));
}

LLVMValueRef abi_constant(Ir *ir, LLVMValueRef value) {
  return ir_global(ir, "description", value, LLVMABIAlignmentOfType(ir->layout, LLVMTypeOf(value)), 0);
}

LLVMValueRef abi_record(Ir *ir, const char *record, const Field *fields) {
  Struct found = find_struct(ir, record);
  LLVMValueRef values[MAX_MEMBERS];
  for (unsigned i = 0; i < found.count; i++)
    values[i] = LLVMConstNull(LLVMStructGetTypeAtIndex(found.type, i));
  for (const Field *field = fields; field->member; field++) {
    unsigned i = find_member(found, field->member);
    if (field->value)
      values[i] = field->value;
    else if (field->integer)
      values[i] = LLVMConstInt(LLVMTypeOf(values[i]), (uint64_t)field->integer, true);
  }
  return abi_constant(ir, LLVMConstStructInContext(ir->context, values, found.count, false));
}

LLVMValueRef abi_text(Ir *ir, const char *string) {
  return abi_constant(ir, LLVMConstStringInContext2(ir->context, string, strlen(string), false));
}

LLVMValueRef abi_pointers(Ir *ir, ValueList list) {
  return abi_constant(ir, LLVMConstArray2(ir->pointer, list.items, (uint64_t)list.count));
}
