// Times two shared artifacts of one program in turn, so that whatever else the machine does affects both alike.
#ifndef NNCC_DRIVER_TIMING_H
#define NNCC_DRIVER_TIMING_H

#include "graph/graph.h"

// The candidate's time over the baseline's: its median over the rounds, and a confidence interval.
typedef struct {
  double low, median, high;
} Ratio;

typedef LIST(Ratio) RatioList;

// One for each function, on as many threads as an instance has by default. On a GPU, events time its launches together.
RatioList compare_functions(Arena *arena, const Program *program, const char *baseline, const char *candidate);

// One for each product, in the order of the functions and their kernels, on one thread. On a GPU there is one
// for each site, whose time is that of all the launches with a kernel of it.
RatioList compare_products(Arena *arena, const Program *program, const char *baseline, const char *candidate);

// The code that this machine would run. If there is none, this ends the process with a message.
typedef struct {
  const char *cpu;
  const char *device; // the GPU's name, or NULL
  int threads, product_count;
} ArtifactInfo;

ArtifactInfo inspect_artifact(Arena *arena, const char *artifact);

// Of the GPU that -tune uses, which is the first. If there is none, this ends the process with a message.
const char *tuned_gpu_name(Arena *arena);

#endif
