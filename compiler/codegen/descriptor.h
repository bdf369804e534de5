// An artifact's public face: the constant description of <nncc/abi.h>, and a C function for each of the program's.
#ifndef NNCC_CODEGEN_DESCRIPTOR_H
#define NNCC_CODEGEN_DESCRIPTOR_H

#include "codegen/ir.h"
#include "schedule/schedule.h"

#include <nncc/abi.h>

typedef struct {
  LIST(nncc_abi_launch) launches;
  bool loops;
  int64_t cycles;
} Sequence;

// nncc_abi_outline, before it is linked.
typedef struct {
  LLVMValueRef run_kernel;
  bool *is_shared; // for each kernel
} Outline;

// What a target's emitter made of the program: nncc_abi_variant, before it is linked.
typedef struct {
  int target;
  const char *cpu, *features;
  const Schedule *schedule;
  int64_t scratch_bytes;
  int distinct_kernels; // for the report

  // For x86.
  LLVMValueRef *entries; // one for each routine
  Outline *outlines;     // one for each function

  // For nvptx.
  const char *ptx;
  int capability, driver;
  Sequence *sequences; // one for each routine
} Variant;

// Exports PREFIX_program and PREFIX_FUNCTION, and NNCC_ABI_ENTRY if `shared`. The functions run on any x86-64.
void emit_descriptor(Ir *ir, const Program *program, const char *prefix, bool shared, int variant_count,
                     const Variant *variants);

#endif
