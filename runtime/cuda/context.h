// Every way into an instance makes its context current, and puts the caller's own back afterwards. So an application
// can use CUDA on the same thread, in its callbacks too.
#ifndef NNCC_RUNTIME_CUDA_CONTEXT_H
#define NNCC_RUNTIME_CUDA_CONTEXT_H

#include "gpu.h"

nncc_status enter(Gpu *gpu);
nncc_status leave(Gpu *gpu, nncc_status status); // gives the status, or else its own failure

// Enters, and refuses a stream that is being captured.
nncc_status begin_work(Gpu *gpu);
nncc_status check_stream(const Gpu *gpu);

// These leave the error message alone, as cleaning up after a failure must.
CUresult push_context(Gpu *gpu);
CUresult pop_context(Gpu *gpu);
void relax_capture_mode(Gpu *gpu);
void restore_capture_mode(Gpu *gpu);

#endif
