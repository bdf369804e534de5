#ifndef NNCC_RUNTIME_CLI_PATHS_H
#define NNCC_RUNTIME_CLI_PATHS_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
  char text[PATH_MAX + 32]; // with room for a suffix, so that what is too long fails and is not cut short
} Path;

__attribute__((format(printf, 1, 2))) Path make_path(const char *format, ...);
const char *name_in_folder(const char *path);
Path path_beside(const char *path, const char *name);

// Where a file would be written: the last link may lead to one that does not exist yet.
Path link_target(const char *path);

bool file_exists(const char *path);
bool is_taken(const char *path); // if only by a link that leads nowhere

// Sees through links and other spellings, even of a file that does not exist yet.
bool is_same_file(const char *path, const char *other);

// A pipe, a device, or wherever standard output or error goes: it is written in place, and may be shared.
bool is_stream(const char *path);

#endif
