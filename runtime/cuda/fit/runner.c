// nncc_fit and nncc_evaluate on a GPU.
#include "cuda/buffers.h"
#include "cuda/context.h"
#include "dataset.h"
#include "steps.h"

static nncc_status begin_run(nncc_model *model, Run *run) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), prepare_dataset(model, run));
}

static nncc_status take_steps(nncc_model *model, Run *run, int64_t count) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), take_gpu_steps(model, run, count));
}

// Where the block cannot be freed now, the next run frees it, or nncc_close does.
static void end_run(nncc_model *model, Run *run) {
  Gpu *gpu = gpu_of(model);
  CUdeviceptr *block = &dataset_of(model, run)->block;
  if (push_context(gpu) != CUDA_SUCCESS)
    return;
  // It is busy after a failure, or with steps that the last callback queued.
  if (!gpu->queue.is_busy || drain(&gpu->queue))
    free_on_device(block);
  pop_context(gpu);
}

const Runner cuda_runner = {.begin_run = begin_run, .take_steps = take_steps, .end_run = end_run};
