// Winograd's minimal filtering, F(2 x 2, 3 x 3), after Lavin and Gray: a patch of 2 by 2 results takes 16
// multiplications for each pair of channels, in place of 36.
//
//   results            y = A' [ sum over channels of (B' x B) * (G w G') ] A
//   weight's gradient  w = G' [ sum over patches of (B' x B) * (A y A') ] G
//
// Here x is 4 by 4, and * is elementwise. So the sums are 16 matrix products. Their operands are transformed into the
// thread's workspace a block at a time, and never reach memory.
#ifndef NNCC_TARGET_CPU_WINOGRAD_H
#define NNCC_TARGET_CPU_WINOGRAD_H

#include "target/cpu/tiling.h"

enum { PATCH_SIDE = 2, FILTER_SIDE = 3, PLANE_SIDE = 4, PLANES = PLANE_SIDE * PLANE_SIDE };

// A matrix for each of the 16 products, in the workspace.
typedef struct {
  int64_t offset, plane_bytes;
  int64_t columns;
} Planes;

typedef struct {
  int64_t patches;       // in a block; 0 for a direct convolution
  int64_t rows, columns; // the channels in a block, along `channel_axis` and the vector axis
  int channel_axis;      // of the operand that does not follow the vector axis
  int batch_axis;        // or NONE
  Bits group_axes;
  int vector_side;
  Planes a, b, c; // c = a b, or for a weight's gradient a' b
  int64_t bytes;
} Winograd;

// False unless the kernel is a 3 by 3 convolution, or a gradient of one. The plan's cost leaves out the epilogue.
bool find_winograd_plan(const Processor *processor, const Kernel *kernel, int vector_axis, Plan *plan);

// The output channels in a block, or a multiple of them.
int64_t winograd_width(const Processor *processor, const Kernel *kernel);

// All zeros for a kernel with another plan.
Winograd choose_winograd(const Processor *processor, const Kernel *kernel);

// The axis that stands for how threads divide the work.
int winograd_split_axis(const Processor *processor, const Kernel *kernel, const Winograd *winograd);

int64_t count_winograd_terms(const Kernel *kernel, const Winograd *winograd);

#endif
