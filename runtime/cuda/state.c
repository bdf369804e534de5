// The state stays on the device. A variable crosses in one copy, with its padding, and the host converts its layout.
#include "buffers.h"
#include "core/tensor.h"
#include "platform/memory.h"

#include <string.h>

static nncc_status queue_without_arguments(nncc_model *model, const Sequence *sequence) {
  Gpu *gpu = gpu_of(model);
  char *room = NULL;
  TRY(reserve_pinned(&gpu->queue, padded(sizeof(nncc_abi_run)), &room));
  *(nncc_abi_run *)room = (nncc_abi_run){.batch_rows = 1, .total_rows = 1, .end_step = 1};
  TRY(upload(&gpu->queue, gpu->run, room, sizeof(nncc_abi_run)));
  return launch_sequence(model, sequence, gpu->run, 1);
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

// A variable's bytes in the state, from its first element to its last, on the host.
typedef struct {
  void *data;
  size_t bytes;
} Image;

static nncc_status allocate_image(const nncc_model *model, int variable, const void *callers, Image *image) {
  const nncc_tensor_info *tensor = model->info.variables[variable];
  int number = ON_HOST;
  TRY(locate(gpu_of(model), callers, &number));
  if (number != ON_HOST)
    return FAIL(NNCC_ERROR_ARGUMENT,
                "variable %s: data is in a GPU's memory or in managed memory, and must be in the host's memory",
                tensor->name);
  int64_t last = 0;
  for (int d = 0; d < tensor->rank; d++)
    last += (tensor->shape[d] - 1) * model->variant->placements[variable]->strides[d];
  image->bytes = tensor->bytes ? (last + 1) * type_bytes(tensor->type) : 0;
  image->data = allocate_memory(1, image->bytes + 1);
  return image->data ? NNCC_OK : FAIL(NNCC_ERROR_RESOURCE, "out of memory for a copy of variable %s", tensor->name);
}

static nncc_status fetch_image(const nncc_model *model, int variable, const Image *image) {
  TRY(download(&gpu_of(model)->queue, image->data, variable_address(model, variable), image->bytes));
  return finish_work(&gpu_of(model)->queue);
}

nncc_status download_variable(nncc_model *model, int variable, void *data) {
  Image image = {0};
  TRY(allocate_image(model, variable, data, &image));
  nncc_status status = fetch_image(model, variable, &image);
  if (status == NNCC_OK)
    read_placed(model->info.variables[variable], model->variant->placements[variable], data, image.data);
  free_memory(image.data);
  return status;
}

static nncc_status replace_image(const nncc_model *model, int variable, const Image *image, const void *data) {
  const nncc_tensor_info *tensor = model->info.variables[variable];
  if (image->bytes > tensor->bytes) // what lies between the elements must stay
    TRY(fetch_image(model, variable, image));
  write_placed(tensor, model->variant->placements[variable], image->data, data);
  TRY(upload(&gpu_of(model)->queue, variable_address(model, variable), image->data, image->bytes));
  return finish_work(&gpu_of(model)->queue);
}

nncc_status upload_variable(nncc_model *model, int variable, const void *data) {
  Image image = {0};
  TRY(allocate_image(model, variable, data, &image));
  nncc_status status = replace_image(model, variable, &image, data);
  free_memory(image.data);
  return status;
}
