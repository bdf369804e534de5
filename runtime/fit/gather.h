// Copies rows from all over an array into a batch.
#ifndef NNCC_RUNTIME_FIT_GATHER_H
#define NNCC_RUNTIME_FIT_GATHER_H

#include <stddef.h>
#include <stdint.h>

// Row i of `to` becomes row order[i] of `from`, for i below `count`.
void gather_rows(char *to, const char *from, size_t row_bytes, const uint32_t *order, int64_t count);

#endif
