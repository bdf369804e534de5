// Initializes and refreshes the state, which stays on the device.
#include "gpu.h"

#include <string.h>

static nncc_status queue_without_arguments(nncc_model *model, const Sequence *sequence) {
  Gpu *gpu = gpu_of(model);
  char *room = NULL;
  TRY(reserve_pinned(&gpu->queue, padded(sizeof(nncc_abi_run)), &room));
  *(nncc_abi_run *)room = (nncc_abi_run){.batch_rows = 1, .total_rows = 1, .end_step = 1};
  TRY(upload(&gpu->queue, gpu->run, room, sizeof(nncc_abi_run)));
  return launch_sequence(model, sequence, gpu->run, (CallSizes){.rows = 1});
}

nncc_status queue_refresh(nncc_model *model) {
  const Sequence *refresh = &gpu_of(model)->code.refresh;
  return refresh->abi ? queue_without_arguments(model, refresh) : NNCC_OK;
}

nncc_status initialize_state(nncc_model *model) {
  Gpu *gpu = gpu_of(model);
  Queue *queue = &gpu->queue;
  char *seed = NULL;
  TRY(reserve_pinned(queue, padded(sizeof model->seed), &seed));
  memcpy(seed, &model->seed, sizeof model->seed);
  TRY(CUDA(cuMemsetD8Async, gpu->state, 0, model->variant->state_bytes, queue->stream));
  TRY(upload(queue, variable_address(model, model->program->seed_variable), seed, sizeof model->seed));
  TRY(queue_without_arguments(model, &gpu->code.initialize));
  TRY(queue_refresh(model));
  return finish_work(queue);
}
