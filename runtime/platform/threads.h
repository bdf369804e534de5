// Threads, locks and waiting.
#ifndef NNCC_RUNTIME_PLATFORM_THREADS_H
#define NNCC_RUNTIME_PLATFORM_THREADS_H

#include "system.h"

#include <stdatomic.h>

// The cores that this thread may run on, within any quota of the process. From 1 to MAX_THREADS.
int usable_cores(void);

// Gives NULL, or why the thread cannot start. The application's signal handlers never run on it.
const char *start_thread(Thread *thread, void *(*function)(void *), void *argument);
void join_thread(Thread thread);

// Differs in a forked child, which has none of its parent's threads.
long current_process(void);

// A mutex starts as MUTEX_INIT.
void lock_mutex(Mutex *mutex);
void unlock_mutex(Mutex *mutex);

// A futex: sleeps if the word has this value, until a wake. It may also return early.
void wait_on_word(atomic_int *word, int value);
void wake_one_waiter(atomic_int *word);

#endif
