// Streams, which queue operations or capture them for a graph.
#ifndef NNCC_TESTS_SIM_STREAMS_H
#define NNCC_TESTS_SIM_STREAMS_H

#include "sim/objects.h"
#include "sim/work.h"

typedef struct {
  Operation *items;
  int count;
} Operations;

void append_operation(Operations *list, const Operation *operation); // a clone of it
void clear_operations(Operations *list);

typedef struct {
  CUstreamCaptureStatus status;
  CUstreamCaptureMode mode;
  int64_t thread;
  Operations operations;
  // A stream that has waited for an event of a capture is a branch of it. Its work joins the graph only when the origin
  // waits for it, which is as late as a card may run it.
  CUstream origin; // of a branch
} Capture;

typedef struct {
  Object object;
  bool is_legacy, is_blocking;
  int64_t thread; // whose default stream this is, or 0
  Ticket last;
  Capture capture;
} Stream;

int64_t this_thread(void); // never that of a thread which has ended

// Finds a stream of the current context, and refuses the legacy one where using it would spoil a capture.
CUresult find_stream(Stream **stream, CUstream handle);
// As find_stream, for what cannot be captured.
CUresult find_running_stream(Stream **stream, CUstream handle);

// For a graph's launch: an operation that records an event has just been queued, as this ticket.
void note_queued(const Operation *operation, Ticket ticket);

CUresult submit(Stream *stream, const Operation *operation);
// Marks the present end of a stream that is not capturing. What comes later also follows `awaited`.
Ticket mark_stream(Stream *stream, Ticket awaited);

CUresult check_no_capture_forbids(void); // a call that is unsafe during one
CUresult check_context_not_capturing(void);
void spoil_own_captures(void);

// The failure that is to be injected into this launch of a kernel or a graph, if any.
static inline CUresult injected_launch_failure(void) {
  return strikes(&settings.fail_launch) ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES : CUDA_SUCCESS;
}

#endif
