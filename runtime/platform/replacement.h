// Writes a file that takes the place of another in one step, once all of it is on the disk.
#ifndef NNCC_RUNTIME_PLATFORM_REPLACEMENT_H
#define NNCC_RUNTIME_PLATFORM_REPLACEMENT_H

#include "system.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  const char *path;            // as the caller gave it
  char target[MAX_PATH_BYTES]; // where its symbolic links lead
  const char *name;            // the last part of that
  char temporary[48];          // the new file's name in the same folder; "" while it has none
  FileHandle folder, file;
  char problem[MAX_MESSAGE_BYTES]; // after a failure, a whole message
} Replacement;

// end_replacement must follow, even if this fails.
bool begin_replacement(Replacement *replacement, const char *path);
bool append_to_replacement(Replacement *replacement, const void *data, size_t bytes);
bool rewind_replacement(Replacement *replacement); // what is appended next overwrites the start
bool commit_replacement(Replacement *replacement);

// Removes the new file, unless it has been committed.
void end_replacement(const Replacement *replacement);

#endif
