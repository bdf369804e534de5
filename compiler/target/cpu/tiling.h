// Register tiling: how a product's accumulators are held in vector registers.
#ifndef NNCC_TARGET_CPU_TILING_H
#define NNCC_TARGET_CPU_TILING_H

#include "codegen/emitter.h"
#include "target/cpu/isa.h"

enum { MAX_TILE_ROWS = 16, MAX_TILE_COLUMNS = 16, MAX_SLIDE_TERMS = 8 };

// A register tile: rows by columns of accumulators. Usually a column is one vector of results, and an operand that does
// not vary along it is broadcast. If the operands' lanes run along a summed axis instead, a column is one dot product.
typedef struct {
  int row_axis; // or NONE
  int rows, columns;
  int terms;     // that a sliding tile (sliding.h) takes at a time; 0 for any other
  int ways;      // independent copies of each accumulator, which hide the latency of a small tile
  double cycles; // of the whole product
} Tile;

// A plan's `method`, which says what it does along its `summed` axis.
enum {
  PLAN_PLAIN,
  PLAN_PAIRED,     // takes the terms two at a time, so a broadcast operand should be contiguous along it
  PLAN_TRANSPOSED, // transposes the vector operand while packing it, so that operand should be contiguous along it
  PLAN_WINOGRAD,   // transforms vectors of both operands (winograd.h); the axis is the other operand's channels
};

static inline bool takes_dot_products(Plan plan) { return plan.operand_axis != plan.vector_axis; }

// Each gives the plan's `summed` axis if the plan has that method, and otherwise no axes.
static inline Bits paired_axes(Plan plan) { return plan.method == PLAN_PAIRED ? plan.summed : 0; }
static inline Bits transposed_axes(Plan plan) { return plan.method == PLAN_TRANSPOSED ? plan.summed : 0; }

static inline bool is_transposed_operand(Plan plan, const Access *operand) {
  return plan.method == PLAN_TRANSPOSED && operand->dim[plan.vector_axis] != NONE;
}

const Access *transposed_operand(const Kernel *kernel, Plan plan); // or NULL

// By the cost model, which prefers tiles that threads can divide evenly along `split_axis`.
Tile cheapest_tile(const Processor *processor, const Kernel *kernel, Plan plan, int split_axis);

// By the processor's chooser. `product` is the kernel's number for -tune.
Tile choose_tile(const Processor *processor, const Kernel *kernel, int split_axis, int product);

// The rows or columns of the smaller tile that ends an axis which is often short, or 0 if there is none.
int count_in_tail_tile(const Kernel *kernel, int axis, int count);

// In elements along the vector axis.
int64_t tile_width(const Processor *processor, const Kernel *kernel, const Tile *tile);

#endif
