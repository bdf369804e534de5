#include "context.h"

// In any other mode, waiting or allocating would spoil a capture that the application has under way, even on another
// thread. Setting the mode fails only if the driver has shut down, which the next call reports.
void relax_capture_mode(Gpu *gpu) {
  gpu->callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver.cuThreadExchangeStreamCaptureMode(&gpu->callers_mode);
}

void restore_capture_mode(Gpu *gpu) { driver.cuThreadExchangeStreamCaptureMode(&gpu->callers_mode); }

CUresult push_context(Gpu *gpu) {
  CUresult result = driver.cuCtxPushCurrent_v2(gpu->context);
  if (result == CUDA_SUCCESS)
    relax_capture_mode(gpu);
  return result;
}

CUresult pop_context(Gpu *gpu) {
  CUcontext popped = NULL;
  restore_capture_mode(gpu);
  return driver.cuCtxPopCurrent_v2(&popped);
}

nncc_status enter(Gpu *gpu) { return check_result("cuCtxPushCurrent_v2", push_context(gpu)); }

nncc_status leave(Gpu *gpu, nncc_status status) {
  CUresult result = pop_context(gpu);
  return status == NNCC_OK ? check_result("cuCtxPopCurrent_v2", result) : status;
}

// A graph of the application's would replay copies from pinned memory that has gone to other calls.
nncc_status check_stream(const Gpu *gpu) {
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

nncc_status begin_work(Gpu *gpu) {
  TRY(enter(gpu));
  nncc_status status = check_stream(gpu);
  return status == NNCC_OK ? NNCC_OK : leave(gpu, status);
}
