// Seeded random input that a function accepts, for comparing compiled code with the reference.
#ifndef NNCC_REFERENCE_SAMPLE_H
#define NNCC_REFERENCE_SAMPLE_H

#include "graph/graph.h"

// Any value is a seed.
typedef struct {
  uint64_t state;
} Sampler;

int64_t sample_below(Sampler *sampler, int64_t limit);
double sample_between(Sampler *sampler, double low, double high);

// The sizes for a function's call of that number: the largest, smaller ones, the largest again, the least, and so on.
Sizes sample_sizes(Sampler *sampler, const Graph *function, int call);

// Dense data for each input of a call, then room for each output. Floats lie in [low, high], and integers obey the
// index rules.
void **sample_arguments(Arena *arena, Sampler *sampler, const Graph *function, Sizes sizes, double low, double high);

#endif
