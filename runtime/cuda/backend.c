// An instance on a GPU: its memory, its streams and its variables.
#include "buffers.h"
#include "card.h"
#include "common/arithmetic.h"
#include "context.h"
#include "group.h"
#include "run_layout.h"

// Starting and stopping

// Sizes the staging block and the queue for the largest call, and for the longest chunk of a run.
static nncc_status allocate_staging(nncc_model *model) {
  Gpu *gpu = gpu_of(model);
  size_t before_run = 0, from_run = padded(sizeof(nncc_abi_run)), request = from_run;
  for (const Plan *plan = model->plans; plan < model->plans + model->program->function_count; plan++) {
    size_t inputs = 0, outputs = 0;
    for (int a = 0; a < plan->argument_count; a++)
      *(a < plan->function->input_count ? &inputs : &outputs) += padded(plan->arguments[a].bytes);
    size_t rest = run_bytes(plan) + MAX(outputs, most_table_bytes(plan));
    before_run = MAX(before_run, inputs);
    from_run = MAX(from_run, rest);
    request = MAX(request, pending_call_bytes(plan) + inputs + rest + segment_bytes(plan));
  }
  TRY(open_queue(&gpu->queue, request));
  TRY(allocate_on_device(gpu, "arguments", before_run + from_run, &gpu->staging));
  gpu->run = gpu->staging + before_run;
  // Downloads take in the gaps between outputs, which a checker of uninitialised memory would report.
  gpu->queue.is_busy = true;
  return CUDA(cuMemsetD8Async, gpu->run, 0, from_run, gpu->queue.stream);
}

static nncc_status acquire(nncc_model *model) {
  Gpu *gpu = gpu_of(model);
  // A blocking stream, so that a step follows whatever filled its buffers on the default stream.
  TRY(CUDA(cuStreamCreate, &gpu->own_stream, CU_STREAM_DEFAULT));
  gpu->queue.stream = gpu->own_stream;
  TRY(allocate_on_device(gpu, "state", model->variant->state_bytes, &gpu->state));
  TRY(allocate_on_device(gpu, "scratch", model->variant->scratch_bytes, &gpu->scratch));
  TRY(allocate_staging(model));
  return load_code(model);
}

static void release(nncc_model *model) {
  Gpu *gpu = gpu_of(model);
  close_queue(&gpu->queue);
  unload_code(model);
  free_mirror(&gpu->group_steps);
  free_mirror(&gpu->group_data);
  CUdeviceptr *blocks[] = {&gpu->fit.block, &gpu->evaluation.block, &gpu->staging, &gpu->scratch, &gpu->state};
  for (size_t b = 0; b < sizeof blocks / sizeof *blocks; b++)
    free_on_device(blocks[b]);
  if (gpu->own_stream)
    driver.cuStreamDestroy_v2(gpu->own_stream);
}

static bool allocate_gpu(nncc_model *model) {
  Heap *heap = &model->heap;
  Gpu *gpu = model->backend_data = NEW_ARRAY(heap, Gpu, 1);
  if (!gpu)
    return false;
  gpu->on_host = NEW_ARRAY(heap, const void *, model->most_arguments);
  gpu->on_device = NEW_ARRAY(heap, const void *, model->most_arguments);
  gpu->fit.arrays = NEW_ARRAY(heap, CUdeviceptr, model->most_arguments);
  gpu->evaluation.arrays = NEW_ARRAY(heap, CUdeviceptr, model->most_arguments);
  gpu->offsets = NEW_ARRAY(heap, size_t, model->most_arguments);
  return gpu->offsets && gpu->on_host && gpu->on_device && gpu->fit.arrays && gpu->evaluation.arrays;
}

static nncc_status retain_context(Gpu *gpu) {
  CUcontext context = NULL;
  relax_capture_mode(gpu);
  nncc_status status = CUDA(cuDevicePrimaryCtxRetain, &context, gpu->device);
  restore_capture_mode(gpu);
  gpu->context = status == NNCC_OK ? context : NULL;
  return status;
}

