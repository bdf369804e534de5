// Cache blocking and packing decisions.
#ifndef NNCC_TARGET_CPU_BLOCKING_H
#define NNCC_TARGET_CPU_BLOCKING_H

#include "target/cpu/config.h"

// Sets the blocks and panels of a product's configuration, which already has its tile.
void choose_blocks(const Processor *processor, Arena *arena, const Kernel *kernel, KernelConfig *config);

// How far apart to put rows of this many elements, so that they do not conflict in the cache.
int64_t padded_pitch(const Processor *processor, Type type, int64_t elements);

#endif
