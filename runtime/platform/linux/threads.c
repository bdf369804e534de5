#include "platform/threads.h"

#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// A new thread inherits its signal mask.
const char *start_thread(Thread *thread, void *(*function)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(thread, NULL, function, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error ? strerror(error) : NULL;
}

void join_thread(Thread thread) { pthread_join(thread, NULL); }

long current_process(void) { return getpid(); }

void lock_mutex(Mutex *mutex) { pthread_mutex_lock(mutex); }

void unlock_mutex(Mutex *mutex) { pthread_mutex_unlock(mutex); }

void wait_on_word(atomic_int *word, int value) { syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0); }

void wake_one_waiter(atomic_int *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0); }
