// The two ways in which work is spread over the pool: the parts of one instance's kernels, and whole instances.
#ifndef NNCC_RUNTIME_CPU_PARALLEL_H
#define NNCC_RUNTIME_CPU_PARALLEL_H

#include "core/group.h"
#include "pool.h"
#include "tuner.h"

// What nncc_abi_frame.parallel works with. It must not move.
typedef struct {
  nncc_abi_frame frame; // first, because the frame is all that generated code hands back
  Lease lease;
  _Alignas(NNCC_ABI_ALIGNMENT) bool alone; // fields that change have a cache line of their own
  bool has_run_parallel;                   // in this step, and so it may have a team
  Team team;
  atomic_int instances_begun; // of the share of a group that starts with this instance
} Threading;

// Sets frame.parallel, once there is a lease.
void connect_frame(Threading *threading);

// Runs generated code. It takes its workers when it first needs them, and gives them back at its end.
static inline void run_entry(Threading *threading, nncc_abi_entry *entry) {
  entry(&threading->frame);
  if (threading->has_run_parallel) {
    disband_team(&threading->team);
    threading->has_run_parallel = false;
  }
}

// The same, on the threads or without them as the function's tuner says.
void run_tuned(Threading *threading, nncc_abi_entry *entry, ThreadTuner *tuner, double work);

// Calls this for each active member, on as many threads as the first instance has.
typedef void MemberTask(Group *group, int place, const void *context);
void spread_members(Group *group, MemberTask *task, const void *context);

#endif
