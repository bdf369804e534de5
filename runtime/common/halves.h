// The two 16-bit floats, IEEE binary16 and bfloat16, as bits. Nothing here needs the maths library.
#ifndef NNCC_RUNTIME_COMMON_HALVES_H
#define NNCC_RUNTIME_COMMON_HALVES_H

#include <stdint.h>

// The formats differ only in how many of their bits are the fraction, which is the value of each name.
typedef enum { HALF_F16 = 10, HALF_BF16 = 7 } HalfFormat;

double widen_half(HalfFormat format, uint16_t bits);

// Rounds once, to nearest with ties to even, in any float mode. A value that is too large gives an infinity.
uint16_t narrow_to_half(HalfFormat format, double value);

#endif