static nncc_status start(nncc_model *model, const nncc_options *options) {
  if (!allocate_gpu(model))
    return out_of_memory(model->program, model->variant);
  Gpu *gpu = gpu_of(model);
  model->info.device = gpu->number = (int)options->device;
  model->info.threads = 1;
  TRY(CUDA(cuDeviceGet, &gpu->device, gpu->number));
  TRY(retain_context(gpu));
  TRY(enter(gpu));
  return leave(gpu_of(model), acquire(model));
}

// Cleaning up calls the driver directly, so as to leave the message of the failure that led to it.
static void stop(nncc_model *model) {
  Gpu *gpu = gpu_of(model);
  if (!gpu || !gpu->context)
    return;
  if (push_context(gpu) == CUDA_SUCCESS) {
    release(model);
    pop_context(gpu);
  }
  relax_capture_mode(gpu);
  driver.cuDevicePrimaryCtxRelease_v2(gpu->device);
  restore_capture_mode(gpu);
}

// Working

static nncc_status initialize(nncc_model *model, bool is_new) {
  (void)is_new; // new memory on a GPU is not zero either
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), initialize_state(model));
}

static nncc_status refresh(nncc_model *model) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), queue_refresh(model));
}

static nncc_status get(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                       const Piece *piece, void *data) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), download_piece(model, tensor, placement, piece, data));
}

static nncc_status set(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                       const Piece *piece, const void *data) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), upload_piece(model, tensor, placement, piece, data));
}

static nncc_status step(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                        void *const *outputs) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), call_on_gpu(model, plan, sizes, inputs, outputs));
}

static nncc_status fetch(Gpu *gpu, const void **data, void *room, size_t bytes) {
  int number = ON_HOST;
  TRY(locate(gpu, *data, &number));
  if (number == ON_HOST)
    return NNCC_OK;
  TRY(download(&gpu->queue, room, (uintptr_t)*data, bytes));
  *data = room;
  return finish_work(&gpu->queue);
}

nncc_status fetch_from_gpu(nncc_model *model, const void **data, void *room, size_t bytes) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), fetch(gpu_of(model), data, room, bytes));
}

const Backend cuda_backend = {
    .target = NNCC_ABI_NVPTX,
    .check = check_device_code,
    .probe = probe_card,
    .explain = explain_card,
    .start = start,
    .stop = stop,
    .initialize = initialize,
    .refresh = refresh,
    .get = get,
    .set = set,
    .step = step,
    .step_many = call_many_on_gpu,
};

// Streams and waiting

static nncc_status change_stream(Gpu *gpu, CUstream stream) {
  CUcontext owner = NULL;
  TRY(CUDA(cuStreamGetCtx, stream, &owner));
  if (owner != gpu->context)
    return FAIL(NNCC_ERROR_ARGUMENT, "nncc_set_stream: the stream does not belong to the primary context of GPU %d",
                gpu->number);
  if (gpu->queue.is_busy)
    TRY(check_stream(gpu));
  TRY(finish_work(&gpu->queue));
  gpu->queue.stream = stream;
  return NNCC_OK;
}

nncc_status nncc_set_stream(nncc_model *model, void *stream) {
  REQUIRE(model);
  if (model->backend != &cuda_backend || gpu_of(model)->queue.stream == stream)
    return NNCC_OK;
  TRY(enter(gpu_of(model)));
  return leave(gpu_of(model), change_stream(gpu_of(model), stream));
}

nncc_status nncc_set_async(nncc_model *model, int async) {
  REQUIRE(model);
  if (model->backend != &cuda_backend)
    return NNCC_OK;
  TRY(begin_work(gpu_of(model)));
  gpu_of(model)->is_async = async != 0;
  return leave(gpu_of(model), async ? NNCC_OK : wait_for_calls(&gpu_of(model)->queue, true));
}

nncc_status nncc_wait(nncc_model *model) {
  REQUIRE(model);
  if (model->backend != &cuda_backend)
    return NNCC_OK;
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), wait_for_calls(&gpu_of(model)->queue, true));
}
