#include "sim/streams.h"

#include <stdlib.h>
#include <string.h>

void append_operation(Operations *list, const Operation *operation) {
  Operation *items = zeroed(sizeof(Operation) * (list->count + 1));
  if (list->items)
    memcpy(items, list->items, sizeof(Operation) * list->count);
  free(list->items);
  list->items = items;
  list->items[list->count++] = clone_operation(operation);
}

void clear_operations(Operations *list) {
  for (int i = 0; i < list->count; i++)
    free(list->items[i].data);
  free(list->items);
  *list = (Operations){0};
}

int64_t this_thread(void) {
  static int64_t threads;
  static _Thread_local int64_t thread;
  if (thread == 0)
    thread = ++threads;
  return thread;
}

static void release_stream(Object *object) { clear_operations(&((Stream *)object)->capture.operations); }

// A thread's, or with 0 the legacy stream.
static Stream *default_stream(int64_t thread) {
  FOR_EACH_OBJECT (Stream, stream, DEFAULT_STREAM)
    if (stream->object.context == current_context() && stream->thread == thread)
      return stream;
  Stream *stream = create_object(DEFAULT_STREAM, sizeof(Stream), release_stream);
  stream->thread = thread;
  stream->is_legacy = thread == 0;
  stream->is_blocking = thread != 0;
  return stream;
}

static bool is_default(CUstream handle) { return (uintptr_t)handle <= CU_STREAM_PER_THREAD; }

// Says whether `forbids` picks out any capture, and invalidates those if it `spoils`.
static bool find_captures(bool (*forbids)(const Stream *), bool spoils) {
  bool found = false;
  for (Kind kind = STREAM; kind <= DEFAULT_STREAM; kind++)
    FOR_EACH_OBJECT (Stream, stream, kind)
      if (stream->capture.status != CU_STREAM_CAPTURE_STATUS_NONE && forbids(stream)) {
        stream->capture.status = spoils ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : stream->capture.status;
        found = true;
      }
  return found;
}

static bool spoil_captures(bool (*forbids)(const Stream *)) { return find_captures(forbids, true); }

static bool is_own_capture(const Stream *stream) { return stream->capture.thread == this_thread(); }
static bool is_in_context(const Stream *stream) { return stream->object.context == current_context(); }
static bool forbids_legacy(const Stream *stream) { return is_in_context(stream) && stream->is_blocking; }

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult exchange_capture_mode(CUstreamCaptureMode *mode) {
  EXPECT(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  CUstreamCaptureMode before = thread_mode;
  thread_mode = *mode;
  *mode = before;
  return CUDA_SUCCESS;
}

static bool forbids_unsafe_calls(const Stream *stream) {
  if (is_own_capture(stream))
    return thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED && stream->capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && stream->capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static CUresult refuse_during_capture(void) {
  return violation(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this is not allowed during a capture");
}

void spoil_own_captures(void) { spoil_captures(is_own_capture); }

CUresult check_no_capture_forbids(void) {
  return spoil_captures(forbids_unsafe_calls) ? refuse_during_capture() : CUDA_SUCCESS;
}

CUresult check_context_not_capturing(void) {
  return spoil_captures(is_in_context) ? refuse_during_capture() : CUDA_SUCCESS;
}

static CUresult look_up_stream(Stream **stream, CUstream handle) {
  if (is_default(handle))
    *stream = default_stream((uintptr_t)handle == CU_STREAM_PER_THREAD ? this_thread() : 0);
  else
    *stream = find_object(STREAM, handle);
  return *stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult find_stream(Stream **stream, CUstream handle) {
  TRY(look_up_stream(stream, handle));
  if ((*stream)->is_legacy && spoil_captures(forbids_legacy))
    return violation(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream is used while a blocking one is captured");
  return CUDA_SUCCESS;
}

// Asking is no use of the legacy stream, so it is no mistake and spoils nothing.
CUresult get_capture_status(CUstream handle, CUstreamCaptureStatus *status) {
  EXPECT(status);
  Stream *stream = NULL;
  TRY(look_up_stream(&stream, handle));
  if (stream->is_legacy && find_captures(forbids_legacy, false))
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  *status = stream->capture.status;
  return CUDA_SUCCESS;
}

CUresult find_running_stream(Stream **stream, CUstream handle) {
  TRY(find_stream(stream, handle));
  if ((*stream)->capture.status == CU_STREAM_CAPTURE_STATUS_NONE)
    return CUDA_SUCCESS;
  (*stream)->capture.status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  return refuse_during_capture();
}

// A card runs work at some time between its queueing and the wait for it. A correct program passes at both extremes.
static Ticket queue_in(Stream *stream, const Operation *operation, Ticket awaited) {
  stream->last = queue_work(operation, (Order){stream->last, awaited, stream->is_legacy, stream->is_blocking});
  if (settings.eager)
    finish(stream->last);
  return stream->last;
}

Ticket mark_stream(Stream *stream, Ticket awaited) { return queue_in(stream, &(Operation){0}, awaited); }

CUresult submit(Stream *stream, const Operation *operation) {
  if (stream->capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (stream->capture.status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
    append_operation(&stream->capture.operations, operation);
  else
    queue_in(stream, operation, 0);
  return CUDA_SUCCESS;
}

CUresult create_stream(CUstream *handle, unsigned flags) {
  EXPECT(handle && flags <= CU_STREAM_NON_BLOCKING);
  Stream *stream = create_object(STREAM, sizeof(Stream), release_stream);
  stream->is_blocking = flags != CU_STREAM_NON_BLOCKING;
  *handle = stream->object.handle;
  return CUDA_SUCCESS;
}

// Its work stays queued.
CUresult destroy_stream(CUstream handle) {
  EXPECT(!is_default(handle));
  Stream *stream = NULL;
  TRY(find_running_stream(&stream, handle));
  destroy_object(&stream->object);
  return CUDA_SUCCESS;
}

CUresult get_stream_context(CUstream handle, CUcontext *context) {
  EXPECT(context);
  const Stream *stream = is_default(handle) ? default_stream(0) : find_object_anywhere(STREAM, handle);
  if (!stream)
    return CUDA_ERROR_INVALID_HANDLE;
  *context = stream->object.context;
  return CUDA_SUCCESS;
}

CUresult wait_for_stream(CUstream handle) {
  Stream *stream = NULL;
  TRY(find_running_stream(&stream, handle));
  counts.waits++;
  finish(stream->is_legacy ? mark_stream(stream, 0) : stream->last);
  return current_context()->fault;
}

CUresult query_stream(CUstream handle) {
  Stream *stream = NULL;
  TRY(find_running_stream(&stream, handle));
  return poll_work(stream->last);
}
