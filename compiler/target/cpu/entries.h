// The ways into a routine, which find each kernel's buffers and call it.
#ifndef NNCC_TARGET_CPU_ENTRIES_H
#define NNCC_TARGET_CPU_ENTRIES_H

#include "codegen/descriptor.h"
#include "codegen/emitter.h"

// void function(buffers..., the workspace if it has one, literals..., rows), and then (part, parts) if it is parallel.
typedef struct {
  LLVMValueRef function;
  BufferList buffers;
  const int64_t *origins;
  LiteralList literals;
  bool has_workspace, is_parallel;
} KernelCall;

typedef LIST(KernelCall) KernelCalls;

// Gives the entry, which makes the calls in turn, and sets the outline. `tables` goes by the buffer's id.
LLVMValueRef emit_entry(Ir *ir, LLVMValueRef *tables, const char *name, KernelCalls calls, Outline *outline);

#endif
