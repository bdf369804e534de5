// LZ77 compression. The packed form repeats this, and ends after a run of literals:
//
//   the number of literal bytes; those bytes; the length of a match; how far back it starts
//
// Numbers are LEB128. So "abcdefabcdefabcdef!" is 6 "abcdef" 12 6, 1 "!".
#ifndef NNCC_RUNTIME_COMMON_LZ77_H
#define NNCC_RUNTIME_COMMON_LZ77_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LZ77_TABLE_ENTRIES = 1 << 16 };

// `packed` has room for lz77_bound(bytes), and `table` is zeroed. Gives the packed size. `bytes` is below 2^32.
static inline size_t lz77_bound(size_t bytes) { return 2 * bytes + 1; }
size_t lz77_pack(uint8_t *packed, const char *text, size_t bytes, uint32_t *table);

// False unless the packed form is sound, and gives exactly `bytes`.
bool lz77_unpack(char *text, size_t bytes, const uint8_t *packed, size_t packed_bytes);

#endif
