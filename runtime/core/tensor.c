// The table of element types, and walks over strided boxes.
#include "tensor.h"

#include <string.h>

static const struct {
  const char *name;
  size_t bytes;
} types[] = {
    [NNCC_F32] = {"f32", 4},   [NNCC_I32] = {"i32", 4}, [NNCC_I64] = {"i64", 8},   [NNCC_U8] = {"u8", 1},
    [NNCC_BOOL] = {"bool", 1}, [NNCC_F16] = {"f16", 2}, [NNCC_BF16] = {"bf16", 2},
};

static bool is_known(nncc_type type) { return (size_t)type < sizeof types / sizeof *types; }

size_t type_bytes(nncc_type type) { return is_known(type) ? types[type].bytes : 0; }

const char *type_name(nncc_type type) { return is_known(type) ? types[type].name : NULL; }

int64_t read_integer(nncc_type type, const void *element) {
  int32_t narrow = 0;
  int64_t wide = 0;
  switch (type) {
  case NNCC_I32: memcpy(&narrow, element, sizeof narrow); return narrow;
  case NNCC_I64: memcpy(&wide, element, sizeof wide); return wide;
  case NNCC_U8: return *(const uint8_t *)element;
  case NNCC_BOOL: return *(const uint8_t *)element != 0;
  case NNCC_F32:
  case NNCC_F16:
  case NNCC_BF16: break;
  }
  return 0;
}

Dims dense_strides(int rank, const int64_t *shape) {
  Dims strides = {0};
  int64_t stride = 1;
  for (int d = rank - 1; d >= 0; d--) {
    strides.dims[d] = stride;
    stride *= shape[d];
  }
  return strides;
}

int64_t element_count(int rank, const int64_t *shape) {
  int64_t count = 1;
  for (int d = 0; d < rank; d++)
    count *= shape[d];
  return count;
}

bool next_position(int rank, const int64_t *shape, int64_t *position) {
  for (int d = rank - 1; d >= 0; d--) {
    if (++position[d] < shape[d])
      return true;
    position[d] = 0;
  }
  return false;
}

int64_t offset_of(int rank, const int64_t *position, const int64_t *strides) {
  int64_t offset = 0;
  for (int d = 0; d < rank; d++)
    offset += position[d] * strides[d];
  return offset;
}

// Steps are in bytes.
static void copy_line(nncc_type type, int64_t count, char *to, int64_t to_step, const char *from, int64_t from_step) {
  int64_t bytes = (int64_t)type_bytes(type);
  if (type == NNCC_BOOL)
    for (int64_t i = 0; i < count; i++)
      to[i * to_step] = from[i * from_step] != 0;
  else if (to_step == bytes && from_step == bytes)
    memcpy(to, from, count * bytes);
  else if (bytes == sizeof(float)) // transposed weights: worth a copy that is not a call
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * to_step, from + i * from_step, sizeof(float));
  else if (bytes == sizeof(uint16_t))
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * to_step, from + i * from_step, sizeof(uint16_t));
  else if (bytes == 1)
    for (int64_t i = 0; i < count; i++)
      to[i * to_step] = from[i * from_step];
  else
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * to_step, from + i * from_step, bytes);
}

void copy_box(const nncc_tensor_info *tensor, const int64_t *shape, void *to, const int64_t *to_strides,
              const void *from, const int64_t *from_strides) {
  int64_t bytes = (int64_t)type_bytes(tensor->type);
  if (tensor->rank == 0) {
    copy_line(tensor->type, 1, to, bytes, from, bytes);
    return;
  }
  if (element_count(tensor->rank, shape) == 0)
    return;
  // A line also takes in the dimensions outside it that follow on without a gap, on both sides.
  int last = tensor->rank - 1, outer = last;
  int64_t length = shape[last];
  while (outer > 0 && to_strides[outer - 1] == length * to_strides[last] &&
         from_strides[outer - 1] == length * from_strides[last])
    length *= shape[--outer];
  Dims position = {0};
  do {
    copy_line(tensor->type, length, (char *)to + offset_of(outer, position.dims, to_strides) * bytes,
              to_strides[last] * bytes, (const char *)from + offset_of(outer, position.dims, from_strides) * bytes,
              from_strides[last] * bytes);
  } while (next_position(outer, shape, position.dims));
}

void normalize_booleans(void *data, size_t count) {
  uint8_t *bytes = data;
  for (size_t i = 0; i < count; i++)
    bytes[i] = bytes[i] != 0;
}
