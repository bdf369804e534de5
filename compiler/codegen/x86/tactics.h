// How each kernel runs on x86, beyond what its plan says: decided once the strides are known.
#ifndef NNCC_CODEGEN_X86_TACTICS_H
#define NNCC_CODEGEN_X86_TACTICS_H

#include "codegen/x86/tiling.h"

// A copy of the part of a product's operand that one block needs, tile after tile, in the order of the sum.
typedef struct {
  int axis;       // along which it is cut into tiles
  int64_t width;  // of a tile
  int64_t terms;  // in a block
  int64_t offset; // in the thread's workspace
  Access access;  // within one tile
} Panel;

typedef struct Tactic {
  int split_axis; // the one that threads share, or NONE
  int slices;     // if it has totals: the threads take whole slices of that axis, so that their number changes no bit

  // The rest is for products, whose axes are cut into blocks that stay in cache.
  Tile tile;
  int64_t block[MAX_AXES]; // a block's length along each axis; 0 for all of it
  Panel *panels[2];        // of LEFT and RIGHT; NULL for an operand that is read where it lies
  Access *partial;         // where sums wait between blocks, if a summed axis is cut
  bool goes_down_columns;  // of a block's tiles, and not along their rows
  bool defers_epilogue;    // of each tile, to run it during the next one's sum
  int64_t workspace_bytes;
} Tactic;

static inline int64_t block_length(const Kernel *kernel, const Tactic *tactic, int axis) {
  return axis != NONE && tactic->block[axis] ? tactic->block[axis] : axis_size(kernel, axis);
}

// nesting.c. The lane axis goes innermost, if it is among the axes.
int innermost_axis(const Kernel *kernel, Bits axes, int lane_axis);
int outermost_axis(const Kernel *kernel, Bits axes, int lane_axis);
int order_summed_axes(const Kernel *kernel, int order[MAX_AXES]); // outermost first; gives their count

// sharing.c: the split axis of each kernel, by its place in the routine.
int *choose_split_axes(const Target *target, const Schedule *schedule, const Routine *routine, uint64_t *caprice);

// blocking.c: completes a product's tactic, which has its tile.
void choose_blocks(const Target *target, Arena *arena, const Kernel *kernel, Tactic *tactic, uint64_t *caprice);

// tactics.c
void choose_tactics(const Target *target, Schedule *schedule);

#endif
