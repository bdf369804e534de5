// Sizes that each call gives beside the rows, in both generators.
#ifndef NNCC_TESTS_RANDOM_GENERATOR_DYNAMIC_SIZES_H
#define NNCC_TESTS_RANDOM_GENERATOR_DYNAMIC_SIZES_H

#include "graph.h"
#include "model.h"

int count_dynamic_sizes(Generator *g); // for a new function; mostly 0
int64_t any_size_limit(Generator *g);
void declare_dynamic_sizes(Generator *g); // in a model

static inline bool has_dynamic_sizes(const Generator *g) { return g->graph->sizes->dynamic.count > 0; }
Dim any_dynamic_dim(Generator *g); // if the function has such sizes

// Unlike any_regrouping, these may move elements.
Shape any_merging(Generator *g, Shape shape);
Shape any_splitting(Generator *g, Shape shape);

Step dynamic_slice_step, merged_dims_step;
ModelStep dynamic_size_step;

#endif
