// An instance's work in flight: the stream, the pinned memory that the work uses, and the calls whose results are due.
#ifndef NNCC_RUNTIME_CUDA_QUEUE_H
#define NNCC_RUNTIME_CUDA_QUEUE_H

#include "common/arithmetic.h"
#include "core/plan.h"
#include "driver.h"

enum { DEVICE_CACHE_LINE = 128 };

// Whatever is laid out for the device starts on a line of its cache.
static inline size_t padded(size_t bytes) { return ALIGN_UP(bytes, DEVICE_CACHE_LINE); }

// A run with its ports, padded.
static inline size_t run_bytes(const Plan *plan) {
  return padded(sizeof(nncc_abi_run) + plan->argument_count * sizeof(nncc_abi_port));
}

static inline nncc_abi_port *ports_of(nncc_abi_run *run) { return (nncc_abi_port *)(run + 1); }

// An output on its way to the caller's buffer.
typedef struct {
  void *to;
  const void *from;
  size_t bytes;
} OutputCopy;

// A call that has been launched. It lies in the pinned memory, as does all that it reads.
typedef struct PendingCall {
  struct PendingCall *next;
  const Plan *plan;
  const nncc_abi_run *run;
  int copy_count;
  OutputCopy copies[];
} PendingCall;

static inline size_t pending_call_bytes(const Plan *plan) {
  return padded(sizeof(PendingCall) + (plan->argument_count - plan->function->input_count) * sizeof(OutputCopy));
}

// What became of the calls that have finished since the last report.
typedef struct {
  int64_t calls, failures;
  // The first failure:
  int64_t number;
  const Plan *plan;
  CUresult result; // of the wait
  int32_t status;  // of the run
} CallResults;

typedef struct {
  CUstream stream;
  char *pinned;
  CUdeviceptr mapped; // the same memory, as kernels address it
  size_t capacity, used;
  bool is_busy; // no wait has succeeded since work was queued
  PendingCall *first, *last;
  CallResults results;
} Queue;

// With room for several requests of the largest size. Close it even if this fails.
nncc_status open_queue(Queue *queue, size_t largest_request);
// Finishes the work first. Leaves a message only if a call has failed and was never reported.
void close_queue(Queue *queue);

// Pinned memory for work that is about to be queued; it may have to wait for some. `bytes` is padded. The memory keeps
// its contents until the first request after a wait.
nncc_status reserve_pinned(Queue *queue, size_t bytes, char **room);

static inline CUdeviceptr mapped_address(const Queue *queue, const void *pinned) {
  return queue->mapped + ((const char *)pinned - queue->pinned);
}

// Queue a copy.
nncc_status upload(Queue *queue, CUdeviceptr to, const void *from, size_t bytes);
nncc_status download(Queue *queue, void *to, CUdeviceptr from, size_t bytes);

void add_pending_call(Queue *queue, PendingCall *call);

// Waits for the device if it is busy, and delivers outputs. Calls that have failed are recorded in `results`.
nncc_status finish_work(Queue *queue);

// Waits, but reports and delivers nothing. False if it cannot: a wait would spoil a capture of the application's.
bool drain(const Queue *queue);

// For a step that the device has refused. It does not say for which element.
nncc_status report_refusal(const Plan *plan);

// Finishes the work, and then reports `results` and clears it. If `names_call`, the message says which one failed.
nncc_status wait_for_calls(Queue *queue, bool names_call);

#endif
