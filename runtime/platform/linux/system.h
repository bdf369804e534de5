// The types and limits that the headers of platform/ take from a system. Each system's folder has a file of this name.
#ifndef NNCC_RUNTIME_PLATFORM_LINUX_SYSTEM_H
#define NNCC_RUNTIME_PLATFORM_LINUX_SYSTEM_H

#include <linux/limits.h>
#include <pthread.h>

#define SYSTEM_NAME "Linux"

enum {
  MAX_PATH_BYTES = PATH_MAX,
  MAX_MESSAGE_BYTES = MAX_PATH_BYTES + 512,
  MAX_THREADS = 1024,
  STACK_BUFFER_BYTES = 16 << 10, // that a function may take for moving data
  HAS_ALLOCATOR = 1,
};

#define CUDA_DRIVER_LIBRARY "libcuda.so.1"

typedef int FileHandle;
enum { NO_FILE = -1 };

typedef pthread_t Thread;
typedef pthread_mutex_t Mutex;
#define MUTEX_INIT PTHREAD_MUTEX_INITIALIZER

#endif
