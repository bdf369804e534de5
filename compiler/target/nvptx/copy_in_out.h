// Copy-in and copy-out. Kernels never see the caller's memory: a step first copies its rows of the inputs into scratch,
// and at last copies the outputs out. So one sequence of launches serves every call and every step of a run.
#ifndef NNCC_TARGET_NVPTX_COPY_IN_OUT_H
#define NNCC_TARGET_NVPTX_COPY_IN_OUT_H

#include "target/nvptx/launch.h"

// Which rows a step takes.
typedef struct {
  LLVMValueRef rows, number; // i32
  LLVMValueRef row, order;   // i64
} RunStep;

// Threads that share out copies. Each copy starts with those that the ones before left idle.
typedef struct {
  LLVMValueRef number;
  int64_t count, busy;
} Copiers;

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
void copy_bytes(Ir *ir, Copiers *copiers, LLVMValueRef to, LLVMValueRef from, int64_t bytes);
void copy_in(const Launch *launch, const RunStep *step, Copiers *copiers);
void copy_out(const Launch *launch, const RunStep *step, Copiers *copiers);

// NNCC_ABI_REFUSED if the run asks for a check and an input fails it, or else 0. The whole block takes part.
LLVMValueRef check_inputs(const Launch *launch, const RunStep *step);
int64_t check_bytes(int threads); // of shared memory

// After the routine's kernels.
LLVMValueRef read_fault(const Launch *launch);

#endif
