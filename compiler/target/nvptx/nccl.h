// All-reduces between GPUs. The artifact describes each, and runtime/cuda/nccl.c makes the call.
#ifndef NNCC_TARGET_NVPTX_NCCL_H
#define NNCC_TARGET_NVPTX_NCCL_H

#include "target/nvptx/launch.h"

extern const Library nccl;

const nncc_abi_exchange *plan_nccl_call(Arena *arena, const Addresses *addresses, const Kernel *kernel);
LLVMValueRef describe_nccl_call(Ir *ir, const nncc_abi_exchange *exchange);

#endif
