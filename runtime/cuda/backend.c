// An instance on a GPU, and every way into it. Each makes the context current and puts the caller's own back, so that
// an application can use CUDA on the same thread, in its callbacks too.
#include "buffers.h"
#include "cuda/fit/segments.h"

// In any other mode, waiting or allocating would spoil a capture that the application has under way, even on another
// thread. The exchange fails only if the driver has shut down, which the next call reports.
static void relax_capture_mode(Gpu *gpu) {
  gpu->callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver.cuThreadExchangeStreamCaptureMode(&gpu->callers_mode);
}

static void restore_capture_mode(Gpu *gpu) { driver.cuThreadExchangeStreamCaptureMode(&gpu->callers_mode); }

// These two leave the error message alone, as cleaning up after a failure must.
static CUresult push_context(Gpu *gpu) {
  CUresult result = driver.cuCtxPushCurrent_v2(gpu->context);
  if (result == CUDA_SUCCESS)
    relax_capture_mode(gpu);
  return result;
}

static CUresult pop_context(Gpu *gpu) {
  CUcontext popped = NULL;
  restore_capture_mode(gpu);
  return driver.cuCtxPopCurrent_v2(&popped);
}

static nncc_status enter(Gpu *gpu) { return check_result("cuCtxPushCurrent_v2", push_context(gpu)); }

static nncc_status leave(Gpu *gpu, nncc_status status) {
  CUresult result = pop_context(gpu);
  return status == NNCC_OK ? check_result("cuCtxPopCurrent_v2", result) : status;
}

// A graph of the application's would replay copies from pinned memory that has gone to other calls.
static nncc_status check_stream(const Gpu *gpu) {
  if (gpu->queue.stream == gpu->own_stream)
    return NNCC_OK;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUresult result = driver.cuStreamIsCapturing(gpu->queue.stream, &capture);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    return FAIL(NNCC_ERROR_BUSY, "the instance uses the default stream, which is unusable while a blocking stream is "
                                 "being captured");
  TRY(check_result("cuStreamIsCapturing", result));
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return FAIL(NNCC_ERROR_BUSY, "the instance's stream is being captured, and its work cannot go into a graph");
  return NNCC_OK;
}

static nncc_status begin_work(Gpu *gpu) {
  TRY(enter(gpu));
  nncc_status status = check_stream(gpu);
  return status == NNCC_OK ? NNCC_OK : leave(gpu, status);
}

// Starting and stopping

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

// Sizes the exchange and the queue for the largest call, and for the longest stretch of a run.
static nncc_status allocate_exchange(nncc_model *model) {
  Gpu *gpu = model->gpu;
  size_t before_run = 0, from_run = padded(sizeof(nncc_abi_run)), request = from_run;
  for (const Plan *plan = model->plans; plan < model->plans + model->program->function_count; plan++) {
    size_t inputs = 0, outputs = 0;
    for (int a = 0; a < plan->argument_count; a++)
      *(a < plan->function->input_count ? &inputs : &outputs) += padded(plan->arguments[a].bytes);
    size_t rest = run_bytes(plan) + larger(outputs, most_table_bytes(plan));
    before_run = larger(before_run, inputs);
    from_run = larger(from_run, rest);
    request = larger(request, receipt_bytes(plan) + inputs + rest + span_bytes(plan));
  }
  TRY(open_queue(&gpu->queue, request));
  TRY(allocate_on_device(gpu, "arguments", before_run + from_run, &gpu->exchange));
  gpu->run = gpu->exchange + before_run;
  // Downloads take in the gaps between outputs, which a checker of uninitialised memory would report.
  gpu->queue.is_busy = true;
  return CUDA(cuMemsetD8Async, gpu->run, 0, from_run, gpu->queue.stream);
}

static nncc_status acquire(nncc_model *model) {
  Gpu *gpu = model->gpu;
  // A blocking stream, so that a step follows whatever filled its buffers on the default stream.
  TRY(CUDA(cuStreamCreate, &gpu->own_stream, CU_STREAM_DEFAULT));
  gpu->queue.stream = gpu->own_stream;
  TRY(allocate_on_device(gpu, "state", model->variant->state_bytes, &gpu->state));
  TRY(allocate_on_device(gpu, "scratch", model->variant->scratch_bytes, &gpu->scratch));
  TRY(allocate_exchange(model));
  return load_code(model);
}

