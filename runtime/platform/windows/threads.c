#include "platform/threads.h"

#include "win32.h"

#include <errno.h>
#include <process.h>
#include <stdlib.h>
#include <string.h>

// A process has the cores of one group, so at most 64.
int usable_cores(void) {
  DWORD_PTR allowed = 0, all = 0;
  return GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed ? __builtin_popcountll(allowed) : 1;
}

typedef struct {
  void *(*function)(void *);
  void *argument;
} Start;

static unsigned __stdcall run_thread(void *context) {
  Start start = *(Start *)context;
  free(context);
  start.function(start.argument);
  return 0;
}

const char *start_thread(Thread *thread, void *(*function)(void *), void *argument) {
  Start *start = malloc(sizeof *start);
  if (!start)
    return strerror(ENOMEM);
  *start = (Start){function, argument};
  *thread = (Thread)_beginthreadex(NULL, 0, run_thread, start, 0, NULL); // NOLINT(performance-no-int-to-ptr): a handle
  if (*thread)
    return NULL;
  const char *reason = strerror(errno);
  free(start);
  return reason;
}

void join_thread(Thread thread) {
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

long current_process(void) { return (long)GetCurrentProcessId(); }

void lock_mutex(Mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
void unlock_mutex(Mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }

// WaitOnAddress would make every application link one more library. Words may share a queue, so a wake is for all in
// it.
typedef struct {
  SRWLOCK lock;
  CONDITION_VARIABLE woken;
} Queue;

static Queue *queue_of(const atomic_int *word) {
  enum { QUEUES = 67 }; // a prime, as workers lie a power of two apart
  static Queue queues[QUEUES];
  return &queues[(uintptr_t)word % QUEUES];
}

void wait_on_word(atomic_int *word, int value) {
  Queue *queue = queue_of(word);
  AcquireSRWLockExclusive(&queue->lock);
  if (atomic_load(word) == value)
    SleepConditionVariableSRW(&queue->woken, &queue->lock, INFINITE, 0);
  ReleaseSRWLockExclusive(&queue->lock);
}

void wake_one_waiter(atomic_int *word) {
  Queue *queue = queue_of(word);
  AcquireSRWLockExclusive(&queue->lock); // a waiter that has seen the old value is asleep by then
  ReleaseSRWLockExclusive(&queue->lock);
  WakeAllConditionVariable(&queue->woken);
}
