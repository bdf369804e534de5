// A program's kernels, loaded and ready to launch.
#ifndef NNCC_RUNTIME_CUDA_CODE_H
#define NNCC_RUNTIME_CUDA_CODE_H

#include "core/sizes.h"
#include "cublas.h"
#include "nccl.h"
#include "stopwatch.h"

#include <nncc/abi.h>
#include <stdbool.h>

typedef struct {
  const nncc_abi_sequence *abi;
  CUfunction *kernels; // one for each launch
  bool has_gemm, has_exchange;
  int64_t full_rows; // 1 if it takes no row count
  // NULL for a persistent kernel, and for loops that a graph cannot hold. They work only on the run in the staging
  // block.
  CUgraphExec full_graph, short_graph; // at the full batch; and at any other, unless it calls cuBLASLt
  Stopwatch stopwatch;
} Sequence;

typedef struct {
  CUmodule module;
  Sequence initialize, refresh, *functions;
  int driver_version;
  Cublas *cublas; // NULL unless a function calls it
  Nccl *nccl;     // NULL if the instance is alone
} Code;

// The device's memory must be there already, as graphs keep its addresses. Unload even if this fails.
nncc_status load_code(nncc_model *model);
void unload_code(nncc_model *model);

nncc_status make_graphs(const nncc_model *model, Sequence *sequence);
void destroy_graphs(Sequence *sequence);

// Queues the next step of the run at this address, which has those sizes; or, if the sequence loops, all its steps.
nncc_status launch_sequence(const nncc_model *model, const Sequence *sequence, CUdeviceptr run, CallSizes sizes);

#endif
