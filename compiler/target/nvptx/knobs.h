// What -tune may change in the code for a GPU.
#ifndef NNCC_TARGET_NVPTX_KNOBS_H
#define NNCC_TARGET_NVPTX_KNOBS_H

#include "schedule/schedule.h"
#include "schedule/tuning.h"
#include "support/map.h"

// A kernel has thousands of mappings, and the runner-up hardly differs from the favourite. So a knob names a trait, and
// rank 1 takes the cheapest mapping that differs from the favourite in that trait.
typedef enum {
  GPU_KNOB_FAMILY, // direct, tiled, or on tensor cores
  GPU_KNOB_SPLITS, // of split-K
  GPU_KNOB_BLOCKS, // their number, and so the size of a block's tile
  GPU_KNOB_TILE,   // the results of a thread
  GPU_KNOB_DEPTH,  // the terms that a block takes at a time, or the threads that share a sum
  TRAIT_COUNT,
  GPU_KNOB_PERSISTENT = TRAIT_COUNT, // of a function; 1: the opposite of what the model says
  GPU_KNOB_COUNT,
} GpuKnob;

// Each is from 0 to below MAX_CHOICE_GROUPS.
typedef struct {
  int8_t of[TRAIT_COUNT];
} Traits;

// Sizes with the same leading bit count as one.
static inline int8_t size_trait(int64_t size) { return (int8_t)last_bit((Bits)max_of(size, 1)); }

// Settles one trait after another, and gives the winner's index. It overwrites the costs.
int choose_by_traits(Chooser *chooser, int site, int count, double *costs, const Traits *traits);

// Sites are numbered from 0: first the functions, and then the heavy kernels. Kernels of one shape in one function have
// one site, so that repeated layers still share their code. A zeroed `sites` is empty. NO_PRODUCT for a light kernel.
int find_site(const Schedule *schedule, const Routine *routine, const Kernel *kernel, Map *sites);
int function_site(const Schedule *schedule, const Routine *routine);

// Adds the kernel's line to nncc_abi_launch.work, which may be NULL.
const char *add_launched_kernel(Arena *arena, const char *work, const Kernel *kernel, int copies);

extern const SearchSpace gpu_search_space;

#endif
