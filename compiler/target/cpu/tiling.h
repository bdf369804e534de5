// How a product's sums are held in registers, and what kernels cost.
#ifndef NNCC_TARGET_CPU_TILING_H
#define NNCC_TARGET_CPU_TILING_H

#include "codegen/emitter.h"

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

// A number below `count`, from the state of a target's caprice.
static inline int64_t whim(uint64_t *caprice, int64_t count) {
  *caprice = hash_bytes(HASH_START, caprice, sizeof(*caprice));
  return (int64_t)((*caprice >> 32) % (uint64_t)count);
}

// It prefers tiles that threads can share evenly along `split_axis`. `caprice` may be NULL.
Tile choose_tile(const Target *target, const Kernel *kernel, Plan plan, int split_axis, uint64_t *caprice);

// The tile that -tune asks for in place of the best; or that one, if there is none.
Tile tweak_tile(const Target *target, const Kernel *kernel, int split_axis, Tile tile, Tweak tweak);

// In elements along the vector axis.
int64_t tile_width(const Target *target, const Kernel *kernel, const Tile *tile);

// The part of an axis that the busiest thread gets, when spans of `step` are dealt out.
double largest_share(int64_t size, int64_t step, int threads);

// Cycles for one vector of everything that the kernel does at that level.
double level_cycles(const Target *target, const Kernel *kernel, Plan plan, Level level);

// The vectors that cover these axes.
double count_vectors(const Target *target, const Kernel *kernel, Bits axes, int vector_axis);

const Access *turned_operand(const Kernel *kernel, Plan plan); // or NULL

// target.c: for a kernel that is no product.
double loop_cycles(const Target *target, const Kernel *kernel, Plan plan);

#endif
