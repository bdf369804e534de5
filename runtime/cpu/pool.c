// Splits a task into one part for each thread. A worker is always offered the same part, whose data its cache may
// hold. The caller takes back any part that is not begun by the time it has finished its own, so it never waits for
// a worker to be scheduled: not with more threads than cores, and not in a forked child, which has no workers.
#include "pool.h"

#include "common/arithmetic.h"
#include "common/footprint.h"
#include "platform/clock.h"
#include "platform/error.h"
#include "platform/float_mode.h"
#include "platform/threads.h"

#include <inttypes.h>
#include <stdlib.h>

// 50 to 100 microseconds: a few times the cost of sleeping and waking, and enough to bridge the small kernels
// between two parallel ones.
enum { SPIN_TICKS = 200000 };

typedef enum {
  ASLEEP,  // -> OFFERED or DISMISSED, by the caller, who must then wake the worker
  IDLE,    // -> the same; or ASLEEP, by the worker
  OFFERED, // -> RUNNING, by the worker; or IDLE, by the caller
  RUNNING, // -> IDLE, by the worker; or AWAITED, by the caller
  AWAITED, // -> IDLE, by the worker, who must then wake the caller
  DISMISSED
} Phase;

typedef struct Worker {
  _Alignas(NNCC_ABI_ALIGNMENT) atomic_int phase;
  int part;
  nncc_abi_task *task;
  const Pool *pool;
  Thread thread;
} Worker;

_Static_assert(sizeof(Worker) <= BYTES_PER_THREAD, "BYTES_PER_THREAD must be raised");

static bool change_phase(Worker *worker, Phase from, Phase to) {
  int expected = (int)from;
  return atomic_compare_exchange_strong(&worker->phase, &expected, to);
}

// Sets the phase, and wakes the other side if the phase before says that it sleeps.
static void announce(Worker *worker, Phase phase) {
  int before = atomic_exchange(&worker->phase, phase);
  if (before == ASLEEP || before == AWAITED)
    wake_one_waiter(&worker->phase);
}

// Returns when the phase is neither of these. Spins during the first, and after a while sleeps in the second.
static void wait_during(Worker *worker, Phase spinning, Phase sleeping) {
  uint64_t start = read_ticks(), limit = worker->pool->spin_ticks; // read once: the frame beside it keeps changing
  while (atomic_load(&worker->phase) == (int)spinning) {
    if (read_ticks() - start >= limit)
      change_phase(worker, spinning, sleeping);
    hint_spin_loop();
  }
  while (atomic_load(&worker->phase) == (int)sleeping)
    wait_on_word(&worker->phase, (int)sleeping);
}

static void run_part(const Worker *worker) {
  worker->task(&worker->pool->frame, worker->part, worker->pool->worker_count + 1);
}

static void *work(void *argument) {
  Worker *worker = argument;
  enter_step_mode();
  prepare_thread_for_openblas(worker->pool->openblas);
  while (atomic_load(&worker->phase) != DISMISSED) {
    wait_during(worker, IDLE, ASLEEP);
    if (change_phase(worker, OFFERED, RUNNING)) {
      run_part(worker);
      announce(worker, IDLE);
    }
  }
  return NULL;
}

static void run_alone(const nncc_abi_frame *frame, nncc_abi_task *task) { task(frame, 0, 1); }

static void run_together(const nncc_abi_frame *frame, nncc_abi_task *task) {
  Pool *pool = (Pool *)frame;
  pool->has_run_parallel = true;
  if (pool->alone) {
    run_alone(frame, task);
    return;
  }
  Worker *first = pool->workers, *end = first + pool->worker_count;
  for (Worker *worker = first; worker < end; worker++) {
    worker->task = task;
    announce(worker, OFFERED);
  }
  task(frame, 0, pool->worker_count + 1);
  for (Worker *worker = first; worker < end; worker++)
    if (atomic_load(&worker->phase) == OFFERED && change_phase(worker, OFFERED, IDLE))
      run_part(worker);
  for (Worker *worker = first; worker < end; worker++)
    wait_during(worker, RUNNING, AWAITED);
}

void run_tuned(Pool *pool, nncc_abi_entry *entry, ThreadTuner *tuner) {
  pool->alone = tuner->alone;
  pool->has_run_parallel = false;
  uint64_t start = read_ticks();
  entry(&pool->frame);
  record_step_time(tuner, read_ticks() - start, pool->frame.rows);
  tuner->is_serial = !pool->has_run_parallel;
  pool->alone = false;
}

static nncc_status start_workers(Pool *pool, int threads) {
  for (; pool->worker_count < threads - 1; pool->worker_count++) {
    Worker *worker = &pool->workers[pool->worker_count];
    worker->pool = pool;
    worker->part = pool->worker_count + 1;
    const char *problem = start_thread(&worker->thread, work, worker);
    if (problem)
      return FAIL(NNCC_ERROR_RESOURCE, "cannot start %d threads: %s; ask for fewer in the options or in NNCC_THREADS",
                  threads, problem);
  }
  return NNCC_OK;
}

// Takes `requested` unless it is 0; then NNCC_THREADS; then `cores`.
static nncc_status choose_thread_count(int64_t requested, int cores, int *threads) {
  if (requested < 0 || requested > MAX_THREADS)
    return FAIL(NNCC_ERROR_ARGUMENT, "options.threads is %" PRId64 ", and must be from 0 to %d", requested,
                MAX_THREADS);
  const char *text = getenv("NNCC_THREADS");
  if (requested == 0 && text) {
    char *rest = NULL;
    requested = strtoll(text, &rest, 10);
    if (*rest || requested < 0 || requested > MAX_THREADS)
      return FAIL(NNCC_ERROR_ARGUMENT, "NNCC_THREADS is \"%s\", and must be a number from 0 to %d", text, MAX_THREADS);
  }
  *threads = requested ? (int)requested : cores;
  return NNCC_OK;
}

nncc_status start_pool(Pool *pool, Heap *heap, int64_t threads, int most_threads, const OpenblasScope *openblas) {
  int cores = threads == 1 || most_threads == 1 ? 1 : usable_cores(); // which may allocate
  int count = 0;
  TRY(choose_thread_count(threads, cores, &count));
  count = MIN(count, most_threads);
  if (openblas->library && openblas->build == SERIAL_BUILD)
    count = 1;
  pool->openblas = openblas;
  pool->frame.parallel = count == 1 ? run_alone : run_together;
  pool->spin_ticks = count <= cores ? SPIN_TICKS : 0; // spinning would keep a core from a thread with work
  pool->process = current_process();
  pool->workers = NEW_ARRAY(heap, Worker, count - 1);
  if (!pool->workers)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for %d threads", count);
  return start_workers(pool, count);
}

void stop_pool(Pool *pool) {
  if (pool->process != current_process())
    return;
  for (int w = 0; w < pool->worker_count; w++)
    announce(&pool->workers[w], DISMISSED);
  for (int w = 0; w < pool->worker_count; w++)
    join_thread(pool->workers[w].thread);
}
