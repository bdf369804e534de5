// Making data files, and reading them as a program would.
#ifndef NNCC_TESTS_DATA_FILES_H
#define NNCC_TESTS_DATA_FILES_H

#include "data/data.h"
#include "support/shell.h"

// A size of ROWS is the row count, and one of 2 * ROWS is twice that.
enum { ROWS = -1 };
const nncc_tensor_info *make_tensor(nncc_type type, int rank, const int64_t *sizes);
#define TENSOR(type, ...)                                                                                              \
  make_tensor(type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})

typedef struct {
  const void *start;
  size_t count;
} Bytes;

#define LITERAL(text) ((Bytes){text, sizeof(text) - 1})
#define ARRAY(type, ...) ((Bytes){(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})})
Bytes joined(Bytes first, Bytes second);

Bytes npy_bytes(int version, const char *header, Bytes elements);
Bytes plain_npy(const char *dtype, const char *shape, Bytes elements);
Bytes safetensors_bytes(const char *header, Bytes elements);

// Has the member KEY.npy for each key.
Bytes npz_bytes(int count, const char *const *keys, const Bytes *arrays, bool is_deflated);

void write_bytes(const char *path, Bytes bytes);
void write_gzip(const char *path, Bytes bytes);

// A path from which the bytes can be read once.
const char *pipe_of(Bytes bytes);

// The elements, with spaces between them; or the message.
const char *read_text(const char *source, const nncc_tensor_info *tensor);

// The same, and after the elements each class, as in "1 0 =cat =dog".
const char *read_with_classes(const char *source, const nncc_tensor_info *tensor, const DataClasses *known);

#endif
