// Times two shared artifacts of one program in turn, so that whatever else the machine does affects both alike.
#ifndef NNCC_DRIVER_TIMING_H
#define NNCC_DRIVER_TIMING_H

#include "graph/graph.h"

// The challenger's time over the champion's: its median over the rounds, and the range that noise leaves open.
typedef struct {
  double low, median, high;
} Ratio;

typedef LIST(Ratio) RatioList;

// One for each function, on as many threads as an instance has by default.
RatioList race_functions(Arena *arena, const Program *program, const char *champion, const char *challenger);

// One for each product, in the order of the functions and their kernels, on one thread.
RatioList race_products(Arena *arena, const Program *program, const char *champion, const char *challenger);

// The code that this machine would run. If there is none, this ends the process with a message.
typedef struct {
  const char *cpu;
  int threads, product_count;
} Entrant;

Entrant inspect_entrant(Arena *arena, const char *artifact);

#endif
