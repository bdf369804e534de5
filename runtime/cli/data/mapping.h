// Large arrays are mapped from files, so that they need not fit in memory. data.h has the rest of the interface.
#ifndef NNCC_RUNTIME_CLI_DATA_MAPPING_H
#define NNCC_RUNTIME_CLI_DATA_MAPPING_H

#include "stream.h"

// The next bytes of a plain file, for data_release. NULL if they are few, or cannot be mapped.
void *map_stream(const Stream *stream, size_t bytes);

#endif
