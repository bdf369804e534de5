// print-cost-model GPU: the figures of the nvptx cost model as JSON, for the GPU check to set beside what it measures.
#include "target/nvptx/cost.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: print-cost-model GPU\n", stderr);
    return EXIT_FAILURE;
  }
  Arena *arena = arena_create();
  const Gpu *gpu = parse_gpus(arena, argv[1]).items;
  printf("{\"name\": \"%s\", \"capability\": %d", gpu->name, gpu->capability);
#define OF_CARD(field) printf(", \"%s\": %g", #field, (double)gpu->field)
#define CONSTANT(name) printf(", \"%s\": %g", #name, (double)(name))
  OF_CARD(multiprocessors);
  OF_CARD(launch_cycles);
  OF_CARD(global_latency);
  OF_CARD(tensor_rate);
  OF_CARD(memory_rate);
  CONSTANT(SCHEDULERS);
  CONSTANT(LONE_WARP_CYCLES);
  CONSTANT(BARRIER_CYCLES);
  CONSTANT(SHARED_LATENCY);
  CONSTANT(SHUFFLE_LATENCY);
  CONSTANT(CACHE_SPEEDUP);
  puts("}");
  arena_destroy(arena);
  return EXIT_SUCCESS;
}
