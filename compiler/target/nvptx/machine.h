// LLVM's back end for GPUs, and the instructions that only they have.
#ifndef NNCC_TARGET_NVPTX_MACHINE_H
#define NNCC_TARGET_NVPTX_MACHINE_H

#include "codegen/backend.h"
#include "target/nvptx/gpus.h"

enum { GLOBAL_MEMORY = 1, SHARED_MEMORY = 3 }; // address spaces
enum { LEAST_DRIVER = 11080 };                 // the first to read PTX 7.8

// Adds a kernel of (state, scratch, run, argument, rows), and moves the builder into it. It will take few enough
// registers for a multiprocessor to hold `blocks_at_once`.
LLVMValueRef begin_gpu_kernel(Ir *ir, const char *name, int threads, int blocks_at_once);
LLVMValueRef begin_inlined_function(Ir *ir, const char *name, int count, LLVMTypeRef *parameters);

// The start of the block's dynamic shared memory.
LLVMValueRef shared_memory(Ir *ir);

// Read anew each time, so that what follows from it is not worked out early and kept in registers.
LLVMValueRef thread_number(Ir *ir, int threads);
LLVMValueRef fresh_pointer(Ir *ir, LLVMValueRef pointer);
LLVMValueRef fresh_is_nonzero(Ir *ir, LLVMValueRef number);

LLVMValueRef block_number(Ir *ir);

// Each also orders memory among the threads that it waits for.
void wait_for_block(Ir *ir);
void wait_for_warp(Ir *ir);

// A scalar from the lane whose number differs from this one's in the bits of `distance`. The whole warp takes part.
LLVMValueRef swap_with_lane(Ir *ir, LLVMValueRef value, int distance);

// A bit for each lane, which is set if the condition holds there. The whole warp takes part.
LLVMValueRef poll_lanes(Ir *ir, LLVMValueRef condition);
LLVMValueRef count_bits(Ir *ir, LLVMValueRef bits);

// What one instruction moves: up to 16 bytes, aligned to their number.
LLVMTypeRef piece_type(Ir *ir, int bytes);
void copy_piece(Ir *ir, LLVMValueRef to, LLVMValueRef from, int bytes);

// One step of a reduction: OP_ADD, OP_MAX or OP_MIN. It keeps a NaN, but may not choose a zero's sign as a map would.
LLVMValueRef combine_partial_results(Ir *ir, Op op, Type type, LLVMValueRef a, LLVMValueRef b);

// From sm_80 on: rounds two floats to a 16-bit type, in one register.
LLVMValueRef round_pair(Ir *ir, Type type, LLVMValueRef low, LLVMValueRef high);

Ir *create_gpu_module(Arena *arena, const Gpu *gpu);

// PTX, or LLVM's text.
const char *write_gpu_module(Ir *ir, const Gpu *gpu, CodeFormat format);

#endif
