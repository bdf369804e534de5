#include "platform/threads.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
  void *(*function)(void *);
  void *argument;
  atomic_int has_begun;
} Start;

static void *begin_thread(void *pointer) {
  Start *start = pointer;
  void *(*function)(void *) = start->function;
  void *argument = start->argument;
  atomic_store(&start->has_begun, true);
  wake_one_waiter(&start->has_begun); // the word may be gone by now, and any other waiter there may wake early
  return function(argument);
}

// A new thread inherits its signal mask. It is waited for, since a thread that is still starting may hold a lock of the
// allocator, as AddressSanitizer's do, and a child forked at that moment would wait on it for ever.
const char *start_thread(Thread *thread, void *(*function)(void *), void *argument) {
  Start start = {.function = function, .argument = argument};
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(thread, NULL, begin_thread, &start);
  while (!error && !atomic_load(&start.has_begun)) // unlike a semaphore, this is no cancellation point
    wait_on_word(&start.has_begun, false);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error ? strerror(error) : NULL;
}

void join_thread(Thread thread) { pthread_join(thread, NULL); }

long current_process(void) { return getpid(); }

void lock_mutex(Mutex *mutex) { pthread_mutex_lock(mutex); }

void unlock_mutex(Mutex *mutex) { pthread_mutex_unlock(mutex); }

void wait_on_word(atomic_int *word, int value) { syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0); }

void wake_one_waiter(atomic_int *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0); }
