#ifndef NNCC_RUNTIME_CLI_FILES_H
#define NNCC_RUNTIME_CLI_FILES_H

#include "options.h"

#include <nncc/runtime.h>

// Makes sure, before any work, that each file to be written can be, and is not also used for something else or by
// another run.
bool check_files(const Options *options);

// Whether the command line names it as a checkpoint to start from.
bool is_start(const Options *options, const char *path);

// Whether --load takes all that the file of --save holds, and nothing over it.
bool loads_file_to_save(const Options *options);

// For a result that is no checkpoint: backs up the file that it will replace, if that is one. `writer` is the
// function whose outputs these are, or NULL.
bool spare_weights(const char *path, const nncc_function_info *writer);

#endif
