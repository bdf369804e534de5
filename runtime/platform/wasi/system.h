// WASI, preview 1. A browser needs to provide only the calls that the application uses.
#ifndef NNCC_RUNTIME_PLATFORM_WASI_SYSTEM_H
#define NNCC_RUNTIME_PLATFORM_WASI_SYSTEM_H

#include <limits.h>

#define SYSTEM_NAME "WASI"

enum {
  MAX_PATH_BYTES = PATH_MAX,
  MAX_MESSAGE_BYTES = MAX_PATH_BYTES + 512,
  MAX_THREADS = 1,
  STACK_BUFFER_BYTES = 4 << 10, // the whole stack has 64 KB, unless the application links with more
  HAS_ALLOCATOR = 1,
};

#define TEMP_FAILURE_RETRY(call) (call) // no signal interrupts one

typedef int FileHandle;
enum { NO_FILE = -1 };

typedef struct Absent *Thread, *Mutex;
#define MUTEX_INIT 0

#endif
