// Splits a task into one part for each thread. A worker is always offered the same part, whose data its cache may
// hold. The caller takes back any part that is not begun by the time it has finished its own, so it never waits for
// a worker to be scheduled: not with more threads than cores, and not in a forked child, which has no workers.
#include "pool.h"

#include "platform/linux/cores.h"
#include "platform/error.h"
#include "platform/float_mode.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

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
  pthread_t thread;
} Worker;

static bool change_phase(Worker *worker, Phase from, Phase to) {
  int expected = (int)from;
  return atomic_compare_exchange_strong(&worker->phase, &expected, to);
}

// Sets the phase, and wakes the other side if the phase before says that it sleeps.
static void announce(Worker *worker, Phase phase) {
  int before = atomic_exchange(&worker->phase, phase);
  if (before == ASLEEP || before == AWAITED)
    syscall(SYS_futex, &worker->phase, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

// Returns when the phase is neither of these. Spins during the first, and after a while sleeps in the second.
static void wait_during(Worker *worker, Phase spinning, Phase sleeping) {
  uint64_t start = __rdtsc(), patience = worker->pool->spin_ticks; // read once: the frame beside it keeps changing
  while (atomic_load(&worker->phase) == (int)spinning) {
    if (__rdtsc() - start >= patience)
      change_phase(worker, spinning, sleeping);
    _mm_pause();
  }
  while (atomic_load(&worker->phase) == (int)sleeping)
    syscall(SYS_futex, &worker->phase, FUTEX_WAIT_PRIVATE, sleeping, NULL, NULL, 0);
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
  pool->was_asked = true;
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

void run_gauged(Pool *pool, nncc_abi_entry *entry, Gauge *gauge) {
  pool->alone = gauge->alone;
  pool->was_asked = false;
  uint64_t start = __rdtsc();
  entry(&pool->frame);
  gauge_step(gauge, __rdtsc() - start, pool->frame.rows);
  gauge->is_needless = !pool->was_asked;
  pool->alone = false;
}

// Workers inherit a full signal mask, so that the application's handlers run on its own threads.
static int start_workers(Pool *pool, int count) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = 0;
  while (!error && pool->worker_count < count) {
    Worker *worker = &pool->workers[pool->worker_count];
    worker->pool = pool;
    worker->part = pool->worker_count + 1;
    error = pthread_create(&worker->thread, NULL, work, worker);
    pool->worker_count += !error;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

nncc_status start_pool(Pool *pool, Heap *heap, int64_t threads, const Visit *openblas) {
  int cores = threads == 1 ? 1 : usable_cores(), count = 0;
  TRY(choose_thread_count(threads, cores, &count));
  if (openblas->library && openblas->build == SERIAL_BUILD)
    count = 1;
  pool->openblas = openblas;
  pool->frame.parallel = count == 1 ? run_alone : run_together;
  pool->spin_ticks = count <= cores ? SPIN_TICKS : 0; // spinning would keep a core from a thread with work
  pool->process = getpid();
  pool->workers = NEW_ARRAY(heap, Worker, count - 1);
  if (!pool->workers)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for %d threads", count);
  int error = start_workers(pool, count - 1);
  if (error)
    return FAIL(NNCC_ERROR_RESOURCE, "cannot start %d threads: %s; ask for fewer in the options or in NNCC_THREADS",
                count, strerror(error));
  return NNCC_OK;
}

void stop_pool(Pool *pool) {
  if (pool->process != getpid())
    return;
  for (int w = 0; w < pool->worker_count; w++)
    announce(&pool->workers[w], DISMISSED);
  for (int w = 0; w < pool->worker_count; w++)
    pthread_join(pool->workers[w].thread, NULL);
}
