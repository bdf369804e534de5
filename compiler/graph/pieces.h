// A reduction over all but the channels of some images goes piece by piece, and then over the pieces. A piece is likely
// to be contiguous in memory and to fit in cache, and there are enough of them for every thread.
#ifndef NNCC_GRAPH_PIECES_H
#define NNCC_GRAPH_PIECES_H

#include "graph/shape.h"

// The reduced dimension that counts the pieces. Those are small images if there are many, and otherwise lines. With no
// dimension after the channels, it is the outermost one.
static inline int dim_of_pieces(const Shape *shape, Bits reduced) {
  enum { MANY_IMAGES = 8, SMALL_IMAGE_ELEMENTS = 1 << 17 };
  Bits kept = wide_dims(shape) & ~reduced, pixels = reduced & ~bits_below(last_bit(kept) + 1);
  int64_t images = shape->dims[0].size;
  bool by_image = has_bit(reduced, 0) && images >= MANY_IMAGES && element_count(shape) / images <= SMALL_IMAGE_ELEMENTS;
  return __builtin_ctz(pixels && !by_image ? pixels : reduced);
}

// Its place in the results of the pieces.
static inline int dim_among_results(int dim, Bits reduced) { return __builtin_popcount(bits_below(dim) & ~reduced); }

#endif
