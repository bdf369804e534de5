// Loads a shared library so that it no longer depends on its file, which `cp` may write into at any time.
#ifndef NNCC_RUNTIME_PLATFORM_LINUX_LIBRARY_H
#define NNCC_RUNTIME_PLATFORM_LINUX_LIBRARY_H

#include <nncc/runtime.h>

typedef struct {
  const char *path;     // as the caller gave it
  const char *absolute; // with no symbolic links
  int descriptor;
  uint64_t device, inode, size;
} LibraryFile;

// Gives a handle for dlsym, to what the file holds now. The application gets the same one if it loads the file too.
nncc_status open_library(const LibraryFile *file, void **handle);
void close_library(void *handle);

#endif
