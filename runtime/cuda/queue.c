// Pinned memory is handed out from front to back, and taken back only by a wait that succeeds. So nothing in flight is
// ever overwritten, even after a failure, and it takes no events to know it.
#include "queue.h"

#include "core/inputs.h"
#include "core/step.h"

#include <inttypes.h>
#include <string.h>

// Beyond the largest request. More room makes calls that do not wait run out of it less often.
enum { SPARE_REQUESTS = 7, LEAST_SPARE_BYTES = 1 << 20, MOST_SPARE_BYTES = 32 << 20 };

nncc_status open_queue(Queue *queue, size_t largest_request) {
  size_t spare =
      largest_request < MOST_SPARE_BYTES / SPARE_REQUESTS ? SPARE_REQUESTS * largest_request : (size_t)MOST_SPARE_BYTES;
  queue->capacity = largest_request + (spare > LEAST_SPARE_BYTES ? spare : LEAST_SPARE_BYTES);
  void *pinned = NULL;
  CUresult result = driver.cuMemHostAlloc(&pinned, queue->capacity, CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory: the driver cannot pin %zu bytes of the host's", queue->capacity);
  TRY(check_result("cuMemHostAlloc", result));
  queue->pinned = pinned;
  return CUDA(cuMemHostGetDevicePointer_v2, &queue->mapped, pinned, 0);
}

void close_queue(Queue *queue) {
  if (queue->first || queue->results.failures > 0)
    wait_for_calls(queue, true);
  if (queue->is_busy) // after a failure, whose message must stay
    driver.cuStreamSynchronize(queue->stream);
  if (queue->pinned)
    driver.cuMemFreeHost(queue->pinned);
}

nncc_status reserve_pinned(Queue *queue, size_t bytes, char **room) {
  if (bytes > queue->capacity - queue->used)
    TRY(finish_work(queue));
  *room = queue->pinned + queue->used;
  queue->used += bytes;
  queue->is_busy = true;
  return NNCC_OK;
}

nncc_status upload(Queue *queue, CUdeviceptr to, const void *from, size_t bytes) {
  queue->is_busy = true;
  return bytes ? CUDA(cuMemcpyHtoDAsync_v2, to, from, bytes, queue->stream) : NNCC_OK;
}

nncc_status download(Queue *queue, void *to, CUdeviceptr from, size_t bytes) {
  queue->is_busy = true;
  return bytes ? CUDA(cuMemcpyDtoHAsync_v2, to, from, bytes, queue->stream) : NNCC_OK;
}

void add_pending_call(Queue *queue, PendingCall *call) {
  *(queue->first ? &queue->last->next : &queue->first) = call;
  queue->last = call;
}

static void complete_call(CallResults *results, const PendingCall *call, CUresult result) {
  int32_t status = result == CUDA_SUCCESS ? call->run->status : 0;
  if (result == CUDA_SUCCESS && status != NNCC_ABI_REFUSED)
    for (const OutputCopy *output = call->copies; output < call->copies + call->copy_count; output++)
      memcpy(output->to, output->from, output->bytes);
  results->calls++;
  if ((result != CUDA_SUCCESS || status != 0) && results->failures++ == 0) {
    results->number = results->calls;
    results->plan = call->plan;
    results->result = result;
    results->status = status;
  }
}

nncc_status finish_work(Queue *queue) {
  if (!queue->is_busy)
    return NNCC_OK;
  CUresult result = driver.cuStreamSynchronize(queue->stream);
  for (; queue->first; queue->first = queue->first->next)
    complete_call(&queue->results, queue->first, result);
  TRY(check_result("cuStreamSynchronize", result));
  queue->is_busy = false;
  queue->used = 0;
  return NNCC_OK;
}

bool drain(const Queue *queue) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (driver.cuStreamIsCapturing(queue->stream, &capture) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
      capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return false;
  driver.cuStreamSynchronize(queue->stream);
  return true;
}

nncc_status report_refusal(const Plan *plan) {
  set_error("%s: an index on the GPU is out of range", plan->function->name);
  for (int r = 0; r < plan->function->rule_count; r++) {
    extend_error("%s input %s ", r == 0 ? ":" : ";", plan->rules[r].input->tensor->name);
    describe_rule(plan->rules[r].abi, NULL);
  }
  return NNCC_ERROR_ARGUMENT;
}

static nncc_status report_failure(const CallResults *results) {
  if (results->result != CUDA_SUCCESS)
    return report_driver_failure("cuStreamSynchronize", results->result);
  return results->status == NNCC_ABI_REFUSED ? report_refusal(results->plan)
                                             : report_fault(results->plan, results->status);
}

nncc_status wait_for_calls(Queue *queue, bool names_call) {
  nncc_status status = finish_work(queue);
  CallResults results = queue->results;
  queue->results = (CallResults){0};
  if (results.failures == 0)
    return status;
  status = report_failure(&results);
  if (names_call && results.result == CUDA_SUCCESS)
    extend_error(", in queued step %" PRId64, results.number);
  if (names_call)
    extend_error("; %" PRId64 " of %" PRId64 " queued steps failed", results.failures, results.calls);
  return status;
}
