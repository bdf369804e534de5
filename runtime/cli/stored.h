// What a file holds that is about to be replaced.
#ifndef NNCC_RUNTIME_CLI_STORED_H
#define NNCC_RUNTIME_CLI_STORED_H

#include <nncc/runtime.h>

#include <stdbool.h>

// Whether it is safetensors, and has more than outputs of this function, which may be NULL.
bool holds_weights(const char *path, const nncc_function_info *function);

// Whether a checkpoint of this instance has a place for all of it: each tensor in its own type, and the metadata.
bool fits_instance(const char *path, const nncc_model *model);

#endif
