// An instance's threads, behind nncc_abi_frame.parallel.
#ifndef NNCC_RUNTIME_CPU_POOL_H
#define NNCC_RUNTIME_CPU_POOL_H

#include "core/heap.h"
#include "openblas.h"
#include "tuner.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>

// A zeroed pool can be stopped. A started one must not move.
typedef struct {
  nncc_abi_frame frame; // first, because the frame is all that generated code hands back
  struct Worker *workers;
  int worker_count; // the caller's thread is not among them
  uint64_t spin_ticks;
  long process;
  const OpenblasScope *openblas;
  _Alignas(NNCC_ABI_ALIGNMENT) bool alone; // fields that change have a cache line of their own
  bool has_run_parallel;
} Pool;

// Sets frame.parallel. Workers start now, asleep, because starting one inside a step would allocate.
// `threads` is as in nncc_options, but at most `most_threads` start. Stop the pool even if this fails.
nncc_status start_pool(Pool *pool, Heap *heap, int64_t threads, int most_threads, const OpenblasScope *openblas);

// Runs a function's code, on the threads or without them as its tuner says.
void run_tuned(Pool *pool, nncc_abi_entry *entry, ThreadTuner *tuner);

void stop_pool(Pool *pool);

#endif
