// A microcontroller with no operating system, or with one that the runtime does not call.
#ifndef NNCC_RUNTIME_PLATFORM_BARE_SYSTEM_H
#define NNCC_RUNTIME_PLATFORM_BARE_SYSTEM_H

#define SYSTEM_NAME "a microcontroller"

enum { MAX_MESSAGE_BYTES = 256, MAX_THREADS = 1, STACK_BUFFER_BYTES = 256, HAS_ALLOCATOR = 0 };

typedef struct Absent *Thread, *Mutex;
#define MUTEX_INIT 0

#endif
