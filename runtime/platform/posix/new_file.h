// What replacement.c takes from a system, beyond POSIX.
#ifndef NNCC_RUNTIME_PLATFORM_POSIX_NEW_FILE_H
#define NNCC_RUNTIME_PLATFORM_POSIX_NEW_FILE_H

#include <sys/stat.h>

// A file with no name yet, for writing; or -1 if there can be none in that folder.
int create_unnamed(int folder, mode_t mode);
int give_name(int file, int folder, const char *name); // as linkat

void inherit_permissions(int file, const struct stat *earlier);

#endif
