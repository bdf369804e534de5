// Works on bits, so that no float mode matters, and with no early exit, so that the loops are vectorized.
#include "finite.h"

#include "roles.h"

#include <string.h>

// As the top bits of a word. bf16 has the same as f32.
enum { F32_INFINITY = 0x7f800000, F16_INFINITY = 0x7c000000 };

// Elements are moved to the top of a word, where all three types have their sign.
static inline uint32_t word_at(const char *element, size_t width) {
  uint32_t word = 0;
  memcpy(&word, element, width);
  return word << (32 - 8 * width);
}

// A mask or a best score so far may well be infinite. A mask may also be a frozen parameter, whose infinity is
// negative.
static inline const char *scan(const nncc_tensor_info *variable, const char *values, size_t width, uint32_t infinity) {
  const uint32_t sign = 0x80000000U, ignored = variable->role == NNCC_ROLE_PARAMETER ? sign : 0;
  uint32_t has_nan = 0, has_infinity = 0;
  for (size_t i = 0; i < variable->bytes / width; i++) {
    uint32_t word = word_at(values + i * width, width);
    has_nan |= (word & ~sign) > infinity;
    has_infinity |= (word & ~ignored) == infinity;
  }
  return has_nan ? "NaN" : has_infinity && is_parameter(variable) ? "infinity" : NULL;
}

const char *find_not_finite(const nncc_tensor_info *variable, const void *values) {
  switch (variable->type) {
  case NNCC_F32: return scan(variable, values, sizeof(float), F32_INFINITY);
  case NNCC_BF16: return scan(variable, values, sizeof(uint16_t), F32_INFINITY);
  case NNCC_F16: return scan(variable, values, sizeof(uint16_t), F16_INFINITY);
  default: return NULL;
  }
}
