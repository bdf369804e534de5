// Storage for the interpreter. Tensors come and go one by one, so they are not in an arena.
#include "reference/tensor.h"

#include "reference/reference.h"

#include <inttypes.h>
#include <stdlib.h>

void *allocate_zeroed(int64_t count, size_t item_bytes) {
  void *memory = calloc((size_t)max_of(count, 1), item_bytes);
  if (!memory)
    fatal("out of memory: the reference interpreter could not hold %" PRId64 " elements", count);
  return memory;
}

int64_t element_count_at(const Shape *shape, Sizes sizes) {
  int64_t count = 1;
  for (int d = 0; d < shape->rank; d++)
    count *= size_at(shape->dims[d], sizes);
  return count;
}

size_t dense_bytes(Type type, const Shape *shape, Sizes sizes) {
  return (size_t)(element_count_at(shape, sizes) * type_bytes(type));
}

void *allocate_dense(Arena *arena, Type type, const Shape *shape, Sizes sizes) {
  return arena_allocate(arena, dense_bytes(type, shape, sizes));
}

Scalar *load_scalars(Arena *arena, Type type, const void *data, int64_t count) {
  Scalar *scalars = NEW_ARRAY(arena, Scalar, count);
  for (int64_t i = 0; i < count; i++)
    scalars[i] = load_scalar(type, data, i);
  return scalars;
}

Tensor tensor_create(const Shape *shape, Sizes sizes) {
  Tensor tensor = {.rank = shape->rank, .count = 1};
  for (int d = shape->rank - 1; d >= 0; d--) {
    tensor.sizes[d] = size_at(shape->dims[d], sizes);
    tensor.strides[d] = tensor.count;
    tensor.count *= tensor.sizes[d];
  }
  tensor.elements = allocate_zeroed(tensor.count, sizeof(Scalar));
  return tensor;
}

int64_t *list_offsets(int rank, const int64_t *sizes, const int64_t *strides) {
  int64_t count = 1;
  for (int d = 0; d < rank; d++)
    count *= sizes[d];
  int64_t *offsets = allocate_zeroed(count, sizeof(int64_t));
  int64_t listed = 1;
  for (int d = rank - 1; d >= 0; d--) { // each dimension repeats the list of those inside it
    for (int64_t i = listed; i < listed * sizes[d]; i++)
      offsets[i] = offsets[i - listed] + strides[d];
    listed *= sizes[d];
  }
  return offsets;
}
