// Read as integers, the magnitudes of a format count up from zero through the subnormals and each exponent to infinity.
// So a carry out of the fraction raises the exponent, as it should.
#include "halves.h"

#include "arithmetic.h"

#include <math.h>
#include <string.h>

enum { SIGN = 0x8000, DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

static unsigned infinity_bits(int fraction_bits) { return SIGN - (1U << fraction_bits); }

// That of the least normal number: -14 or -126.
static int least_exponent(int fraction_bits) { return 2 - (1 << (14 - fraction_bits)); }

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS;
  double power = 0;
  memcpy(&power, &bits, sizeof power);
  return power;
}

double widen_half(HalfFormat format, uint16_t bits) {
  int fraction_bits = (int)format, magnitude = bits % SIGN, infinity = (int)infinity_bits(fraction_bits);
  int above_least = MAX((magnitude >> fraction_bits) - 1, 0), significand = magnitude - (above_least << fraction_bits);
  double value = significand * power_of_two(least_exponent(fraction_bits) + above_least - fraction_bits);
  if (magnitude >= infinity)
    value = magnitude == infinity ? INFINITY : NAN;
  return bits & SIGN ? -value : value;
}

uint16_t narrow_to_half(HalfFormat format, double value) {
  int fraction_bits = (int)format;
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  uint64_t sign = bits >> 48 & SIGN, infinity = infinity_bits(fraction_bits), one = UINT64_C(1) << DOUBLE_FRACTION_BITS;
  if (isnan(value))
    return sign | infinity | 1U << (fraction_bits - 1);
  int above_least = (int)(bits << 1 >> (DOUBLE_FRACTION_BITS + 1)) - DOUBLE_BIAS - least_exponent(fraction_bits);
  int dropped = MIN(DOUBLE_FRACTION_BITS - fraction_bits + MAX(-above_least, 0), 63);
  uint64_t significand = one | (bits & (one - 1));
  significand += (UINT64_C(1) << (dropped - 1)) - 1 + (significand >> dropped & 1);
  uint64_t magnitude = ((uint64_t)MAX(above_least, 0) << fraction_bits) + (significand >> dropped);
  return sign | MIN(magnitude, infinity);
}
