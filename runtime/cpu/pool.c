// A thread pool. A caller first takes workers for its team, so that callers on different threads never wait for each
// other. It then splits each task into one part for each thread. A worker is always offered the same part, whose data
// its cache may hold. The caller takes back any part that is not begun by the time it has finished its own, so it never
// waits for a worker to be scheduled: not with more threads than cores, and not in a forked child, which has no
// workers.
#include "pool.h"

#include "common/arithmetic.h"
#include "platform/clock.h"
#include "platform/error.h"
#include "platform/float_mode.h"
#include "platform/memory.h"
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

typedef struct {
  _Alignas(NNCC_ABI_ALIGNMENT) atomic_int phase;
  int part, parts;
  nncc_abi_task *task;
  const nncc_abi_frame *frame;
  const Lease *lease;
  atomic_int spin_ticks; // of the lease that last took it
  Thread thread;
} Worker;

// These lie apart from the workers, which spin on their own cache lines.
typedef struct {
  atomic_bool is_taken;
  int16_t next; // in its team
} Seat;

typedef struct Pool {
  Worker workers[MAX_THREADS];
  Seat seats[MAX_THREADS];
  atomic_int size;
  int64_t demand; // the workers of all its leases, added up
  long process;
  void *allocation;
} Pool;

// Workers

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
  uint64_t start = read_ticks();
  while (atomic_load(&worker->phase) == (int)spinning) {
    if (read_ticks() - start >= (uint64_t)atomic_load_explicit(&worker->spin_ticks, memory_order_relaxed))
      change_phase(worker, spinning, sleeping);
    hint_spin_loop();
  }
  while (atomic_load(&worker->phase) == (int)sleeping)
    wait_on_word(&worker->phase, (int)sleeping);
}

static void run_part(const Worker *worker) { worker->task(worker->frame, worker->part, worker->parts); }

static void *work(void *argument) {
  Worker *worker = argument;
  uint64_t prepared = 0; // the number of a lease
  enter_step_mode();
  while (atomic_load(&worker->phase) != DISMISSED) {
    wait_during(worker, IDLE, ASLEEP);
    if (!change_phase(worker, OFFERED, RUNNING))
      continue;
    if (prepared != worker->lease->number)
      prepare_thread_for_openblas(worker->lease->openblas);
    prepared = worker->lease->number;
    run_part(worker);
    announce(worker, IDLE);
  }
  return NULL;
}

// Teams

#define FOR_EACH_WORKER(w, team)                                                                                       \
  for (int w = (team)->first, left = (team)->size; left > 0; w = --left ? (team)->lease->pool->seats[w].next : 0)

// The search starts where it last succeeded, so that callers on different threads tend to keep their workers.
static void take_workers(Team *team, int most) {
  Pool *pool = team->lease->pool;
  int size = most > 0 ? atomic_load(&pool->size) : 0;
  for (int tried = 0, w = team->first, last = 0; tried < size && team->size < most; tried++, w = (w + 1) % size) {
    if (atomic_load(&pool->seats[w].is_taken) || atomic_exchange(&pool->seats[w].is_taken, true))
      continue;
    if (team->size++ == 0)
      team->first = w;
    else
      pool->seats[last].next = (int16_t)w;
    last = w;
  }
}

void form_team(Team *team, int most, const nncc_abi_frame *frame) {
  take_workers(team, most);
  int part = 0;
  FOR_EACH_WORKER (w, team) {
    Worker *worker = &team->lease->pool->workers[w];
    worker->part = ++part;
    worker->parts = team->size + 1;
    worker->frame = frame;
    worker->lease = team->lease;
    atomic_store_explicit(&worker->spin_ticks, team->lease->spin_ticks, memory_order_relaxed);
  }
}

void disband_team(Team *team) {
  for (int w = team->first; team->size > 0; team->size--) {
    Seat *seat = &team->lease->pool->seats[w];
    w = seat->next; // before another team can change it
    atomic_store_explicit(&seat->is_taken, false, memory_order_release);
  }
}

void run_on_team(const Team *team, const nncc_abi_frame *frame, nncc_abi_task *task) {
  const Lease *lease = team->lease;
  FOR_EACH_WORKER (w, team) {
    lease->pool->workers[w].task = task;
    announce(&lease->pool->workers[w], OFFERED);
  }
  task(frame, 0, team->size + 1);
  FOR_EACH_WORKER (w, team) {
    Worker *worker = &lease->pool->workers[w];
    if (atomic_load(&worker->phase) == OFFERED && change_phase(worker, OFFERED, IDLE))
      run_part(worker);
  }
  FOR_EACH_WORKER (w, team)
    wait_during(&lease->pool->workers[w], RUNNING, AWAITED);
}

