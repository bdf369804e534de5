// An artifact's public face: the constant description of <nncc/abi.h>, and a C function for each of the program's.
#ifndef NNCC_CODEGEN_DESCRIPTOR_H
#define NNCC_CODEGEN_DESCRIPTOR_H

#include "codegen/target.h"

// Exports PREFIX_program and PREFIX_FUNCTION, and NNCC_ABI_ENTRY if `shared`. The functions run on the back end's
// baseline processor.
void emit_descriptor(Ir *ir, const Target *target, const Program *program, const char *prefix, bool shared,
                     int variant_count, const Variant *variants);

int abi_type(Type type);                // NNCC_ABI_F32 and so on
int abi_exchange(const Kernel *kernel); // NNCC_ABI_START_SUM and so on

LLVMValueRef describe_formula(Ir *ir, Dim dim); // an nncc_abi_formula

// Lists those symbols as the exports of a DLL.
void mark_exports(Ir *ir);

#endif
