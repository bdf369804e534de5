// The instructions of tensor cores, and those that feed them. A whole warp takes part in each but the copies.
//
// With g = lane / 4 and t = lane % 4, a thread holds of each fragment:
//
//   a, 16 x 16   4 registers: columns 2t and 2t + 1 of rows g and g + 8, and then the same 8 columns further on
//   b, 16 x 8    2 registers: rows 2t and 2t + 1 of column g, and then the same 8 rows further on
//   sums, 16 x 8 4 floats: columns 2t and 2t + 1 of row g, and then of row g + 8
//
// In TF32, a has 8 columns and b has 8 rows, of which a thread holds t, and then t + 4.
#ifndef NNCC_TARGET_NVPTX_TENSOR_CORES_H
#define NNCC_TARGET_NVPTX_TENSOR_CORES_H

#include "target/nvptx/machine.h"
#include "target/nvptx/mapping.h"

enum {
  SIDE = FRAGMENT_TERMS / 2, // of the square matrices that ldmatrix moves
  MATRICES = 4,              // at a time
  FRAGMENT_SUMS = 4,         // of each thread
};

// These instructions take a place in shared memory as a 32-bit address, and the calls below as that or as a pointer.
LLVMValueRef shared_address(Ir *ir, LLVMValueRef pointer);
LLVMValueRef shared_pointer(Ir *ir, LLVMValueRef address);

// cp.async, from sm_80 on. Zeros follow the bytes that are read; even if that is none, `from` should be an address.
void copy_async(Ir *ir, LLVMValueRef to, LLVMValueRef from, LLVMValueRef bytes_read, int bytes);
void wait_for_copies(Ir *ir); // this thread's own

// Makes a group of this thread's copies since the last call; and waits for all groups but the newest few.
void commit_copies(Ir *ir);
void wait_for_older_copies(Ir *ir, int spared_groups);

// ldmatrix. Lanes 8j to 8j + 7 give the addresses of the rows of matrix j.
void load_matrices(Ir *ir, LLVMValueRef address, bool transposes, LLVMValueRef matrices[MATRICES]);

// Rounds two floats into one register.
LLVMValueRef pack_pair(Ir *ir, const Gpu *gpu, Type type, LLVMValueRef low, LLVMValueRef high);

// To nearest, with ties away from zero.
LLVMValueRef round_to_tf32(Ir *ir, LLVMValueRef x);

// mma: adds a b to the sums, which are locals. With TYPE_F32, each register of a and b holds one TF32.
void multiply_on_tensor_cores(Ir *ir, const Gpu *gpu, Type type, const LLVMValueRef *a, const LLVMValueRef *b,
                              const LLVMValueRef *sums);

#endif
