// A kernel's configuration: how it runs on a CPU, beyond what its plan says. It is chosen once the strides are known,
// and the emitters only read it.
#ifndef NNCC_TARGET_CPU_CONFIG_H
#define NNCC_TARGET_CPU_CONFIG_H

#include "target/cpu/attention_blocks.h"
#include "target/cpu/cost.h"
#include "target/cpu/sgemm.h"
#include "target/cpu/tiling.h"
#include "target/cpu/winograd.h"

// A packed copy of the part of an operand that one cache block needs: tile after tile, each in the order of the sum.
typedef struct {
  int axis;            // along which it is cut into tiles
  int transposed_axis; // the summed axis along which the operand is contiguous, or NONE if it is contiguous along
                       // `axis`
  int64_t width;       // of a tile
  int64_t terms;       // in a block, with any padding
  int64_t offset;      // in the thread's workspace, in bytes
  Access access;       // within one tile
} Panel;

// A weight that is prefetched as it is read.
typedef struct {
  const Access *weight; // or NULL
  int axis;             // along which its lines follow one another; NONE to prefetch further along each line
  int band, bands;      // the lines that are read side by side, and the bands that are prefetched together
} WeightStream;

typedef struct {
  int split_axis; // the one that threads divide among them, or NONE
  // If not 0, that axis is cut into this many parts, and each thread takes whole parts. This is for split-K, where each
  // part has its own partial sums, and for OpenBLAS. Results then do not depend on the number of threads.
  int fixed_parts;
  int64_t split_k_length;   // the length of the longest part, if it is the product's own sum that is split
  bool is_treated_as_large; // unroll and prefetch as for a large kernel, so that small random tests cover that code
  bool is_cold;             // it takes too little of the time to be worth long code
  const AttentionBlocks *attention;

  // The rest is for products.
  int product; // its number for -tune, or NO_PRODUCT
  Tile tile;
  int64_t block[MAX_AXES]; // a cache block's length along each axis; 0 for the whole axis
  Panel *panels[2];        // of LEFT and RIGHT; NULL for an operand that is not packed
  Access *partial;         // holds the running sums between blocks, if a summed axis is blocked
  bool goes_down_columns;  // a block's tiles are visited column by column, not row by row
  bool unrolls_sum;        // beyond what its ways need
  bool pipelines_epilogue; // each tile's epilogue runs during the next tile's sum
  int64_t workspace_bytes;
  WeightStream stream;
  const Kernel *one_row; // runs instead in a call that leaves the product one row; or NULL
  int few_rows;          // the most for which that version runs, once for each

  Winograd winograd; // in place of tiles and blocks, if it has patches

  // For a call of OpenBLAS, in place of tiles and blocks. If there is an epilogue, the call writes to `partial`.
  Sgemm *sgemm;
} KernelConfig;

static inline const KernelConfig *config_of(const Kernel *kernel) { return kernel->decisions; }

static inline int64_t block_length(const Kernel *kernel, const KernelConfig *config, int axis) {
  if (axis != NONE && config->block[axis])
    return config->block[axis];
  return axis == config->split_axis && config->split_k_length ? config->split_k_length : axis_size(kernel, axis);
}

static inline int64_t count_block_points(const Kernel *kernel, const KernelConfig *config, Bits axes) {
  int64_t points = 1;
  FOR_EACH_BIT (axis, axes)
    points *= block_length(kernel, config, axis);
  return points;
}

// The tiles of a cold kernel, and a short tile that ends many rows of them.
static inline bool is_cold_tile(const Kernel *kernel, int rows) {
  enum { MANY_TILES = 16 };
  const KernelConfig *config = config_of(kernel);
  return config->is_cold || (rows < config->tile.rows &&
                             axis_size(kernel, config->tile.row_axis) >= (int64_t)MANY_TILES * config->tile.rows &&
                             !is_often_short(kernel, config->tile.row_axis));
}

// Gives every kernel its configuration, and adds the final reductions that split-K needs.
void choose_configs(Schedule *schedule);

const char *describe_config(Arena *arena, const Kernel *kernel); // for -emit schedule

#endif
