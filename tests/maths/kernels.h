// Compiles one elementwise primitive for each instruction set and vector width, and runs it over arrays.
#ifndef NNCC_TESTS_MATHS_KERNELS_H
#define NNCC_TESTS_MATHS_KERNELS_H

#include "graph/graph.h"
#include "support/shell.h"
#include "target/cpu/x86/x86.h"

enum { MAX_OPERANDS = 3, WIDEST = 16 };

typedef struct {
  Op op;
  Type result, operands[MAX_OPERANDS];
  Bits scalars; // operands of which there is only one element
  Attributes as;
} Primitive;

Primitive random_primitive(Op op, uint64_t stream, int64_t draw);

typedef LIST(Primitive) PrimitiveList;

// Each elementwise primitive that reaches code generation, on all the types that the verifier accepts.
PrimitiveList every_primitive(void);

typedef struct {
  const char *name;
  void (*run)(void *result, const void *a, const void *b, const void *c, int64_t count);
} MathsKernel;

typedef struct ServedPrimitive ServedPrimitive;

typedef struct {
  Primitive primitive;
  ServedPrimitive *served;   // in place of kernels, on another platform
  LIST(MathsKernel) kernels; // the first is the fastest
} Compiled;

// Links the module with no library at all, so that a call to one fails the test, and gives dlopen's handle.
void *load_module(Ir *ir);

Compiled compile_primitive(Primitive primitive);

// The assembly at the processor's full width.
const char *primitive_assembly(Primitive primitive, const Cpu *cpu);

// Runs every kernel with denormals flushed, and fails the test unless all give the same bits (any NaN is like any
// other). `count` is a multiple of WIDEST.
void run_primitive(const Compiled *compiled, void *result, const void *const operands[MAX_OPERANDS], int64_t count);

// on_platform.c
ServedPrimitive *new_served_primitive(void);
void run_served_primitive(const Compiled *compiled, void *result, const void *const *operands, int64_t count);

// A repeatable sequence.
uint64_t next_bits(void);

#endif
