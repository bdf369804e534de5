// LLVM's own part of the work, for every target: from a finished module to text or machine code.
#ifndef NNCC_CODEGEN_BACKEND_H
#define NNCC_CODEGEN_BACKEND_H

#include "codegen/ir.h"

#include <llvm-c/TargetMachine.h>
#include <stdio.h>

typedef enum { WRITE_LLVM, WRITE_ASM, WRITE_OBJECT } CodeFormat;

// Copies a string that LLVM made, and frees it.
char *take_message(Arena *arena, char *message);

// One of LLVM's back ends, and how to use it.
typedef struct {
  void (*initialize)(void);
  const char *triple, *cpu, *features; // a function may ask for a better processor
  const char *passes;
  void (*after_passes)(Ir *ir); // may be NULL
  bool is_static;               // the code is linked at fixed addresses, and need not be position-independent
} Backend;

// An empty module, with the back end's data layout.
Ir *create_module(Arena *arena, const char *name, const Backend *backend);

// Verifies the module, runs the passes on it, and writes it.
void write_module(Ir *ir, const Backend *backend, CodeFormat format, FILE *out);

#endif
