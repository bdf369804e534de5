// Classes that a file gives as text. A checkpoint's notes list them for each input, so later files get the same
// numbers.
#ifndef NNCC_RUNTIME_CLI_CLASSES_H
#define NNCC_RUNTIME_CLI_CLASSES_H

#include "options.h"

#include "data/data.h"

// The list is empty if the instance has none. Call free_classes even after a failure.
bool recall_classes(const nncc_model *model, const char *input, DataClasses *classes);
void free_classes(DataClasses *classes);

// Checks the classes that an input was read with, and has the instance's checkpoints keep them.
bool keep_classes(nncc_model *model, const DataInput *file, const Options *options);

// Before --load: what the layers that each input indexes are like, for forget_replaced_classes, which frees it.
uint32_t *hash_indexed_layers(nncc_model *model, const nncc_function_info *function);

// After it: a layer that was not loaded has no use for the old classes.
void forget_replaced_classes(nncc_model *model, const nncc_function_info *function, uint32_t *hashes);

// For the inputs of --new-classes.
bool forget_named_classes(nncc_model *model, const nncc_function_info *function, const Options *options);

// A line, unless there are none.
void print_classes(const char *input, const DataClasses *classes, size_t most);

#endif
