// Block tiling: sees a product or a convolution as one matrix product (implicit GEMM), and lists the tilings of it.
//
//   before:  c[m, n] = sum over k of a[m, k] * b[k, n]
//   after:   each block makes 64 x 64 of c. In each round it copies a panel of a (64 x 16) and one of b (16 x 64) to
//            shared memory, and each thread adds their product to its own 4 x 4 of c, in registers.
#ifndef NNCC_TARGET_NVPTX_TILING_H
#define NNCC_TARGET_NVPTX_TILING_H

#include "target/nvptx/cost.h"

enum {
  MAX_DEPTH_BYTES = 256,
  MAX_FETCHED = 16, // registers that hold the next terms while a thread multiplies these
};

// tiling.c

// The ways to pass a product's operands through shared memory.
void add_tilings(Candidates *candidates, const KernelCounts *counts);

// Whether the panel's neighbouring elements are neighbours in its operand.
bool is_dense(const Kernel *kernel, const Mapping *mapping, const Panel *panel);

// Sets the thread groups and the blocks, given the sides of the tile. False if those do not make a block.
bool divide_block(Mapping *mapping);

// Adds the tiling as it is, and with split-K.
typedef double TilingCycles(const KernelCounts *counts, const Mapping *mapping);
void try_splits(Candidates *candidates, const KernelCounts *counts, const Mapping *whole, TilingCycles *cycles);

// fma_tiling.c and tensor_tiling.c. The mapping describes the matrices.

void add_fma_tilings(Candidates *candidates, const KernelCounts *counts, Mapping mapping);
void add_tensor_tilings(Candidates *candidates, const KernelCounts *counts, Mapping mapping);

#endif
