// A launch under construction: where it finds its buffers, and the pieces that it is made of.
//
// Kernels never see the caller's memory. A step first copies its rows of the inputs into scratch, and at last copies
// the outputs out, so one sequence of launches serves every call and every step of a run.
#ifndef NNCC_TARGET_NVPTX_LAUNCH_H
#define NNCC_TARGET_NVPTX_LAUNCH_H

#include "codegen/deduplicate.h"
#include "codegen/target.h"
#include "target/nvptx/forms.h"

// nncc_abi_sequence, before it is linked.
typedef struct {
  LIST(nncc_abi_launch) launches;
  bool loops;
  int64_t cycles;
} Sequence;

// What all the launches of a module share.
typedef struct {
  Ir *ir;
  const Schedule *schedule;
  const Gpu *gpu;
  LLVMValueRef *tables; // by the buffer's id
  DistinctFunctions kernels;
  Map codes;           // of bundles
  int kernels_written; // in launches, after sharing
} Module;

// Offsets in bytes. A routine's arguments follow its own scratch.
typedef struct {
  int64_t *arguments; // in scratch, by index
  int64_t scratch_bytes;

  // In shared memory, for a resident routine.
  int64_t *variables;    // by index, or NONE
  int64_t shared_from;   // scratch from here on is in shared memory,
  int64_t shared_window; // at this offset
} Addresses;

typedef struct {
  const Module *module;
  Ir *ir;
  const Routine *routine;
  const Addresses *addresses;
  int threads; // in a block
  LLVMValueRef state, scratch, run, argument;
} Launch;

// Which rows a step takes.
typedef struct {
  LLVMValueRef rows, number; // i32
  LLVMValueRef row, order;   // i64
} RunStep;

// launch.c

Addresses place_arguments(Arena *arena, const Routine *routine);
Launch begin_launch(const Module *module, const Routine *routine, const Addresses *addresses, const char *name,
                    int blocks_at_once);
LLVMValueRef argument_address(const Launch *launch, const Argument *argument);

// In state, in scratch or in its table.
int64_t buffer_offset(const Addresses *addresses, const Buffer *buffer);

// `thread` counts from the first that takes part, and may be past the last.
void emit_gpu_kernel(Emitter *e, int block_threads, LLVMValueRef thread, LLVMValueRef block);
void emit_resident_kernel(const Launch *launch, const Kernel *kernel, LLVMValueRef rows, LLVMValueRef thread);

// ferries.c

// Threads that share out copies. Each copy starts with those that the ones before left idle.
typedef struct {
  LLVMValueRef number;
  int64_t count, busy;
} Carriers;

#define RUN_FIELD(launch, field) ir_offset_bytes((launch)->ir, (launch)->run, ABI_OFFSET((launch)->ir, run, field))
#define LOAD_RUN_FIELD(launch, type, field) LLVMBuildLoad2((launch)->ir->builder, type, RUN_FIELD(launch, field), "")

int64_t bytes_with_ports(Ir *ir, const Graph *graph);
int64_t count_pieces(const ArgumentList *arguments);

// The step that the run is at. Its rows are left out.
RunStep read_step(const Launch *launch);
LLVMValueRef count_rows(const Launch *launch, const RunStep *step);
RunStep next_step(const Launch *launch, const RunStep *step);
void write_step(const Launch *launch, const RunStep *step, LLVMValueRef status);

// Both addresses and the size are multiples of PIECE_BYTES.
void carry_bytes(Ir *ir, Carriers *carriers, LLVMValueRef to, LLVMValueRef from, int64_t bytes);
void carry_inputs(const Launch *launch, const RunStep *step, Carriers *carriers);
void carry_outputs(const Launch *launch, const RunStep *step, Carriers *carriers);

// NNCC_ABI_REFUSED if the run asks for a check and an input fails it, or else 0. The whole block takes part.
LLVMValueRef check_inputs(const Launch *launch, const RunStep *step);
int64_t check_bytes(int threads); // of shared memory

// After the routine's kernels.
LLVMValueRef read_fault(const Launch *launch);

// sequence.c and resident.c

Sequence emit_waves(Module *module, const Routine *routine, Addresses *addresses);
Sequence emit_resident(const Module *module, const Routine *routine, Addresses *addresses);

#endif
