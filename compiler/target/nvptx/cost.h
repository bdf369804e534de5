// The cost model of the nvptx target, in a multiprocessor's cycles. What differs between cards is in gpus.c. The
// constants follow NVIDIA's published issue rates and latencies, roughly; they only have to rank mappings.
#ifndef NNCC_TARGET_NVPTX_COST_H
#define NNCC_TARGET_NVPTX_COST_H

#include "target/nvptx/gpus.h"
#include "target/nvptx/knobs.h"
#include "target/nvptx/mapping.h"

enum {
  SCHEDULERS = 4,       // in a multiprocessor
  LONE_WARP_CYCLES = 3, // between instructions
  BARRIER_CYCLES = 40,
  SHARED_LATENCY = 30,
  SHUFFLE_LATENCY = 30,
  CACHE_SPEEDUP = 3, // of the L2 cache over memory
};

// Over a multiply-add in each lane of each scheduler.
static inline double tensor_core_speedup(const Gpu *gpu) { return gpu->tensor_rate / (SCHEDULERS * WARP); }

// What a kernel does for each term, and to finish each item.
typedef struct {
  double operations;
  AccessList accesses;
} Phase;

typedef struct {
  const Gpu *gpu;
  const Kernel *kernel;
  bool persistent;
  bool may_split; // its sums over blocks
  Phase term, finish;
  int reductions; // of an item
} KernelCounts;

KernelCounts count_kernel_work(Arena *arena, const Gpu *gpu, const Kernel *kernel, Placement placement);

// What one warp does.
typedef struct {
  double instructions;
  double requests;  // cycles of the unit that loads and stores
  double stalls;    // cycles of waiting
  double pipelined; // issue slots of arithmetic that waits for nothing
} Work;

void add_work(Work *sum, Work part, double times);

// For one turn of items. It does not depend on the numbers of blocks and threads.
Work item_work(const KernelCounts *counts, const Mapping *mapping);

// The same for a warp that scatters together.
Work warp_scatter_work(const KernelCounts *counts, const Mapping *mapping);

// For combining a tile of values over a thread group.
Work reduction_work(ThreadGroup group, int rows, int columns);

enum { FAMILY_DIRECT, FAMILY_TILED, FAMILY_TENSOR_CORES };

// The mappings of a kernel are too many to keep, so a search keeps the cost of each, and only one mapping.
typedef struct {
  Arena *arena;
  LIST(double) costs;
  LIST(Traits) traits;
  int wanted; // the number of the mapping to keep, or NONE for the fastest
  int kept;
  Mapping mapping;
} Candidates;

// The time of a kernel in which each of the mapping's warps does this work.
double count_cycles(const KernelCounts *counts, const Mapping *mapping, Work work);

// The cycles are the kernel's own, without those of a final reduction.
void add_candidate(Candidates *candidates, const KernelCounts *counts, const Mapping *mapping, double cycles);

#endif
