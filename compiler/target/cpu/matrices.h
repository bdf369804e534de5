// Dense f32 matrices in a thread's workspace, for attention and Winograd's convolution, which chain small products.
#ifndef NNCC_TARGET_CPU_MATRICES_H
#define NNCC_TARGET_CPU_MATRICES_H

#include "target/cpu/loops.h"
#include "target/cpu/prefetch_list.h"

enum {
  ROW_UNIT = 8,          // a matrix has room for a multiple of so many rows, as a product may compute a few more
  MATRIX_TILE_ROWS = 12, // a product of a multiple of these wastes none
};

// Rows are whole vectors. What lies in the padding never reaches another element.
typedef struct {
  LLVMValueRef start;
  int64_t columns; // with padding, and so the distance between rows
} Matrix;

Matrix from_row(Emitter *e, Matrix matrix, LLVMValueRef row);
Matrix from_column(Emitter *e, Matrix matrix, LLVMValueRef column);
LLVMValueRef load_vector(Emitter *e, Matrix matrix, LLVMValueRef row, LLVMValueRef column, int lanes);
void store_vector(Emitter *e, Matrix matrix, LLVMValueRef row, LLVMValueRef column, LLVMValueRef vector);
void fill_rows(Emitter *e, Matrix matrix, LLVMValueRef rows, double value);

// Some rows of a tensor, at a point that gives its other indices. The first of them is the matrix's row 0.
typedef struct {
  const Point *point;
  int row_axis, column_axis;
  Range rows;
} TensorRows;

void pack_rows(Emitter *e, const Access *access, TensorRows from, Matrix to);
void unpack_rows(Emitter *e, Matrix from, int part, TensorRows to); // to a part of attention

// `from` has as many rows as `to` has columns.
void transpose_matrix(Emitter *e, Matrix from, Matrix to);

// c = c * kept + a b * scale
typedef struct {
  Matrix a, b, c;
  bool transposes_a;
  LLVMValueRef rows, depth; // of c, and of the sum
  LLVMValueRef scale;       // or NULL for 1
  enum { OVERWRITE, ACCUMULATE, RESCALE } mode;
  Matrix kept; // for RESCALE: a row with a factor for each column
} MatrixProduct;

// Each element's terms are added in order, whatever the tile. Each tile prefetches some of the list.
void multiply_matrices(Emitter *e, MatrixProduct product, PrefetchList ahead);

#endif
