// Short rows are bound by the cost of calling memcpy, so they are moved inline. Long rows are bound by cache misses
// that the processor cannot foresee, so they are prefetched.
#include "gather.h"

#include <string.h>

enum {
  CACHE_LINE = 64,
  INTO_L2 = 2, // which can await more lines at once than L1
  ROWS_AHEAD = 8,
  PREFETCHED_BYTES = 4096 // further into a row, the hardware prefetcher takes over
};

// Moves a row as a first and a last piece, which may overlap or coincide. `piece` is a constant.
__attribute__((always_inline)) static inline void gather_in_pieces(char *to, const char *from, size_t row_bytes,
                                                                   const uint32_t *order, int64_t count, size_t piece) {
  if (row_bytes == piece) {
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * piece, from + order[i] * piece, piece);
    return;
  }
  size_t last = row_bytes - piece;
  for (int64_t i = 0; i < count; i++, to += row_bytes) {
    const char *row = from + order[i] * row_bytes;
    memcpy(to, row, piece);
    memcpy(to + last, row + last, piece);
  }
}

static void gather_long_rows(char *to, const char *from, size_t row_bytes, const uint32_t *order, int64_t count) {
  size_t prefetched = row_bytes < PREFETCHED_BYTES ? row_bytes : PREFETCHED_BYTES;
  for (int64_t i = -ROWS_AHEAD; i < count; i++) {
    if (i + ROWS_AHEAD < count)
      for (size_t at = 0; at < prefetched; at += CACHE_LINE)
        __builtin_prefetch(from + order[i + ROWS_AHEAD] * row_bytes + at, 0, INTO_L2);
    if (i >= 0)
      memcpy(to + i * row_bytes, from + order[i] * row_bytes, row_bytes);
  }
}

void gather_rows(char *to, const char *from, size_t row_bytes, const uint32_t *order, int64_t count) {
  if (row_bytes > 64)
    gather_long_rows(to, from, row_bytes, order, count);
  else if (row_bytes >= 32)
    gather_in_pieces(to, from, row_bytes, order, count, 32);
  else if (row_bytes >= 16)
    gather_in_pieces(to, from, row_bytes, order, count, 16);
  else if (row_bytes >= 8)
    gather_in_pieces(to, from, row_bytes, order, count, 8);
  else if (row_bytes >= 4)
    gather_in_pieces(to, from, row_bytes, order, count, 4);
  else if (row_bytes >= 2)
    gather_in_pieces(to, from, row_bytes, order, count, 2);
  else if (row_bytes == 1)
    gather_in_pieces(to, from, row_bytes, order, count, 1);
}
