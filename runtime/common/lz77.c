// The packer is greedy. Its table has the last place of each hash of SHORTEST_MATCH bytes.
#include "lz77.h"

#include <string.h>

enum { SHORTEST_MATCH = 6, DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };

static uint8_t *put_number(uint8_t *to, size_t number) {
  for (; number >= MORE_DIGITS; number >>= DIGIT_BITS)
    *to++ = (uint8_t)(number | MORE_DIGITS);
  *to++ = (uint8_t)number;
  return to;
}

static uint8_t *put_literals(uint8_t *to, const char *literals, size_t count) {
  return (uint8_t *)memcpy(put_number(to, count), literals, count) + count;
}

static uint32_t *entry_for(uint32_t *table, const char *text) {
  uint64_t key = 0;
  for (int i = 0; i < SHORTEST_MATCH; i++)
    key = key << 8 | (uint8_t)text[i];
  return &table[(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % LZ77_TABLE_ENTRIES]; // Fibonacci hashing
}

size_t lz77_pack(uint8_t *packed, const char *text, size_t bytes, uint32_t *table) {
  uint8_t *to = packed;
  size_t done = 0;
  for (size_t at = 0; at + SHORTEST_MATCH <= bytes; at++) {
    uint32_t *entry = entry_for(table, text + at);
    size_t earlier = *entry, length = 0;
    *entry = (uint32_t)at;
    while (at >= done && earlier < at && at + length < bytes && text[earlier + length] == text[at + length])
      length++;
    if (length >= SHORTEST_MATCH) {
      to = put_number(put_number(put_literals(to, text + done, at - done), length), at - earlier);
      done = at + length;
    }
  }
  return (size_t)(put_literals(to, text + done, bytes - done) - packed);
}

// UINT64_MAX if it is cut short, or too long.
static uint64_t take_number(const uint8_t **from, const uint8_t *end) {
  uint64_t number = 0;
  for (int shift = 0; *from < end && shift < 64; shift += DIGIT_BITS) {
    uint8_t digit = *(*from)++;
    number |= (uint64_t)(digit % MORE_DIGITS) << shift;
    if (digit < MORE_DIGITS)
      return number;
  }
  return UINT64_MAX;
}

bool lz77_unpack(char *text, size_t bytes, const uint8_t *packed, size_t packed_bytes) {
  const uint8_t *end = packed + packed_bytes;
  for (size_t done = 0;;) {
    uint64_t count = take_number(&packed, end);
    if (count > (size_t)(end - packed) || count > bytes - done)
      return false;
    memcpy(text + done, packed, count);
    packed += count;
    done += count;
    if (packed == end)
      return done == bytes;
    uint64_t length = take_number(&packed, end), distance = take_number(&packed, end);
    if (length > bytes - done || distance == 0 || distance > done)
      return false;
    for (; length > 0; length--, done++) // a match may overlap itself
      text[done] = text[done - distance];
  }
}
