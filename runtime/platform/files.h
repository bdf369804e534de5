// Reading of files and folders. replacement.h writes files.
#ifndef NNCC_RUNTIME_PLATFORM_FILES_H
#define NNCC_RUNTIME_PLATFORM_FILES_H

#include "system.h"

#include <nncc/runtime.h>
#include <stdbool.h>

// Writing to a file changes this, unless the clock has not ticked since the write before.
typedef struct {
  uint64_t bytes;
  uint64_t modified; // in nanoseconds
} FileStamp;

// Refuses all but a regular file. close_input_file must follow, even if this fails.
nncc_status open_input_file(const char *path, FileHandle *file, FileStamp *stamp);
bool has_stamp(FileHandle file, FileStamp stamp);
void close_input_file(FileHandle file); // accepts NO_FILE

// Reads all the bytes, or fails. The path is for messages.
nncc_status read_input_file(FileHandle file, const char *path, uint64_t offset, void *data, size_t bytes);

bool is_folder(const char *path);
bool is_regular_file(const char *path);

// Calls `visit` with the name of each entry, until it fails.
nncc_status list_folder(const char *path, nncc_status (*visit)(const char *name, void *context), void *context);

#endif
