// The worker threads that all instances of a process share, and the team of them that runs one step.
#ifndef NNCC_RUNTIME_CPU_POOL_H
#define NNCC_RUNTIME_CPU_POOL_H

#include "openblas.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

// An instance's right to use the pool. A zeroed one is for a single thread.
typedef struct {
  struct Pool *pool;
  int workers; // the most that it takes at a time; the caller's thread is not among them
  int spin_ticks;
  uint64_t number; // no other has it
  const OpenblasScope *openblas;
} Lease;

// Workers start now, asleep, because starting one inside a step would allocate. `threads` is as in nncc_options, but
// the lease is for at most `most_threads`. End it even if this fails.
nncc_status begin_lease(Lease *lease, int64_t threads, int most_threads, const OpenblasScope *openblas);
void end_lease(const Lease *lease);

// The workers that one thread has to itself for a while. A zeroed team is empty.
typedef struct {
  const Lease *lease;
  int size;
  int first; // its first worker, or that of the time before
} Team;

// Takes those that are free, up to `most`, for tasks on this frame. It never waits.
void form_team(Team *team, int most, const nncc_abi_frame *frame);
void disband_team(Team *team);

// Runs one part of the task on each worker and one on this thread, and waits for them all.
void run_on_team(const Team *team, const nncc_abi_frame *frame, nncc_abi_task *task);

#endif
