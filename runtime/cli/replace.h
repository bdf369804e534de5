#ifndef NNCC_RUNTIME_CLI_REPLACE_H
#define NNCC_RUNTIME_CLI_REPLACE_H

#include <stdbool.h>
#include <stddef.h>

// Writes a file as a checkpoint is written: after a failure, which gets a message, the earlier one is whole.
bool replace_file(const char *path, const void *data, size_t bytes);

#endif
