// A laid-out routine as recomputation sees it: which steps make each large buffer of scratch, from what, at what cost,
// and until when they could run again with the same result.
#ifndef NNCC_SCHEDULE_DATAFLOW_H
#define NNCC_SCHEDULE_DATAFLOW_H

#include "schedule/schedule.h"

typedef struct Producer Producer;
typedef LIST(int) Times; // a time is a task's place in the routine

// A buffer of scratch that is large enough to be worth dropping. The others stay for as long as anything reads them.
typedef struct {
  int id;
  Buffer *buffer;
  Producer *producer;
  Times uses;               // the tasks that read or write it
  LIST(Producer *) readers; // that have it as an input
} Activation;

typedef LIST(Activation *) ActivationList;

// A kernel may store this output over this input.
typedef struct {
  Activation *input, *output;
} Overwrite;

// The tasks that write a buffer, such as the pieces of a concatenation, and those that write any other of their
// buffers. They are repeated only together.
struct Producer {
  int id;
  Times tasks;
  ActivationList inputs, outputs;
  LIST(Overwrite) overwrites;
  double cost;
  int expires; // the last task before which it may run again, or NONE
};

// Steps between which nothing may be put.
typedef struct {
  int first, count;
  Producer *producer;
  ActivationList reads, writes;
  int64_t small_bytes; // of the other buffers that are live
} Task;

typedef struct {
  StepList steps;
  LIST(Task) tasks;
  LIST(Producer *) producers;
  ActivationList activations;
  Activation **by_buffer; // by the buffer's id; NULL for one that is small, or not in scratch
  double cost;            // of all steps
} Dataflow;

// A small variable that no optimizer trains, such as a stream's count of draws or a norm's statistics. Where a schedule
// saves memory, it is assigned by a kernel of its own, after all others. So any kernel that reads it can be repeated,
// with the same draws and without a second update.
bool is_assigned_last(const Variable *variable);

// The steps are the routine's, with those assignments moved to the end.
Dataflow *analyze_dataflow(Arena *arena, const Schedule *schedule, const Routine *routine);

// Whether each element of `read` has been loaded for the last time when the kernel stores that element of `store`.
bool can_overwrite(const Kernel *kernel, const Access *read, Store store);

#endif
