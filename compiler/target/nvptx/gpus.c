#include "target/nvptx/gpus.h"

#include "support/diagnostic.h"

#include <string.h>

#define KB 1024L

// The rates are NVIDIA's peaks at the boost clock. The H100's peak needs wgmma, and mma.sync is taken to reach 5/8 of
// it. Launches and latencies are estimates. No figure has been measured.
static const Gpu gpus[] = {
    // name, capability, shared, card, multiprocessors, their shared, tensor rate, memory rate, launch, latency
    {"sm_90", 90, 99 * KB, "H100", 132, 228 * KB, 1280, 1690, 6000, 300},
    {"sm_89", 89, 99 * KB, "L40S", 142, 100 * KB, 512, 340, 6000, 300},
    {"sm_87", 87, 99 * KB, "Jetson AGX Orin", 16, 164 * KB, 1024, 157, 6000, 300},
    {"sm_86", 86, 99 * KB, "A10", 72, 100 * KB, 512, 350, 6000, 300},
    {"sm_80", 80, 99 * KB, "A100", 108, 164 * KB, 1024, 1100, 6000, 300},
    {"sm_75", 75, 64 * KB, "T4", 40, 64 * KB, 512, 200, 6000, 300},
};

static int named_gpu(const char *name) {
  for (int i = 0; i < COUNT_OF(gpus); i++)
    if (strcmp(name, gpus[i].name) == 0)
      return i;
  fatal("-mcpu: unknown GPU '%s'; expected sm_75, sm_80, sm_86, sm_87, sm_89 or sm_90, whose code also runs on later "
        "cards",
        name);
}

GpuList parse_gpus(Arena *arena, const char *list) {
  Bits chosen = 0;
  for (char *rest = arena_format(arena, "%s", list); rest;)
    chosen |= bit(named_gpu(strsep(&rest, ",")));
  GpuList result = {0};
  FOR_EACH_BIT (i, chosen)
    PUSH(arena, result, gpus[i]);
  return result;
}
