// Turns the trace of a simulation into a routine. Each repeat writes new versions of its buffers, which later steps
// then read, so every buffer still has one live range and can lie anywhere.
//
//   trace:    a;   b;   a again;   c, which reads a and b
//   routine:  a = f(x);   b = g(a);   a#2 = f(x);   c = h(a#2, b)
#ifndef NNCC_SCHEDULE_REPLAY_H
#define NNCC_SCHEDULE_REPLAY_H

#include "schedule/eviction.h"

// The new buffers are added to the schedule, and everything is allocated in its arena. Memory is yet to be planned.
Routine replay_trace(Schedule *schedule, const Routine *routine, const Dataflow *flow, const Trace *trace);

#endif
