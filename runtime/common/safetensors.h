// The safetensors format: the length of a JSON header in 8 bytes, that header, and then the bytes of each tensor,
// little-endian and row-major. This needs only Jansson, and knows nothing of instances or of files.
#ifndef NNCC_RUNTIME_COMMON_SAFETENSORS_H
#define NNCC_RUNTIME_COMMON_SAFETENSORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  SAFETENSORS_LENGTH_BYTES = 8,
  SAFETENSORS_MAX_HEADER_BYTES = 32 << 20, // about 300,000 tensors
  SAFETENSORS_MAX_RANK = 16,
};
#define SAFETENSORS_MAX_ELEMENTS (INT64_C(1) << 48) // in one tensor

typedef enum {
  STORED_BOOL,
  STORED_U8,
  STORED_I8,
  STORED_U16,
  STORED_I16,
  STORED_U32,
  STORED_I32,
  STORED_U64,
  STORED_I64,
  STORED_F16,
  STORED_BF16,
  STORED_F32,
  STORED_F64,
  STORED_OTHER, // such as an 8-bit float: it lies within the file, but nothing else about it is checked
} StoredType;

size_t stored_type_bytes(StoredType type); // 0 for STORED_OTHER

typedef struct {
  const char *name;
  StoredType type;
  const char *type_name; // as in the file, such as "F32"
  int rank;
  int64_t shape[SAFETENSORS_MAX_RANK];
  uint64_t offset, bytes; // from the start of the file; the offset need not be aligned
} StoredTensor;

// Reading

typedef struct {
  StoredTensor *tensors; // sorted by name
  size_t count;
  struct json_t *json;
  // After a failure: why, in words that can follow the file's name and a colon.
  char problem[512];
  bool is_out_of_memory;
} Safetensors;

// Gives the bytes before the first tensor. `start` holds the file's first SAFETENSORS_LENGTH_BYTES, if it has so many.
bool measure_safetensors(Safetensors *file, const void *start, uint64_t file_bytes, size_t *header_bytes);

// The size of the whole file, if its header is to be believed.
uint64_t declared_safetensors_bytes(const char *header, size_t header_bytes);

// `start` holds at least the header. Succeeds only if the tensors' sizes agree with their shapes, no name is repeated,
// and they fill the rest of the file with no gap or overlap. Then close_safetensors must follow.
bool open_safetensors(Safetensors *file, const void *start, uint64_t file_bytes);
void close_safetensors(Safetensors *file);

// NULL if there is none. The results last until the file is closed.
const StoredTensor *find_stored_tensor(const Safetensors *file, const char *name);
const char *find_metadata(const Safetensors *file, const char *key);
struct json_t *all_metadata(const Safetensors *file);

// For a message: "its keys are a, b, c, d and 5 more".
typedef struct {
  char text[400];
} KeySummary;

KeySummary summarize_keys(const Safetensors *file);

// Writing

// Takes tensors with a name, a type and a shape, and a JSON object of strings or NULL. Sorts the tensors into the
// order in which their bytes must follow, each aligned, and fills in the rest of them. Gives the header, for free();
// or NULL if memory runs out or a name is not UTF-8.
void *make_safetensors_header(StoredTensor *tensors, size_t count, struct json_t *metadata, size_t *header_bytes);

#endif
