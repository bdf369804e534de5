// CRC-32 as zlib computes it, which an application should not have to link for the sake of checkpoints.
#ifndef NNCC_RUNTIME_COMMON_CRC_H
#define NNCC_RUNTIME_COMMON_CRC_H

#include <stddef.h>
#include <stdint.h>

// `crc` is that of the bytes before these, or 0.
uint32_t extend_crc(uint32_t crc, const void *data, size_t bytes);

#endif
