// A program's kernels, loaded and ready to launch.
#ifndef NNCC_RUNTIME_CUDA_CODE_H
#define NNCC_RUNTIME_CUDA_CODE_H

#include "driver.h"

#include <nncc/abi.h>
#include <stdbool.h>

typedef struct {
  const nncc_abi_sequence *abi;
  CUfunction *kernels; // one for each launch
  CUgraphExec graph;   // for a function with more than one; it works only on the run in the staging block
} Sequence;

typedef struct {
  CUmodule module;
  Sequence initialize, refresh, *functions;
} Code;

// The device's memory must be there already, as graphs keep its addresses. Unload even if this fails.
nncc_status load_code(nncc_model *model);
void unload_code(nncc_model *model);

// Queues the steps of the run at this address.
nncc_status launch_steps(const nncc_model *model, const Sequence *sequence, CUdeviceptr run, int steps);

#endif
