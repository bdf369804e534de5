// Converts the elements of a file to the type of a variable.
#ifndef NNCC_RUNTIME_CHECKPOINT_CONVERT_H
#define NNCC_RUNTIME_CHECKPOINT_CONVERT_H

#include "common/safetensors.h"

#include <nncc/runtime.h>

StoredType stored_type_of(nncc_type type);

// Between float types a value is rounded to the nearest, ties to even. To or from an integer, it must stay exactly
// what it is. Gives the index of the first element that would not, or else `count`. The float mode is IEEE 754's.
size_t convert_elements(nncc_type to_type, void *to, StoredType from_type, const void *from, size_t count);

#endif
