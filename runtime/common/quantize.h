// Symmetric 8-bit quantization. The weights of a channel are whole numbers from -127 to 127, times one scale.
//
// A scale is a bfloat16, so each product with it is exact in f32, and the largest weight of a channel is still 127
// scales. Quantizing the same weights again therefore changes nothing. Rounding must be to nearest.
#ifndef NNCC_RUNTIME_COMMON_QUANTIZE_H
#define NNCC_RUNTIME_COMMON_QUANTIZE_H

#include "halves.h"

#include <float.h>

enum { MAX_QUANTIZED = 127 };

// From the largest magnitude in the channel. Generated code would flush a denormal, so that is 0.
static inline float channel_scale(float largest) {
  float scale = largest / MAX_QUANTIZED;
  return scale < FLT_MIN ? 0 : (float)widen_half(HALF_BF16, narrow_to_half(HALF_BF16, scale));
}

// To nearest, with ties to even. It saturates, and NaN gives 0.
static inline int8_t round_to_i8(float x) {
  const float whole = 0x1.8p23F; // the sum has no fraction bits
  x = x > MAX_QUANTIZED ? MAX_QUANTIZED : x < -MAX_QUANTIZED ? -MAX_QUANTIZED : x;
  return (int8_t)(x == x ? (x + whole) - whole : 0);
}

static inline int8_t quantize(float weight, float scale) { return round_to_i8(scale == 0 ? 0 : weight / scale); }

#endif
