// The members of a file's metadata. Each is a string, so what has parts is JSON within JSON.
#ifndef NNCC_RUNTIME_CHECKPOINT_MEMBERS_H
#define NNCC_RUNTIME_CHECKPOINT_MEMBERS_H

#include "common/safetensors.h"

#include <jansson.h>
#include <nncc/runtime.h>

// As Jansson's own calls do, these pass a NULL on as a failure, and free what they were to take.
json_t *with_member(json_t *object, const char *key, json_t *value);
json_t *as_string(json_t *value);

// Adds an object of strings to the metadata, unless it is empty.
json_t *with_table(json_t *metadata, const char *key, json_t *table);

// Gives NULL if the file has none. `origin` names the file in messages. json_decref must follow, even if this fails.
nncc_status read_table(const Safetensors *file, const char *key, const char *origin, json_t **table);

// 64 bits in hexadecimal. A double is stored this way, which keeps NaN too.
json_t *describe_bits(const void *word);

// These give false for a damaged value.
bool read_bits(const json_t *value, void *word);
bool parse_count(const char *text, uint64_t *count);
bool read_in_range(const json_t *object, const char *key, int64_t least, int64_t most, int64_t *number);

nncc_status refuse_damaged(const char *origin, const char *key);

#endif
