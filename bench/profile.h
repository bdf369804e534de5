// nncc-bench --profile.
#ifndef NNCC_BENCH_PROFILE_H
#define NNCC_BENCH_PROFILE_H

#include "options.h"

#include <nncc/runtime.h>

// Prints a record for each function, with its kernels; or gives false, after a message.
bool profile_functions(const char *path, const nncc_model *model, const Options *options);

// The same on a GPU, with its launches. The instance records events from then on.
bool profile_launches(const char *path, nncc_model *model, const Options *options);

#endif
