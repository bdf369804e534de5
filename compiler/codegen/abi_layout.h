// The structs of <nncc/abi.h> as the target lays them out, which need not be as this machine does. A struct goes by
// its name after nncc_abi_: ABI_OFFSET(ir, frame, rows) is the target's offsetof(nncc_abi_frame, rows).
#ifndef NNCC_CODEGEN_ABI_LAYOUT_H
#define NNCC_CODEGEN_ABI_LAYOUT_H

#include "codegen/ir.h"

#include <nncc/abi.h>

typedef struct nncc_program nncc_abi_program;

size_t abi_size(Ir *ir, const char *record);
size_t abi_offset(Ir *ir, const char *record, const char *member);

#define ABI_SIZE(ir, record) abi_size(ir, #record)
#define ABI_OFFSET(ir, record, member) abi_offset(ir, #record, #member)

// Constants. Each function gives a pointer to read-only data.

typedef LIST(LLVMValueRef) ValueList;

typedef struct {
  const char *member;
  LLVMValueRef value; // or NULL, for `integer`
  int64_t integer;
} Field;

typedef LIST(Field) FieldList;

#define FIELD(name, constant) ((Field){.member = #name, .value = (constant)})
#define INTEGER(name, number) ((Field){.member = #name, .integer = (number)})

// The fields may come in any order, and end with an empty one. A member that has no field, or a NULL value, is zero.
LLVMValueRef abi_record(Ir *ir, const char *record, const Field *fields);
#define RECORD(ir, record, ...) abi_record(ir, #record, (Field[]){__VA_ARGS__, {0}})

LLVMValueRef abi_text(Ir *ir, const char *string);
LLVMValueRef abi_pointers(Ir *ir, ValueList list);
LLVMValueRef abi_constant(Ir *ir, LLVMValueRef value);

#endif
