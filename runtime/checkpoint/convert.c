// But for bf16, every element passes through a double or an int64_t. No data needs to be aligned.
#include "convert.h"

#include "common/halves.h"

#include <string.h>

StoredType stored_type_of(nncc_type type) {
  switch (type) {
  case NNCC_F32: return STORED_F32;
  case NNCC_I32: return STORED_I32;
  case NNCC_I64: return STORED_I64;
  case NNCC_U8: return STORED_U8;
  case NNCC_BOOL: return STORED_BOOL;
  case NNCC_F16: return STORED_F16;
  case NNCC_BF16: return STORED_BF16;
  }
  return STORED_OTHER;
}

static bool is_float(StoredType type) {
  return type == STORED_F16 || type == STORED_BF16 || type == STORED_F32 || type == STORED_F64;
}

// Floats

static HalfFormat half_format(StoredType type) { return type == STORED_F16 ? HALF_F16 : HALF_BF16; }

static double read_float(StoredType type, const void *element) {
  uint16_t half = 0;
  float narrow = 0;
  double wide = 0;
  if (type == STORED_F16 || type == STORED_BF16)
    return memcpy(&half, element, sizeof half), widen_half(half_format(type), half);
  if (type == STORED_F32)
    return memcpy(&narrow, element, sizeof narrow), narrow;
  return memcpy(&wide, element, sizeof wide), wide;
}

static void write_float(StoredType type, void *element, double value) {
  if (type == STORED_F32)
    memcpy(element, &(float){(float)value}, sizeof(float));
  else
    memcpy(element, &(uint16_t){narrow_to_half(half_format(type), value)}, sizeof(uint16_t));
}

// Most published weights take this way, and a load reads them twice. A bf16 is the upper half of an f32.
static void widen_bf16s(char *to, const char *from, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint16_t half = 0;
    memcpy(&half, from + i * sizeof half, sizeof half);
    memcpy(to + i * sizeof(uint32_t), &(uint32_t){(uint32_t)half << 16}, sizeof(uint32_t));
  }
}

// Integers. These give false if the value does not fit.

static bool make_whole(double value, int64_t *whole) {
  if (!(value >= -0x1p63 && value < 0x1p63))
    return false;
  *whole = (int64_t)value;
  return (double)*whole == value;
}

static bool read_whole(StoredType type, const void *element, int64_t *whole) {
  if (is_float(type))
    return make_whole(read_float(type, element), whole);
  uint64_t bits = 0;
  memcpy(&bits, element, stored_type_bytes(type));
  uint64_t sign = type == STORED_I8 ? 0x80 : type == STORED_I16 ? 0x8000 : type == STORED_I32 ? 0x80000000 : 0;
  *whole = type == STORED_BOOL ? bits != 0 : (int64_t)((bits ^ sign) - sign);
  return type != STORED_U64 || *whole >= 0;
}

static bool write_whole(StoredType type, void *element, int64_t whole) {
  if (is_float(type))
    write_float(type, element, (double)whole);
  else
    memcpy(element, &whole, stored_type_bytes(type));
  int64_t written = 0;
  return read_whole(type, element, &written) && written == whole;
}

size_t convert_elements(nncc_type to_type, void *to, StoredType from_type, const void *from, size_t count) {
  StoredType type = stored_type_of(to_type);
  if (type == STORED_F32 && from_type == STORED_BF16) {
    widen_bf16s(to, from, count);
    return count;
  }
  size_t to_bytes = stored_type_bytes(type), from_bytes = stored_type_bytes(from_type);
  for (size_t i = 0; i < count; i++) {
    const char *source = (const char *)from + i * from_bytes;
    char *element = (char *)to + i * to_bytes;
    int64_t whole = 0;
    if (is_float(type) && is_float(from_type))
      write_float(type, element, read_float(from_type, source));
    else if (!read_whole(from_type, source, &whole) || !write_whole(type, element, whole))
      return i;
  }
  return count;
}
