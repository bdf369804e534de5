// A routine's entry points, which find each kernel's buffers and call it.
#ifndef NNCC_TARGET_CPU_ENTRIES_H
#define NNCC_TARGET_CPU_ENTRIES_H

#include "codegen/abi_layout.h"
#include "codegen/emitter.h"

// void function(buffers..., the workspace if it has one, literals..., rows, dynamic sizes...), and then (part, parts)
// if it is parallel, or its strip if it is in a band. For a loop it is instead void function(frame), the
// entry of its body. It is NULL if another call does the work.
typedef struct {
  LLVMValueRef function;
  BufferList buffers;
  const int64_t *origins;
  LiteralList literals;
  bool has_workspace, is_parallel;
  int dynamic_count;
  const Node *loop;
  const Kernel *exchange; // if the runtime does the work
} KernelCall;

typedef LIST(KernelCall) KernelCalls;

// The last parameters of a kernel in a band.
enum { STRIP_FIRST_LINE, STRIP_END_LINE, STRIP_FIRST_CHANNEL, STRIP_PARAMETERS };

// With the call's parameters.
LLVMValueRef begin_kernel_function(Ir *ir, const char *name, const KernelCall *call, bool takes_strip);

// nncc_abi_profiling_table, before it is linked.
typedef struct {
  LLVMValueRef run_kernel;
  bool *is_parallel; // for each call
} ProfilingTable;

// A variant's `code`.
typedef struct {
  LLVMValueRef *entries;            // one for each routine
  ProfilingTable *profiling_tables; // the same
  int64_t workspace_bytes;          // for each thread
} CpuCode;

// Returns the entry, which makes the calls in order, and fills in the profiling table if there is one. `tables` is
// indexed by buffer id. `mailbox` is the offset of a word of scratch that no buffer has.
LLVMValueRef emit_entry(Ir *ir, LLVMValueRef *tables, int64_t mailbox, const char *name, KernelCalls calls,
                        ProfilingTable *profiling);

#endif
