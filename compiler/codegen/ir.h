// A module under construction, and shorthand for the LLVM-C builder. A value may be a scalar or a vector.
#ifndef NNCC_CODEGEN_IR_H
#define NNCC_CODEGEN_IR_H

#include "graph/shape.h"
#include "support/map.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

typedef struct Ir Ir;

// What shared code asks of an instruction set. Results depend only on the last three.
typedef struct {
  // Between f32 and the bits of an f16, to nearest with ties to even, and keeping subnormals. May be NULL.
  LLVMValueRef (*f16_from_bits)(Ir *ir, LLVMValueRef bits);
  LLVMValueRef (*f16_to_bits)(Ir *ir, LLVMValueRef x);

  // The same rounding to a bf16. May be NULL.
  LLVMValueRef (*bf16_to_bits)(Ir *ir, LLVMValueRef x);

  // Shorter forms of two steps of the maths functions. Each may be NULL, or give NULL for a width that it lacks.
  LLVMValueRef (*scale)(Ir *ir, LLVMValueRef x, LLVMValueRef n); // x * 2^n, for a whole float n
  LLVMValueRef (*with_log_edges)(Ir *ir, LLVMValueRef x,
                                 LLVMValueRef ordinary); // log(x) unless x is positive and finite

  bool converts_i64_vectors; // to and from floats

  bool keeps_denormals, lacks_f64;
  // Only where there is no fused multiply-add: the fastest a * b + c, which may round twice.
  LLVMValueRef (*loose_multiply_add)(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);
} Intrinsics;

struct Ir {
  Arena *arena;
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMTypeRef i1, i8, i16, i32, i64, f32, f64, pointer, none;
  LLVMTypeRef index;            // of loop counters and offsets; as wide as a pointer, unless the target says otherwise
  LLVMTargetDataRef layout;     // the sizes and alignments of types, where the code will run
  const Intrinsics *intrinsics; // of the function being built
  LIST(LLVMValueRef) globals;
  Map global_places; // by their contents
};

Ir *ir_create(Arena *arena, const char *name, const char *data_layout);
void ir_destroy(Ir *ir);

// In registers a boolean is an i1; in memory, a byte. A 16-bit float is an f32, and in memory an i16.
LLVMTypeRef ir_type(const Ir *ir, Type type);
LLVMTypeRef ir_memory_type(const Ir *ir, Type type);

// One lane is a scalar, never a vector of one.
int ir_lanes(LLVMValueRef value);
LLVMTypeRef ir_vector(LLVMTypeRef element, int lanes);
LLVMTypeRef ir_element_type(LLVMValueRef value);
LLVMValueRef ir_splat(Ir *ir, LLVMValueRef value, int lanes); // a vector stays as it is

LLVMValueRef ir_i32(const Ir *ir, int64_t value);
LLVMValueRef ir_i64(const Ir *ir, int64_t value);
LLVMValueRef ir_index(const Ir *ir, int64_t value);
LLVMValueRef ir_resize(Ir *ir, LLVMValueRef number, LLVMTypeRef type); // of an integer that is not negative
LLVMValueRef ir_constant(const Ir *ir, Type type, Scalar value);

// Calls an intrinsic, named without its type suffixes; `overloads` are the types that they would stand for.
LLVMValueRef ir_intrinsic(Ir *ir, const char *name, int overload_count, LLVMTypeRef *overloads, int count,
                          LLVMValueRef *arguments);

// Inline assembly. Unless it is pure, it stays where it is, among the same threads.
typedef enum { ASSEMBLY_PURE, ASSEMBLY_PINNED } AssemblyKind;
LLVMValueRef ir_assembly(Ir *ir, LLVMTypeRef result, const char *text, const char *constraints, AssemblyKind kind,
                         int count, LLVMValueRef *arguments);

// Adds a function with internal linkage, and moves the builder into it.
LLVMValueRef ir_begin_function(Ir *ir, const char *name, LLVMTypeRef result, int count, LLVMTypeRef *parameters);
void ir_set_attribute(Ir *ir, LLVMValueRef function, LLVMAttributeIndex place, const char *name);
void ir_set_option(Ir *ir, LLVMValueRef function, const char *key, const char *value);
LLVMValueRef ir_call(Ir *ir, LLVMValueRef function, int count, LLVMValueRef *arguments);
int64_t ir_count_instructions(LLVMValueRef function);

// Declares a function of another library, unless the module has it already.
LLVMValueRef ir_import(Ir *ir, const char *name, LLVMTypeRef result, int count, LLVMTypeRef *parameters);

// Read-only data that is private to the module. Equal data is stored once, under its first name.
LLVMValueRef ir_global(Ir *ir, const char *name, LLVMValueRef value, unsigned alignment, unsigned address_space);

// A variable in the current function's frame.
LLVMValueRef ir_local(Ir *ir, LLVMTypeRef type);
LLVMValueRef ir_zeroed_local(Ir *ir, LLVMTypeRef type); // zeroed each time that the code passes here
LLVMValueRef ir_read_local(Ir *ir, LLVMValueRef local);

LLVMValueRef ir_offset_bytes(Ir *ir, LLVMValueRef pointer, int64_t bytes);
LLVMValueRef ir_load_field(Ir *ir, LLVMTypeRef type, LLVMValueRef pointer, size_t offset);

#endif
