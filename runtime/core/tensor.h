// Elements, shapes, and copies between layouts. Nothing here needs its data to be aligned.
#ifndef NNCC_RUNTIME_CORE_TENSOR_H
#define NNCC_RUNTIME_CORE_TENSOR_H

#include "platform/linkage.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

// Sizes, or strides in elements.
typedef struct {
  int64_t dims[NNCC_ABI_MAX_RANK];
} Dims;

// 0 and NULL for a type that this runtime does not know.
size_t type_bytes(nncc_type type) PRIVATE_SYMBOL(type_bytes);
const char *type_name(nncc_type type) PRIVATE_SYMBOL(type_name);

int64_t read_integer(nncc_type type, const void *element);

Dims dense_strides(int rank, const int64_t *shape);
int64_t element_count(int rank, const int64_t *shape);

// Steps through a shape in row-major order. After the last position it gives false.
bool next_position(int rank, const int64_t *shape, int64_t *position);
int64_t offset_of(int rank, const int64_t *position, const int64_t *strides) PRIVATE_SYMBOL(offset_of);

// Copies a box of this shape that has the tensor's type and rank. Booleans arrive as 0 or 1.
void copy_box(const nncc_tensor_info *tensor, const int64_t *shape, void *to, const int64_t *to_strides,
              const void *from, const int64_t *from_strides);

void normalize_booleans(void *data, size_t count);

static inline bool ranges_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

#endif
