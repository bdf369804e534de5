// How each kernel runs on a CPU, beyond what its plan says: decided once the strides are known.
#ifndef NNCC_TARGET_CPU_TACTICS_H
#define NNCC_TARGET_CPU_TACTICS_H

#include "target/cpu/sgemm.h"
#include "target/cpu/tiling.h"

// A copy of the part of a product's operand that one block needs, tile after tile, in the order of the sum.
typedef struct {
  int axis;       // along which it is cut into tiles
  int turned;     // the summed axis along which the operand is contiguous, or NONE if it is so along `axis`
  int64_t width;  // of a tile
  int64_t terms;  // in a block
  int64_t offset; // in the thread's workspace
  Access access;  // within one tile
} Panel;

typedef struct {
  int split_axis; // the one that threads share, or NONE
  // If a sum runs along that axis, the threads take whole slices of it, each with sums of its own. The number of slices
  // is fixed, so the number of threads changes no bit.
  int slices;
  int64_t slice_length;     // the most, if it is the product's own sum
  bool is_treated_as_large; // whatever its size, in unrolling and prefetching

  // The rest is for products, whose axes are cut into blocks that stay in cache.
  int product; // its number for -tune, or NO_PRODUCT
  Tile tile;
  int64_t block[MAX_AXES]; // a block's length along each axis; 0 for all of it
  Panel *panels[2];        // of LEFT and RIGHT; NULL for an operand that is read where it lies
  Access *partial;         // where sums wait between blocks, if a summed axis is cut
  bool goes_down_columns;  // of a block's tiles, and not along their rows
  bool defers_epilogue;    // of each tile, to run it during the next one's sum
  int64_t workspace_bytes;

  // In a call of OpenBLAS, this takes the place of tiles and blocks. If there is an epilogue, the sums wait in
  // `partial`.
  Sgemm *sgemm;
} Tactic;

static inline const Tactic *tactic_of(const Kernel *kernel) { return kernel->decisions; }

static inline int64_t block_length(const Kernel *kernel, const Tactic *tactic, int axis) {
  if (axis != NONE && tactic->block[axis])
    return tactic->block[axis];
  return axis == tactic->split_axis && tactic->slice_length ? tactic->slice_length : axis_size(kernel, axis);
}

static inline int64_t count_block_points(const Kernel *kernel, const Tactic *tactic, Bits axes) {
  int64_t points = 1;
  FOR_EACH_BIT (axis, axes)
    points *= block_length(kernel, tactic, axis);
  return points;
}

// nesting.c. The lane axis goes innermost, if it is among the axes.
int innermost_axis(const Kernel *kernel, Bits axes, int lane_axis);
int outermost_axis(const Kernel *kernel, Bits axes, int lane_axis);
int order_summed_axes(const Kernel *kernel, int order[MAX_AXES]); // outermost first; gives their count

// A multiple of the terms that the loops over a summed axis take at a time.
int64_t summed_step(const Processor *processor, const Kernel *kernel, int axis);

// sharing.c: the split axis of each kernel, by its place in the routine.
int *choose_split_axes(const Schedule *schedule, const Routine *routine);

int split_axis_alone(const Processor *processor, const Kernel *kernel); // as if it had no neighbours
enum { SHORTEST_SLICE = 256 };  // of a product's side, as each slice packs the other factor anew
int slices_within(double most); // a power of two, from 2 to 16
int count_slices(const Processor *processor, const Kernel *kernel, int split_axis);

// partial_sums.c

// An element for each result, in whole vectors. It has no buffer yet.
Access lay_out_sums(const Processor *processor, const Kernel *kernel);

// Where a product's sums wait, for the reason given.
Access *add_partial_sums(Schedule *schedule, Routine *routine, Kernel *kernel, const char *reason);

// Split-K with that layout for each slice. Gives the final reduction.
Kernel *split_product(Schedule *schedule, Routine *routine, Kernel *kernel, int slices);

// blocking.c: completes a product's tactic, which has its tile.
void choose_blocks(const Processor *processor, Arena *arena, const Kernel *kernel, Tactic *tactic);

// tactics.c
void choose_tactics(Schedule *schedule);
const char *describe_tactic(Arena *arena, const Kernel *kernel);

#endif