// Leases

static Pool *newest_pool; // a forked child makes one of its own
static uint64_t leases_begun;

// Guards those two, and the pools' growth. It holds its owner's process, and is not a mutex, so that a child can take
// it from a thread that had it during the fork.
static atomic_int pool_lock;

static void lock_pools(void) {
  int process = (int)current_process();
  for (int seen = 0; !atomic_compare_exchange_strong(&pool_lock, &seen, process);)
    if (seen == process) {
      wait_on_word(&pool_lock, process);
      seen = 0;
    }
}

static void unlock_pools(void) {
  atomic_store(&pool_lock, 0);
  wake_one_waiter(&pool_lock);
}

static Pool *find_pool(void) {
  if (newest_pool && newest_pool->process == current_process())
    return newest_pool;
  char *allocation = allocate_memory(1, sizeof(Pool) + _Alignof(Pool));
  if (!allocation)
    return NULL;
  Pool *pool = (Pool *)(allocation + -(uintptr_t)allocation % _Alignof(Pool));
  pool->allocation = allocation;
  pool->process = current_process();
  return newest_pool = pool;
}

// The pool grows until every lease could have its workers at once, but beyond the cores only for a single lease.
static nncc_status join_pool(Lease *lease, int cores) {
  Pool *pool = lease->pool = find_pool();
  if (!pool)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for %d threads", lease->workers + 1);
  lease->number = ++leases_begun;
  pool->demand += lease->workers;
  for (; pool->size < MAX(lease->workers, MIN(pool->demand, cores - 1)); pool->size++) {
    Worker *worker = &pool->workers[pool->size];
    const char *problem = start_thread(&worker->thread, work, worker);
    if (problem)
      return FAIL(NNCC_ERROR_RESOURCE, "cannot start %d threads: %s; ask for fewer in the options or in NNCC_THREADS",
                  lease->workers + 1, problem);
  }
  return NNCC_OK;
}

// Takes `requested` unless it is 0; then NNCC_THREADS; then `cores`.
static nncc_status choose_thread_count(int64_t requested, int cores, int *threads) {
  if (MAX_THREADS == 1 && requested > 1)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "options.threads is %" PRId64 ", and " SYSTEM_NAME " has no threads",
                requested);
  if (requested < 0 || requested > MAX_THREADS)
    return FAIL(NNCC_ERROR_ARGUMENT, "options.threads is %" PRId64 ", and must be from 0 to %d", requested,
                MAX_THREADS);
  const char *text = MAX_THREADS > 1 ? getenv("NNCC_THREADS") : NULL;
  if (requested == 0 && text) {
    char *rest = NULL;
    requested = strtoll(text, &rest, 10);
    if (*rest || requested < 0 || requested > MAX_THREADS)
      return FAIL(NNCC_ERROR_ARGUMENT, "NNCC_THREADS is \"%s\", and must be a number from 0 to %d", text, MAX_THREADS);
  }
  *threads = requested ? (int)requested : cores;
  return NNCC_OK;
}

nncc_status begin_lease(Lease *lease, int64_t threads, int most_threads, const OpenblasScope *openblas) {
  int cores = threads == 1 || most_threads == 1 ? 1 : usable_cores(); // which may allocate
  int count = 0;
  TRY(choose_thread_count(threads, cores, &count));
  count = MIN(count, most_threads);
  if (MAX_THREADS == 1 || count == 1 || (openblas->library && openblas->build == SERIAL_BUILD))
    return NNCC_OK;
  lease->workers = count - 1;
  lease->openblas = openblas;
  lease->spin_ticks = count <= cores ? SPIN_TICKS : 0; // spinning would keep a core from a thread with work
  lock_pools();
  nncc_status status = join_pool(lease, cores);
  unlock_pools();
  return status;
}

static void close_pool(Pool *pool) {
  int workers = pool->process == current_process() ? pool->size : 0;
  for (int w = 0; w < workers; w++)
    announce(&pool->workers[w], DISMISSED);
  for (int w = 0; w < workers; w++)
    join_thread(pool->workers[w].thread);
  free_memory(pool->allocation);
}

void end_lease(const Lease *lease) {
  Pool *pool = lease->pool;
  if (!pool)
    return;
  lock_pools();
  pool->demand -= lease->workers;
  bool is_last = pool->demand == 0;
  if (is_last && pool == newest_pool)
    newest_pool = NULL;
  unlock_pools();
  if (is_last)
    close_pool(pool);
}
