// XOR swizzling: a matrix lies in shared memory without padding, but each line has its pieces in another order. The
// pieces of a column, which a warp reads at once, then fall in different banks.
//
//   line 0:  0 1 2 3 4 5 6 7
//   line 1:  1 0 3 2 5 4 7 6      piece p of line l is at place p ^ l
//   line 2:  2 3 0 1 6 7 4 5
#ifndef NNCC_TARGET_NVPTX_SWIZZLE_H
#define NNCC_TARGET_NVPTX_SWIZZLE_H

#include "codegen/ir.h"

// All sizes are powers of two.
typedef struct {
  int element_bytes, line_bytes;
  int piece_bytes;   // that stay together: 16 or 32
  bool swaps_halves; // of the 32-byte pieces in every other 128 bytes, for threads that each read a piece in two loads
} Swizzle;

// An element's place in the matrix.
typedef struct {
  LLVMValueRef line, element;
} Place;

// The address of the element at `mine` + `further`, in a matrix that starts at the address `start`. The two have no bit
// in common. If `further` is constant, most of it becomes the displacement of an instruction.
LLVMValueRef swizzled_address(Ir *ir, Swizzle swizzle, LLVMValueRef start, Place mine, Place further);
LLVMValueRef swizzled_pointer(Ir *ir, Swizzle swizzle, LLVMValueRef start, Place mine, Place further);

#endif
