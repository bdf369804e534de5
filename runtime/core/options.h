// Reads the option structs of <nncc/runtime.h>.
#ifndef NNCC_RUNTIME_CORE_OPTIONS_H
#define NNCC_RUNTIME_CORE_OPTIONS_H

#include "platform/linkage.h"

#include <nncc/runtime.h>

// Copies a struct that starts with its size over `options`, which holds the defaults. `given` may be NULL, or come
// from an older header, the first of which had `least_size` bytes, or from a newer one if it leaves the new fields
// zero.
nncc_status read_options(void *options, size_t size, size_t least_size, const void *given, const char *initializer)
    PRIVATE_SYMBOL(read_options);

#endif
