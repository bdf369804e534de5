// A graph is the operations captured from one stream and its branches. It holds their arguments, but keeps no memory or
// code alive.
#include "sim/streams.h"

typedef struct {
  Object object;
  Operations operations;
  Ticket last_launch; // launches of one graph never overlap
} Graph;

static void release_graph(Object *object) { clear_operations(&((Graph *)object)->operations); }

static void *create_graph(Kind kind, const Operations *operations) {
  Graph *graph = create_object(kind, sizeof(Graph), release_graph);
  for (int i = 0; i < operations->count; i++)
    append_operation(&graph->operations, &operations->items[i]);
  return graph->object.handle;
}

CUresult begin_capture(CUstream handle, CUstreamCaptureMode mode) {
  EXPECT(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  Stream *stream = NULL;
  TRY(find_stream(&stream, handle));
  if (stream->is_legacy)
    return violation(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
  if (stream->capture.status != CU_STREAM_CAPTURE_STATUS_NONE)
    return violation(CUDA_ERROR_ILLEGAL_STATE, "the stream is already being captured");
  stream->capture = (Capture){.status = CU_STREAM_CAPTURE_STATUS_ACTIVE, .mode = mode, .thread = this_thread()};
  return CUDA_SUCCESS;
}

// False if one has work that the origin never waited for.
static bool end_branches(CUstream origin) {
  bool are_joined = true;
  FOR_EACH_OBJECT (Stream, stream, STREAM)
    if (stream->capture.origin == origin) {
      are_joined &= stream->capture.operations.count == 0;
      clear_operations(&stream->capture.operations);
      stream->capture = (Capture){0};
    }
  return are_joined;
}

CUresult end_capture(CUstream handle, CUgraph *graph) {
  EXPECT(graph);
  Stream *stream = NULL;
  TRY(find_stream(&stream, handle));
  Capture *capture = &stream->capture;
  if (capture->status == CU_STREAM_CAPTURE_STATUS_NONE)
    return violation(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != this_thread())
    return violation(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  if (!end_branches(handle) &&
      violation(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "a branch of the capture was not joined"))
    capture->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  bool is_sound = capture->status == CU_STREAM_CAPTURE_STATUS_ACTIVE && !call_will_fail();
  *graph = is_sound ? create_graph(GRAPH, &capture->operations) : NULL;
  clear_operations(&capture->operations);
  capture->status = CU_STREAM_CAPTURE_STATUS_NONE;
  return is_sound ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult destroy_graph(CUgraph handle) { return destroy_by_handle(GRAPH, handle); }
CUresult destroy_executable(CUgraphExec handle) { return destroy_by_handle(EXECUTABLE, handle); }

CUresult instantiate_graph(CUgraphExec *executable, CUgraph handle, unsigned long long flags) {
  EXPECT(executable && flags == 0);
  const Graph *graph = find_object(GRAPH, handle);
  if (!graph)
    return CUDA_ERROR_INVALID_HANDLE;
  *executable = create_graph(EXECUTABLE, &graph->operations);
  return CUDA_SUCCESS;
}

CUresult launch_graph(CUgraphExec handle, CUstream stream) {
  Graph *graph = find_object(EXECUTABLE, handle);
  if (!graph)
    return CUDA_ERROR_INVALID_HANDLE;
  Stream *queue = NULL;
  TRY(find_running_stream(&queue, stream));
  TRY(injected_launch_failure());
  counts.graph_launches++;
  mark_stream(queue, graph->last_launch);
  for (int i = 0; i < graph->operations.count; i++) {
    TRY(submit(queue, &graph->operations.items[i]));
    note_queued(&graph->operations.items[i], queue->last);
  }
  graph->last_launch = queue->last;
  return CUDA_SUCCESS;
}
