// Products of a few rows, whose speed is that at which their weight comes from memory.
#ifndef NNCC_TARGET_CPU_STREAMING_H
#define NNCC_TARGET_CPU_STREAMING_H

#include "target/cpu/config.h"

// Whether the variables that the routine multiplies by are too many to stay in cache from one call to the next.
bool has_uncached_weights(const Processor *processor, const Routine *routine);

// If the product uses each element of a weight only a few times, sets its configuration's stream and bands, and
// returns true. This comes after the tile, and before the other blocks.
bool choose_streaming(const Processor *processor, const Kernel *kernel, KernelConfig *config);

// Goes with a load of the streamed weight, for that column of a tile.
void prefetch_stream(Emitter *e, const Point *point, int column);

#endif
