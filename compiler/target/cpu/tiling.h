// How a product's sums are held in registers, and what kernels cost.
#ifndef NNCC_TARGET_CPU_TILING_H
#define NNCC_TARGET_CPU_TILING_H

#include "codegen/emitter.h"
#include "target/cpu/isa.h"

enum { MAX_TILE_ROWS = 16, MAX_TILE_COLUMNS = 16 };
enum { LINE_BYTES = 64, L1_BYTES = 32768 };

// A block of rows by columns of accumulators. Usually a column is one vector of results, and an operand that does not
// vary along it is broadcast. If the operands' lanes run along a summed axis instead, a column is one dot product.
typedef struct {
  int row_axis; // or NONE
  int rows, columns;
  int ways; // independent copies, which hide the latency of a small tile
  double cycles;
} Tile;

static inline bool takes_dot_products(Plan plan) { return plan.operand_axis != plan.vector_axis; }

// A plan's `method`, which says what it does along its `summed` axis.
enum {
  PLAN_PLAIN,
  PLAN_PAIRED, // takes the terms two at a time, so a broadcast operand should be contiguous along it
  PLAN_TURNED, // transposes the vector operand, which should be contiguous along it
};

// That axis, or none.
static inline Bits paired_axes(Plan plan) { return plan.method == PLAN_PAIRED ? plan.summed : 0; }
static inline Bits turned_axes(Plan plan) { return plan.method == PLAN_TURNED ? plan.summed : 0; }

static inline bool is_turned(Plan plan, const Access *operand) {
  return plan.method == PLAN_TURNED && operand->dim[plan.vector_axis] != NONE;
}

// By the cost model, which prefers tiles that threads can share evenly along `split_axis`.
Tile cheapest_tile(const Processor *processor, const Kernel *kernel, Plan plan, int split_axis);

// By the processor's chooser. `product` is the kernel's number for -tune.
Tile choose_tile(const Processor *processor, const Kernel *kernel, int split_axis, int product);

// In elements along the vector axis.
int64_t tile_width(const Processor *processor, const Kernel *kernel, const Tile *tile);

// The part of an axis that the busiest thread gets, when spans of `step` are dealt out.
double largest_share(int64_t size, int64_t step, int threads);

// Cycles for one vector of everything that the kernel does at that level.
double level_cycles(const Processor *processor, const Kernel *kernel, Plan plan, Level level);

// The vectors that cover these axes.
double count_vectors(const Processor *processor, const Kernel *kernel, Bits axes, int vector_axis);

const Access *turned_operand(const Kernel *kernel, Plan plan); // or NULL

// target.c

int64_t padded_pitch(Type type, int64_t elements); // of rows that are so long

// For a kernel that is no product.
double loop_cycles(const Processor *processor, const Kernel *kernel, Plan plan);

#endif
