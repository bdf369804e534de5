#include "element.h"

#include "common/halves.h"
#include "message.h"

#include <math.h>
#include <string.h>

static const struct {
  const char *name;
  Encoding encoding;
  const char *range;
} types[] = {
    [NNCC_F32] = {"f32", {KIND_FLOAT, 4, false}, "magnitudes up to 3.4e38"},
    [NNCC_I32] = {"i32", {KIND_SIGNED, 4, false}, "whole numbers from -2147483648 to 2147483647"},
    [NNCC_I64] = {"i64", {KIND_SIGNED, 8, false}, "whole numbers from -2^63 to 2^63 - 1"},
    [NNCC_U8] = {"u8", {KIND_UNSIGNED, 1, false}, "whole numbers from 0 to 255"},
    [NNCC_BOOL] = {"bool", {KIND_BOOL, 1, false}, "only 0 and 1"},
    [NNCC_F16] = {"f16", {KIND_FLOAT, 2, false}, "magnitudes up to 65504"},
    [NNCC_BF16] = {"bf16", {KIND_BRAIN_FLOAT, 2, false}, "magnitudes up to 3.39e38"},
};

const char *data_type_name(nncc_type type) { return types[type].name; }
size_t data_type_bytes(nncc_type type) { return (size_t)types[type].encoding.bytes; }
Encoding encoding_of(nncc_type type) { return types[type].encoding; }

bool data_set_element(nncc_type type, void *elements, int64_t index, double value) {
  return store_number(real_number(value), type, elements, index);
}

double data_element(nncc_type type, const void *elements, int64_t index) {
  return decode_number(encoding_of(type), (const char *)elements + (size_t)index * data_type_bytes(type)).real;
}

void explain_misfit(DataMessage *error, const DataArray *array) {
  extend_message(error, " does not fit %s, whose type %s holds %s", array->name, types[array->type].name,
                 types[array->type].range);
}

Number integer_number(int64_t value) { return (Number){(double)value, true, value}; }

Number real_number(double value) {
  bool is_integer = value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value;
  return (Number){value, is_integer, is_integer ? (int64_t)value : 0};
}

// False if the value is too large.
static bool store_half(HalfFormat format, double value, uint16_t *element) {
  *element = narrow_to_half(format, value);
  return isfinite(widen_half(format, *element)) || !isfinite(value);
}

Number decode_number(Encoding encoding, const void *bytes) {
  union {
    uint64_t bits;
    float f32; // the low half, as every target is little-endian
    double f64;
  } value = {0};
  switch (encoding.bytes) { // copies of a known size are single loads
  case 1: memcpy(&value, bytes, 1); break;
  case 2: memcpy(&value, bytes, 2); break;
  case 4: memcpy(&value, bytes, 4); break;
  default: memcpy(&value, bytes, 8); break;
  }
  int spare_bits = 64 - 8 * encoding.bytes;
  if (encoding.is_big_endian)
    value.bits = __builtin_bswap64(value.bits) >> spare_bits;
  switch (encoding.kind) {
  case KIND_BOOL: return integer_number(value.bits != 0);
  case KIND_UNSIGNED:
    return value.bits <= INT64_MAX ? integer_number((int64_t)value.bits) : real_number((double)value.bits);
  case KIND_SIGNED: return integer_number((int64_t)(value.bits << spare_bits) >> spare_bits);
  case KIND_BRAIN_FLOAT: return real_number(widen_half(HALF_BF16, (uint16_t)value.bits));
  case KIND_FLOAT: break;
  }
  if (encoding.bytes == 2)
    return real_number(widen_half(HALF_F16, (uint16_t)value.bits));
  return real_number(encoding.bytes == 4 ? value.f32 : value.f64);
}

bool store_number(Number number, nncc_type type, void *elements, int64_t index) {
  switch (type) {
  case NNCC_F32: return isfinite(((float *)elements)[index] = (float)number.real) || !isfinite(number.real);
  case NNCC_F16: return store_half(HALF_F16, number.real, (uint16_t *)elements + index);
  case NNCC_BF16: return store_half(HALF_BF16, number.real, (uint16_t *)elements + index);
  case NNCC_I64: ((int64_t *)elements)[index] = number.integer; return number.is_integer;
  case NNCC_I32: return (((int32_t *)elements)[index] = (int32_t)number.integer) == number.integer && number.is_integer;
  case NNCC_U8: return (((uint8_t *)elements)[index] = (uint8_t)number.integer) == number.integer && number.is_integer;
  case NNCC_BOOL: return (((uint8_t *)elements)[index] = number.integer != 0) == number.integer && number.is_integer;
  }
  return false;
}
