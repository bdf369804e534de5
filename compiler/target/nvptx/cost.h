// The cost model of the nvptx target, in a multiprocessor's cycles. Its constants follow NVIDIA's published issue rates
// and latencies, roughly; they only have to rank mappings.
#ifndef NNCC_TARGET_NVPTX_COST_H
#define NNCC_TARGET_NVPTX_COST_H

#include "target/nvptx/mapping.h"

enum {
  LAUNCH_CYCLES = 6000, // from the start of one short kernel of a graph to the start of the next
  BARRIER_CYCLES = 40,
  GLOBAL_LATENCY = 300,
};

// What a kernel does for each term, and to finish each item.
typedef struct {
  double operations;
  AccessList accesses;
} Phase;

typedef struct {
  const Kernel *kernel;
  bool resident;
  bool may_split; // its sums over blocks
  Phase term, finish;
  int reductions; // of an item
} Profile;

Profile profile_kernel(Arena *arena, const Kernel *kernel, Room room);

// What one warp does.
typedef struct {
  double instructions;
  double requests; // cycles of the unit that loads and stores
  double stalls;   // cycles of waiting
  double streamed; // issue slots of arithmetic that waits for nothing
} Work;

void add_work(Work *sum, Work part, double times);

// For one turn of items. It does not depend on the numbers of blocks and threads.
Work item_work(const Profile *profile, const Mapping *mapping);

// The same for a warp that scatters together.
Work warp_scatter_work(const Profile *profile, const Mapping *mapping);

// For combining a tile of values over a crew.
Work reduction_work(Crew crew, int rows, int columns);

// The mappings of a kernel are too many to keep, so a search keeps the cost of each, and only one mapping.
typedef struct {
  Arena *arena;
  LIST(double) costs;
  LIST(int) families; // direct, staged, or with tensor cores
  int wanted;         // the number of the mapping to keep, or NONE for the fastest
  int kept;
  Mapping mapping;
} Contest;

// Each of the mapping's warps does this work.
void enter_mapping(Contest *contest, const Profile *profile, const Mapping *mapping, Work work);

// staging.c: the ways to pass a product's operands through shared memory.
void enter_stagings(Contest *contest, const Profile *profile, int capability);

#endif
