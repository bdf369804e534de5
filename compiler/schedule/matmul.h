// Pattern matching for BLAS: finds the matrices of a GEMM in a product's strides.
//
//   before:  c[i, j, n] = sum over k of a[i, j, k] * b[k, n]
//   after:   C = A B, with m = i and j collapsed into one
#ifndef NNCC_SCHEDULE_MATMUL_H
#define NNCC_SCHEDULE_MATMUL_H

#include "schedule/kernel.h"

// One of the dimensions m, n and k: axes that nest densely in every matrix, and so can be collapsed into one.
typedef struct {
  Bits axes;
  int innermost, outermost;
} Side;

// C[m, n] = A[m, k] B[k, n]. C is row-major, and each factor may be transposed. The kernel may have further axes.
typedef struct {
  const Access *a, *b, *c;
  Side m, n, k;
} Matmul;

// Below this a product is not worth a call.
typedef struct {
  int64_t side, terms;
} LeastProduct;

// The largest whose C is `results`, or NULL. It does not look at types.
Matmul *find_matmul(Arena *arena, const Kernel *kernel, const Access *results, LeastProduct least);

// The side that begins with this axis.
Side grow_side(const Kernel *kernel, const Matmul *product, int innermost);

#endif
