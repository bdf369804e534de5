// Integers must be equal. Floats are judged against their tensor's largest, since a sum's rounding error follows its
// terms and not its result. A variable is judged by its change, so that a large value cannot hide a wrong update.
#include "agreement.h"

#include "common/halves.h"

#include <float.h>
#include <math.h>

// Sums of up to 2^13 terms in two orders differ by about sqrt(2^13) * 2^-24 = 5e-6 of their terms' size. A step
// chains several, and Adam divides one by another.
static const double computed_tolerance = 1e-4;
// Each step also rounds the variable itself: up to twice, by half a unit, on each side.
static const double stored_tolerance = 2 * FLT_EPSILON;
// At 16 bits, sums that differ in their last f32 place can round to neighbours 2^-10 or 2^-7 apart. That takes a few of
// the next layer's values across a ReLU's zero, and Adam then moves single weights quite differently. Only the
// tensor as a whole stays close, so there the root mean squares are compared.
static const double rounded_tolerance = 0.05;

static double element(nncc_type type, const void *data, int64_t index) {
  switch (type) {
  case NNCC_F32: return ((const float *)data)[index];
  case NNCC_F16: return widen_half(HALF_F16, ((const uint16_t *)data)[index]);
  case NNCC_BF16: return widen_half(HALF_BF16, ((const uint16_t *)data)[index]);
  case NNCC_I32: return ((const int32_t *)data)[index];
  case NNCC_I64: return (double)((const int64_t *)data)[index];
  case NNCC_U8:
  case NNCC_BOOL: break;
  }
  return ((const uint8_t *)data)[index];
}

static bool is_float(nncc_type type) { return type == NNCC_F32 || type == NNCC_F16 || type == NNCC_BF16; }

// The size of a tensor so far, with one more element: the largest, or the root of the sum of squares.
static double with_element(Comparison comparison, double size, double value) {
  return comparison.is_rounded ? hypot(size, value) : fmax(size, fabs(value));
}

static double allowed_difference(Comparison comparison) {
  nncc_type type = comparison.tensor->type;
  if (!is_float(type))
    return 0;
  double value = 0, change = 0;
  for (int64_t k = 0; k < comparison.count; k++) {
    double expected = element(type, comparison.expected, k);
    value = with_element(comparison, value, expected);
    change = with_element(comparison, change, expected - (comparison.before ? element(type, comparison.before, k) : 0));
  }
  double tolerance = comparison.is_rounded ? rounded_tolerance : computed_tolerance;
  return tolerance * change + stored_tolerance * (double)comparison.steps * value + FLT_MIN;
}

// A value that is not finite never agrees: two runs that both overflow have shown nothing.
static double share_at(Comparison comparison, int64_t index, double allowed) {
  nncc_type type = comparison.tensor->type;
  if (type == NNCC_I64) // a double would drop its low bits
    return ((const int64_t *)comparison.expected)[index] == ((const int64_t *)comparison.actual)[index] ? 0 : INFINITY;
  double distance = fabs(element(type, comparison.expected, index) - element(type, comparison.actual, index));
  if (distance == 0)
    return 0;
  return isfinite(distance) && allowed > 0 ? distance / allowed : INFINITY;
}

void find_worst(Comparison comparison, Difference *worst) {
  const nncc_tensor_info *tensor = comparison.tensor;
  double allowed = allowed_difference(comparison), total = 0, largest = 0;
  int64_t furthest = 0;
  for (int64_t k = 0; k < comparison.count; k++) {
    double share = share_at(comparison, k, allowed);
    total = with_element(comparison, total, share);
    if (share > largest)
      largest = share, furthest = k;
  }
  if (total > worst->share)
    *worst = (Difference){total, tensor->name, furthest, element(tensor->type, comparison.expected, furthest),
                          element(tensor->type, comparison.actual, furthest)};
}
