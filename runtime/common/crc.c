// Slicing-by-16: the remainder is linear in the bytes, so 16 of them are looked up at once, each in its own table.
#include "crc.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { SLICE = 16 };
#define POLYNOMIAL 0xedb88320U // with its lowest power in the highest bit

static uint32_t remainders[SLICE][256]; // [n][b] is that of the byte b followed by n zeros

static void tabulate(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t remainder = byte;
    for (int zeros = 0; zeros < SLICE; zeros++) {
      for (int bit = 0; bit < 8; bit++)
        remainder = remainder >> 1 ^ (remainder & 1 ? POLYNOMIAL : 0);
      remainders[zeros][byte] = remainder;
    }
  }
}

// It takes microseconds, so a thread that comes second spins.
static void tabulate_once(void) {
  static atomic_flag is_claimed = ATOMIC_FLAG_INIT;
  static atomic_bool is_done;
  while (!atomic_load(&is_done))
    if (!atomic_flag_test_and_set(&is_claimed)) {
      tabulate();
      atomic_store(&is_done, true);
    }
}

uint32_t extend_crc(uint32_t crc, const void *data, size_t bytes) {
  tabulate_once();
  const uint8_t *at = data;
  crc = ~crc;
  for (; bytes >= SLICE; at += SLICE, bytes -= SLICE) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (int b = SLICE - 1; b >= 0; b--) // the bytes that wait for the last slice come last
      next ^= remainders[SLICE - 1 - b][b < 4 ? at[b] ^ (uint8_t)(crc >> 8 * b) : at[b]];
    crc = next;
  }
  for (; bytes > 0; at++, bytes--)
    crc = crc >> 8 ^ remainders[0][*at ^ (uint8_t)crc];
  return ~crc;
}
