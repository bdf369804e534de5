// The GPU back end's part of an instance. All that this folder declares needs the instance's context to be current,
// which context.h arranges.
#ifndef NNCC_RUNTIME_CUDA_GPU_H
#define NNCC_RUNTIME_CUDA_GPU_H

#include "code.h"
#include "core/instance.h"
#include "queue.h"

// The arrays of a run, on the device.
typedef struct {
  CUdeviceptr block;   // holds the orders, and the arrays that are the host's
  size_t bytes;        // of the block
  CUdeviceptr *arrays; // for each argument; 0 for an output that is not collected
  CUdeviceptr orders;
  int64_t order_count; // how many epochs' orders there is room for, here and in the shuffler
  // If not 0, the arrays have room for only so many rows, and there are no orders.
  int64_t window_rows;
  int64_t first_row, rows; // of the epoch, that the arrays now stand for
} Dataset;

// Memory on the device, and as much pinned memory with the same layout. It is kept from call to call, and grows.
typedef struct {
  CUdeviceptr device;
  char *pinned; // NULL if it is too large to pin
  size_t bytes;
} Mirror;

// Each handle is 0 until it has been made.
typedef struct Gpu {
  int number;
  CUdevice device;
  CUcontext context;                // the device's primary one, which the CUDA runtime uses too
  CUstreamCaptureMode callers_mode; // of the thread that is inside the instance
  CUdeviceptr state, scratch;
  // [inputs][run][outputs], as in the queue. Graphs know the run's address, so the inputs end where it starts.
  CUdeviceptr staging, run;
  CUstream own_stream;
  bool is_async;
  Code code;
  Queue queue;
  Dataset fit, evaluation;
  const void **on_host;   // for each argument of the current call, its buffer if that is the host's, or else NULL
  const void **on_device; // and likewise

  // For calls on many instances. Only the first of a group uses its mirrors.
  Mirror group_steps, group_data;
  size_t *offsets;            // for each argument on the host, among the group's inputs or among its outputs
  CallResults queued_results; // of the application's own queued steps, set aside during such a call
} Gpu;

static inline Gpu *gpu_of(const nncc_model *model) { return model->backend_data; }

static inline const Sequence *sequence_of(const nncc_model *model, const Plan *plan) {
  return &gpu_of(model)->code.functions[plan - model->plans];
}

static inline CUdeviceptr variable_address(const nncc_model *model, int variable) {
  return gpu_of(model)->state + model->variant->placements[variable]->offset;
}

// call.c
// A run of one step at these sizes, or the start of a longer one on arrays that have them.
static inline nncc_abi_run run_with_sizes(const CallSizes *sizes) {
  nncc_abi_run run = {.batch_rows = sizes->rows ? sizes->rows : 1, .end_step = 1};
  run.total_rows = run.batch_rows;
  for (int s = 0; s < NNCC_ABI_MAX_DYNAMIC; s++)
    run.dynamic[s] = sizes->dynamic[s];
  return run;
}

nncc_status call_on_gpu(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                        void *const *outputs);

// backend.c
// If *data is in a GPU's memory, copies so many bytes of it to `room`, and points *data there.
nncc_status fetch_from_gpu(nncc_model *model, const void **data, void *room, size_t bytes);

// state.c
nncc_status initialize_state(nncc_model *model);
nncc_status queue_refresh(nncc_model *model);

// transfer.c
nncc_status download_piece(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                           const Piece *piece, void *data);
nncc_status upload_piece(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                         const Piece *piece, const void *data);

extern const Backend cuda_backend;
extern const struct Runner cuda_runner; // in fit/, which only a build with ../fit/ needs

#endif
