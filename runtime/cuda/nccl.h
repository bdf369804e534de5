// The all-reduces of a step, between the GPUs of several ranks.
#ifndef NNCC_RUNTIME_CUDA_NCCL_H
#define NNCC_RUNTIME_CUDA_NCCL_H

#include "driver.h"
#include "nccl_api.h"

#include <nncc/abi.h>

typedef struct Nccl Nccl;

// Loads the library. Unless `id` is NULL it gets a new one, which every rank must then give to connect_gpus.
nncc_status open_nccl(NcclId *id);
nncc_status connect_gpus(nncc_model *model, NcclId id);

// The rest need the context to be current. An instance that is alone has no Nccl.

nncc_status launch_exchange(const nncc_model *model, const nncc_abi_exchange *exchange, CUstream stream);
nncc_status watch_step(const nncc_model *model); // waits for the stream, unless a rank fails or the time runs out
void close_nccl(nncc_model *model);              // after the graphs that call it are destroyed

#endif
