// Writes a file that takes the place of another in one step, once all of it is on the disk.
#ifndef NNCC_RUNTIME_PLATFORM_REPLACEMENT_H
#define NNCC_RUNTIME_PLATFORM_REPLACEMENT_H

#include <limits.h>
#include <nncc/runtime.h>

typedef struct {
  const char *path;      // as the caller gave it
  char target[PATH_MAX]; // where its symbolic links lead
  const char *name;      // the last part of that
  char temporary[48];    // the new file's name in the same folder; "" while it has none
  int folder, file;
} Replacement;

// end_replacement must follow, even if this fails.
nncc_status begin_replacement(Replacement *replacement, const char *path);
nncc_status append_to_replacement(const Replacement *replacement, const void *data, size_t bytes);
nncc_status rewind_replacement(const Replacement *replacement); // what is appended next overwrites the start
nncc_status commit_replacement(Replacement *replacement);

// Removes the new file, unless it has been committed.
void end_replacement(const Replacement *replacement);

#endif
