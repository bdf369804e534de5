// The GPU back end's part of an instance. All that this folder declares needs the instance's context to be current,
// which backend.c sees to.
#ifndef NNCC_RUNTIME_CUDA_GPU_H
#define NNCC_RUNTIME_CUDA_GPU_H

#include "code.h"
#include "cuda/fit/dataset.h"
#include "core/instance.h"
#include "queue.h"

// Each handle is 0 until it has been made.
typedef struct Gpu {
  int number;
  CUdevice device;
  CUcontext context;                // the device's primary one, which the CUDA runtime uses too
  CUstreamCaptureMode callers_mode; // of the thread that is inside the instance
  CUdeviceptr state, scratch;
  // [inputs][run][outputs], as in the queue. Graphs know the run's address, so the inputs end where it starts.
  CUdeviceptr exchange, run;
  CUstream own_stream;
  bool is_async;
  Code code;
  Queue queue;
  Dataset fit, evaluation;
  const void **on_host;   // for each argument of the call in hand, its buffer if that is the host's, or else NULL
  const void **on_device; // and likewise
} Gpu;

static inline const Sequence *sequence_of(const nncc_model *model, const Plan *plan) {
  return &model->gpu->code.functions[plan - model->plans];
}

static inline CUdeviceptr variable_address(const nncc_model *model, int variable) {
  return model->gpu->state + model->variant->placements[variable]->offset;
}

// call.c
nncc_status call_on_gpu(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                        void *const *outputs);

// state.c
nncc_status initialize_state(nncc_model *model);
nncc_status queue_refresh(nncc_model *model);
nncc_status download_variable(nncc_model *model, int variable, void *data);
nncc_status upload_variable(nncc_model *model, int variable, const void *data);

// stretch.c
size_t most_table_bytes(const Plan *plan); // that follow the run in the exchange
nncc_status take_gpu_steps(nncc_model *model, Run *run, int64_t count);

#endif
