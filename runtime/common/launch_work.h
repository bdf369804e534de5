// Reads nncc_abi_launch.work, which says what kernels a launch on a GPU runs.
#ifndef NNCC_RUNTIME_COMMON_LAUNCH_WORK_H
#define NNCC_RUNTIME_COMMON_LAUNCH_WORK_H

#include <stdbool.h>
#include <stdint.h>

enum { WORK_TEXT_BYTES = 256 }; // a longer text is cut short

typedef struct {
  int64_t site;          // its number for -tune, or -1
  int64_t copies;        // of the kernel, on different buffers
  int64_t flops, cycles; // of each copy at the full batch; the cycles are the cost model's estimate
  char form[WORK_TEXT_BYTES], axes[WORK_TEXT_BYTES], mapping[WORK_TEXT_BYTES], lines[WORK_TEXT_BYTES];
} LaunchedKernel;

// Reads the next kernel, and moves `work` past it. False if there is none, as when `*work` is NULL.
bool next_launched_kernel(const char **work, LaunchedKernel *kernel);

// The simulator's clock counts instructions, so its times must not be presented as speeds.
bool is_simulated_gpu(const char *device_name);

#endif