static void release(nncc_model *model) {
  Gpu *gpu = model->gpu;
  close_queue(&gpu->queue);
  unload_code(model);
  CUdeviceptr *blocks[] = {&gpu->fit.block, &gpu->evaluation.block, &gpu->exchange, &gpu->scratch, &gpu->state};
  for (size_t b = 0; b < sizeof blocks / sizeof *blocks; b++)
    free_on_device(blocks[b]);
  if (gpu->own_stream)
    driver.cuStreamDestroy_v2(gpu->own_stream);
}

static bool allocate_gpu(nncc_model *model) {
  Heap *heap = &model->heap;
  Gpu *gpu = model->gpu = NEW_ARRAY(heap, Gpu, 1);
  if (!gpu)
    return false;
  gpu->on_host = NEW_ARRAY(heap, const void *, model->most_arguments);
  gpu->on_device = NEW_ARRAY(heap, const void *, model->most_arguments);
  gpu->fit.arrays = NEW_ARRAY(heap, CUdeviceptr, model->most_arguments);
  gpu->evaluation.arrays = NEW_ARRAY(heap, CUdeviceptr, model->most_arguments);
  return gpu->on_host && gpu->on_device && gpu->fit.arrays && gpu->evaluation.arrays;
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
  Gpu *gpu = model->gpu;
  model->info.device = gpu->number = (int)options->device;
  model->info.threads = 1;
  TRY(CUDA(cuDeviceGet, &gpu->device, gpu->number));
  TRY(retain_context(gpu));
  TRY(enter(gpu));
  return leave(model->gpu, acquire(model));
}

// Cleaning up calls the driver directly, so as to leave the message of the failure that led to it.
static void stop(nncc_model *model) {
  Gpu *gpu = model->gpu;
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
  TRY(begin_work(model->gpu));
  return leave(model->gpu, initialize_state(model));
}

static nncc_status refresh(nncc_model *model) {
  TRY(begin_work(model->gpu));
  return leave(model->gpu, queue_refresh(model));
}

static nncc_status get(nncc_model *model, int variable, void *data) {
  TRY(begin_work(model->gpu));
  return leave(model->gpu, download_variable(model, variable, data));
}

static nncc_status set(nncc_model *model, int variable, const void *data) {
  TRY(begin_work(model->gpu));
  return leave(model->gpu, upload_variable(model, variable, data));
}

static nncc_status step(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                        void *const *outputs) {
  TRY(begin_work(model->gpu));
  return leave(model->gpu, call_on_gpu(model, plan, rows, inputs, outputs));
}

static nncc_status begin_run(nncc_model *model, Run *run) {
  TRY(begin_work(model->gpu));
  return leave(model->gpu, prepare_dataset(model, run));
}

static nncc_status take_steps(nncc_model *model, Run *run, int64_t count) {
  TRY(begin_work(model->gpu));
  return leave(model->gpu, take_gpu_steps(model, run, count));
}

// Where the block cannot be freed now, the next run frees it, or nncc_close does.
static void end_run(nncc_model *model, Run *run) {
  Gpu *gpu = model->gpu;
  CUdeviceptr *block = &dataset_of(model, run)->block;
  if (push_context(gpu) != CUDA_SUCCESS)
    return;
  // It is busy after a failure, or with steps that the last callback queued.
  if (!gpu->queue.is_busy || drain(&gpu->queue))
    free_on_device(block);
  pop_context(gpu);
}

const Backend gpu_backend = {
    .start = start,
    .stop = stop,
    .initialize = initialize,
    .refresh = refresh,
    .get = get,
    .set = set,
    .step = step,
    .begin_run = begin_run,
    .take_steps = take_steps,
    .end_run = end_run,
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
  if (!model->gpu || model->gpu->queue.stream == stream)
    return NNCC_OK;
  TRY(enter(model->gpu));
  return leave(model->gpu, change_stream(model->gpu, stream));
}

nncc_status nncc_set_async(nncc_model *model, int async) {
  REQUIRE(model);
  if (!model->gpu)
    return NNCC_OK;
  TRY(begin_work(model->gpu));
  model->gpu->is_async = async != 0;
  return leave(model->gpu, async ? NNCC_OK : settle_calls(&model->gpu->queue, true));
}

nncc_status nncc_wait(nncc_model *model) {
  REQUIRE(model);
  if (!model->gpu)
    return NNCC_OK;
  TRY(begin_work(model->gpu));
  return leave(model->gpu, settle_calls(&model->gpu->queue, true));
}
