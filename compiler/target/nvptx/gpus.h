// The GPUs that -mcpu names, with the figures that the cost model takes from them.
#ifndef NNCC_TARGET_NVPTX_GPUS_H
#define NNCC_TARGET_NVPTX_GPUS_H

#include "schedule/schedule.h"

enum { AMPERE = 80 }; // the first compute capability with cp.async, and with tensor cores for bf16 and TF32

typedef struct {
  const char *name;
  int capability;
  int64_t shared_bytes; // code runs on later cards too, so this is the least that any of them allows a block

  // The rest describe one card of that capability, and affect only speed. Cycles are a multiprocessor's.
  const char *card;
  int multiprocessors;
  int64_t multiprocessor_shared_bytes; // for all its blocks
  double tensor_rate;                  // 16-bit multiply-adds of a multiprocessor in a cycle, through mma.sync
  double memory_rate;                  // bytes in a cycle, for the whole card
  double launch_cycles;                // from the start of one short kernel of a graph to the start of the next
  double global_latency;               // of a load that the L2 cache serves
} Gpu;

typedef LIST(Gpu) GpuList;

static inline const Gpu *gpu_of(const Processor *processor) { return processor->details; }

// Reads the value of -mcpu. The best comes first, and none twice.
GpuList parse_gpus(Arena *arena, const char *list);

#endif
