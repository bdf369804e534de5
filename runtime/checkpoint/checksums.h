// A checkpoint has a checksum for each tensor, and one for nncc's metadata. None depends on where anything lies, so a
// file stays valid when another program writes the same things anew, or leaves tensors out.
#ifndef NNCC_RUNTIME_CHECKPOINT_CHECKSUMS_H
#define NNCC_RUNTIME_CHECKPOINT_CHECKSUMS_H

#include "members.h"

#define CHECKSUMS_KEY "nncc.checksums"

// The CRC of a tensor's type and shape. extend_crc continues it with the tensor's bytes.
uint32_t begin_checksum(const StoredTensor *tensor);

// Takes one checksum for each tensor. What this adds has the same length whatever they are.
json_t *with_checksums(json_t *metadata, const StoredTensor *tensors, const uint32_t *checksums, size_t count);

// `checksums` is the file's table; if that is NULL, anything passes. `origin` names the file in messages.
nncc_status verify_header(const json_t *checksums, const Safetensors *file, const char *origin);
nncc_status verify_checksum(const json_t *checksums, const char *name, uint32_t checksum, const char *origin);

#endif
