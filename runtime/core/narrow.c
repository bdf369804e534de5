// Works a line of the last dimension at a time, in IEEE 754's float mode whatever the caller's is.
#include "narrow.h"

#include "common/quantize.h"
#include "platform/float_mode.h"

#include <math.h>
#include <string.h>

enum { HALF_BITS = 16 };

const char *storage_name(int storage) {
  return storage == NNCC_ABI_AS_I8 ? "i8" : storage == NNCC_ABI_AS_F16 ? "f16" : "bf16";
}

static uint32_t bits_at(const void *values, int64_t index) {
  uint32_t bits = 0;
  memcpy(&bits, (const char *)values + index * sizeof bits, sizeof bits);
  return bits;
}

static float from_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float value_at(const void *values, int64_t index) { return from_bits(bits_at(values, index)); }
static float from_bf16(uint16_t bits) { return from_bits((uint32_t)bits << HALF_BITS); }

size_t find_unstorable(int storage, const void *values, size_t count) {
  // As bits: the least magnitudes that round to infinity, and one whose scale surely does not overflow.
  static const uint32_t limits[] = {
      [NNCC_ABI_AS_F16] = 0x477ff000, [NNCC_ABI_AS_BF16] = 0x7f7f8000, [NNCC_ABI_AS_I8] = 0x7f7e0001};
  const uint32_t infinity = 0x7f800000;
  for (size_t i = 0; i < count; i++) {
    uint32_t magnitude = bits_at(values, (int64_t)i) & INT32_MAX;
    if (magnitude >= limits[storage] && (magnitude < infinity || storage == NNCC_ABI_AS_I8))
      return i;
  }
  return count;
}

typedef struct {
  int storage;
  int64_t first, length; // among the box's elements
  uint16_t *scales;
  int64_t scale_stride;
} Line;

typedef void LineWork(const Line *line, void *to, const void *from);

static void for_each_line(const NarrowBox *box, LineWork *work, void *to, const void *from) {
  FloatMode callers_mode = enter_ieee_mode();
  int last = box->rank - 1;
  Line line = {box->storage, .length = box->shape.dims[last], .scale_stride = box->scale_strides.dims[last]};
  Dims position = {0};
  do {
    line.scales = box->scales ? box->scales + offset_of(last, position.dims, box->scale_strides.dims) : NULL;
    work(&line, to, from);
    line.first += line.length;
  } while (next_position(last, box->shape.dims, position.dims));
  set_float_mode(callers_mode);
}

static void measure_line(const Line *line, void *unused, const void *values) {
  (void)unused;
  for (int64_t i = 0; i < line->length; i++) {
    uint16_t *scale = &line->scales[i * line->scale_stride];
    float magnitude = fabsf(value_at(values, line->first + i));
    if (magnitude > MAX_QUANTIZED * from_bf16(*scale))
      *scale = narrow_to_half(HALF_BF16, channel_scale(magnitude));
  }
}

// Published weights are often bfloat16 already.
static uint16_t to_bf16(uint32_t bits) {
  return (uint16_t)bits ? narrow_to_half(HALF_BF16, from_bits(bits)) : (uint16_t)(bits >> HALF_BITS);
}

static void narrow_line(const Line *line, void *stored, const void *values) {
  for (int64_t i = 0, at = line->first; i < line->length; i++, at++)
    if (line->storage == NNCC_ABI_AS_I8)
      ((int8_t *)stored)[at] = quantize(value_at(values, at), from_bf16(line->scales[i * line->scale_stride]));
    else if (line->storage == NNCC_ABI_AS_F16)
      ((uint16_t *)stored)[at] = narrow_to_half(HALF_F16, value_at(values, at));
    else
      ((uint16_t *)stored)[at] = to_bf16(bits_at(values, at));
}

static void widen_line(const Line *line, void *values, const void *stored) {
  for (int64_t i = 0, at = line->first; i < line->length; i++, at++) {
    float value = 0;
    if (line->storage == NNCC_ABI_AS_I8)
      value = (float)((const int8_t *)stored)[at] * from_bf16(line->scales[i * line->scale_stride]);
    else if (line->storage == NNCC_ABI_AS_F16)
      value = (float)widen_half(HALF_F16, ((const uint16_t *)stored)[at]);
    else
      value = from_bf16(((const uint16_t *)stored)[at]);
    memcpy((char *)values + at * sizeof value, &value, sizeof value);
  }
}

void raise_scales(const NarrowBox *box, const void *values) { for_each_line(box, measure_line, NULL, values); }

void narrow_values(const NarrowBox *box, void *stored, const void *values) {
  for_each_line(box, narrow_line, stored, values);
}

void widen_values(const NarrowBox *box, void *values, const void *stored) {
  for_each_line(box, widen_line, values, stored);
}
