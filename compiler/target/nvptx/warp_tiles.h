// Tiles in shared memory, and products of them that one warp computes: 16 rows, in the fragments of tensor_cores.h. A
// thread holds the same elements whether tensor cores or multiply-adds compute them.
#ifndef NNCC_TARGET_NVPTX_WARP_TILES_H
#define NNCC_TARGET_NVPTX_WARP_TILES_H

#include "target/nvptx/forms.h"
#include "target/nvptx/tensor_cores.h"

// Row-major. Its width is a multiple of FRAGMENT_TERMS.
typedef struct {
  LLVMValueRef start;
  Type type;
  int rows, width, pitch;
} SharedTile;

// The part of a tensor that starts at `corner`.
typedef struct {
  Point corner;
  int row_axis, column_axis;
} TensorTile;

// The whole block copies, and fills up with zeros. The tile is there after wait_for_tiles.
void begin_tile_copy(const Worker *w, const Access *access, TensorTile from, SharedTile to);
void wait_for_tiles(const Worker *w);

SharedTile rows_of_warp(const Worker *w, SharedTile tile);

// A local for each of a thread's elements of 16 rows. Element i is in fragment i / 4.
typedef struct {
  int count;
  LLVMValueRef *locals;
} WarpTile;

WarpTile zeroed_tile(const Worker *w, int columns);
static inline LLVMValueRef get_element(Ir *ir, WarpTile tile, int i) { return ir_read_local(ir, tile.locals[i]); }
static inline void set_element(Ir *ir, WarpTile tile, int i, LLVMValueRef x) {
  LLVMBuildStore(ir->builder, x, tile.locals[i]);
}

// A thread has two rows, and an element is in the first or the second.
static inline int half_of(int element) { return element / 2 % 2; }
LLVMValueRef row_in_tile(const Worker *w, int half);
LLVMValueRef column_in_tile(const Worker *w, int element);

// Combines a value over the four threads that share a row.
typedef LLVMValueRef Combine(Ir *ir, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef reduce_along_row(Ir *ir, Combine *combine, LLVMValueRef value);

// a b^T. Exchanging a and b gives the same bits.
WarpTile multiply_rows(const Worker *w, SharedTile a, SharedTile b);

// sums += a b. For tensor cores a is rounded to the type of b; without them it passes through `staging`.
void add_weighted_rows(const Worker *w, WarpTile sums, WarpTile a, SharedTile b, SharedTile staging);
WarpTile round_elements(const Worker *w, WarpTile tile, Type type);

// To a part of attention: the rows and columns that are inside it.
void store_warp_tile(const Worker *w, WarpTile from, int part, TensorTile to);

#endif
