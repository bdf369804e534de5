// Windows. <windows.h> takes too many names to be included here, so its handles and locks are plain pointers.
#ifndef NNCC_RUNTIME_PLATFORM_WINDOWS_SYSTEM_H
#define NNCC_RUNTIME_PLATFORM_WINDOWS_SYSTEM_H

#define SYSTEM_NAME "Windows"

enum {
  MAX_PATH_BYTES = 4096,
  MAX_MESSAGE_BYTES = MAX_PATH_BYTES + 512,
  MAX_THREADS = 1024,
  STACK_BUFFER_BYTES = 16 << 10,
  HAS_ALLOCATOR = 1,
};

typedef void *FileHandle;
#define NO_FILE ((FileHandle) - 1) // NOLINT(performance-no-int-to-ptr): INVALID_HANDLE_VALUE

typedef void *Thread;
typedef void *Mutex; // an SRWLOCK
#define MUTEX_INIT 0

#endif
