// An event is the place in a stream at which it was last recorded. In a capture, external events become nodes
// of the graph, and others fork and join streams. For timing, each instruction of a warp counts as a nanosecond, and so
// does an event.
#include "sim/streams.h"

typedef struct {
  Object object;
  Ticket recorded;
  bool has_timing;
  int64_t time;
  CUstream captured_in; // or NULL
} Event;

CUresult create_event(CUevent *handle, unsigned flags) {
  EXPECT(handle && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
  Event *event = create_object(EVENT, sizeof(Event), NULL);
  event->has_timing = !(flags & CU_EVENT_DISABLE_TIMING);
  *handle = event->object.handle;
  return CUDA_SUCCESS;
}

CUresult destroy_event(CUevent handle) { return destroy_by_handle(EVENT, handle); }

static CUresult reach_event(const Operation *operation, Context *context) {
  Event *event = find_object_anywhere(EVENT, operation->event);
  if (event)
    event->time = ++context->clock;
  return CUDA_SUCCESS;
}

void note_queued(const Operation *operation, Ticket ticket) {
  Event *event = operation->run == reach_event ? find_object_anywhere(EVENT, operation->event) : NULL;
  if (event)
    event->recorded = ticket;
}

CUresult record_event_with_flags(CUevent handle, CUstream stream, unsigned flags) {
  EXPECT(flags <= CU_EVENT_RECORD_EXTERNAL);
  Event *event = find_object(EVENT, handle);
  if (!event)
    return CUDA_ERROR_INVALID_HANDLE;
  Stream *queue = NULL;
  TRY(find_stream(&queue, stream));
  event->captured_in = !flags && queue->capture.status != CU_STREAM_CAPTURE_STATUS_NONE ? stream : NULL;
  if (event->captured_in)
    return CUDA_SUCCESS;
  if (flags && queue->capture.status == CU_STREAM_CAPTURE_STATUS_NONE)
    return violation(CUDA_ERROR_ILLEGAL_STATE, "an external event is recorded outside a capture");
  Operation operation = {.run = reach_event, .event = handle};
  TRY(submit(queue, &operation));
  if (!flags)
    note_queued(&operation, queue->last);
  return CUDA_SUCCESS;
}

CUresult record_event(CUevent handle, CUstream stream) { return record_event_with_flags(handle, stream, 0); }

CUresult get_elapsed_time(float *milliseconds, CUevent start, CUevent end) {
  EXPECT(milliseconds);
  const Event *first = find_object(EVENT, start), *last = find_object(EVENT, end);
  if (!first || !last)
    return CUDA_ERROR_INVALID_HANDLE;
  if (!first->recorded || !last->recorded || !first->has_timing || !last->has_timing)
    return violation(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded, or was created without timing");
  if (is_pending(first->recorded) || is_pending(last->recorded))
    return CUDA_ERROR_NOT_READY;
  *milliseconds = (float)((double)(last->time - first->time) * 1e-6);
  return CUDA_SUCCESS;
}

static CUresult follow_in_capture(CUstream handle, CUstream recorded_in) {
  Stream *stream = NULL, *source = NULL;
  TRY(find_stream(&stream, handle));
  TRY(find_stream(&source, recorded_in));
  Capture *own = &stream->capture, *other = &source->capture;
  if (other->status == CU_STREAM_CAPTURE_STATUS_NONE)
    return violation(CUDA_ERROR_INVALID_VALUE, "the event is of a capture that has ended");
  if (other->origin == handle) {
    for (int i = 0; i < other->operations.count; i++)
      append_operation(&own->operations, &other->operations.items[i]);
    clear_operations(&other->operations);
    return CUDA_SUCCESS;
  }
  if (other->origin || (own->status != CU_STREAM_CAPTURE_STATUS_NONE && own->origin != recorded_in))
    return violation(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                     "only a capture's origin and its branches may wait for each other");
  *own = (Capture){other->status, other->mode, other->thread, own->operations, recorded_in};
  return CUDA_SUCCESS;
}

CUresult follow_event(CUstream stream, CUevent handle, unsigned flags) {
  EXPECT(flags == 0);
  const Event *event = find_object_anywhere(EVENT, handle);
  if (!event)
    return CUDA_ERROR_INVALID_HANDLE;
  if (event->captured_in)
    return follow_in_capture(stream, event->captured_in);
  Stream *queue = NULL;
  TRY(find_running_stream(&queue, stream));
  mark_stream(queue, event->recorded);
  return CUDA_SUCCESS;
}

CUresult wait_for_event(CUevent handle) {
  const Event *event = find_object(EVENT, handle);
  if (!event)
    return CUDA_ERROR_INVALID_HANDLE;
  counts.waits++;
  finish(event->recorded);
  return current_context()->fault;
}

CUresult query_event(CUevent handle) {
  const Event *event = find_object(EVENT, handle);
  return event ? poll_work(event->recorded) : CUDA_ERROR_INVALID_HANDLE;
}
