// Device memory, and whether each of the caller's buffers is on the host or on the device.
#ifndef NNCC_RUNTIME_CUDA_BUFFERS_H
#define NNCC_RUNTIME_CUDA_BUFFERS_H

#include "gpu.h"

// `what` names the memory's use in the message. Takes a size of 0 too.
nncc_status allocate_on_device(const Gpu *gpu, const char *what, size_t bytes, CUdeviceptr *address);
void free_on_device(CUdeviceptr *address); // accepts 0, and leaves it

// Gives the number of the GPU whose memory this is, or ON_HOST. Managed memory counts as the instance's own GPU's.
enum { ON_HOST = -1 };
nncc_status locate(const Gpu *gpu, const void *data, int *number);

// Fills in gpu->on_host and gpu->on_device. `outputs` may be NULL, as may each of them.
nncc_status locate_arguments(Gpu *gpu, const Plan *plan, const void *const *inputs, void *const *outputs);

// Whether an input in gpu->on_device has an index rule.
bool has_indices_on_device(const Gpu *gpu, const Plan *plan);

// Fetches those inputs, and checks them as the host's are checked. Overwrites gpu->on_host.
nncc_status check_indices_on_device(Gpu *gpu, const Plan *plan, const CallSizes *sizes);

#endif
