// Sliding tiles. If a tile's rows are neighbours along a window, they read the same elements at different terms of the
// sum. So the tile takes several terms at a time, and loads each element once. With 3 rows and 3 terms:
//
//   y0 += x0 w0
//   y0 += x1 w1;   y1 += x1 w0
//   y0 += x2 w2;   y1 += x2 w1;   y2 += x2 w0
//                  y1 += x3 w2;   y2 += x3 w1
//                                 y2 += x4 w2
//
// In a weight's gradient, the rows are taps and the terms are pixels. An element that is outside the image in some
// tiles is masked to zero in those, so that all tiles have the same code.
#ifndef NNCC_TARGET_CPU_SLIDING_H
#define NNCC_TARGET_CPU_SLIDING_H

#include "target/cpu/config.h"

// A tile at a strip of its terms. At the ends of the axes, they have fewer than the configuration's.
typedef struct {
  int rows, terms;
} Slide;

// An element of the image that a slide reads.
typedef struct {
  int64_t place; // from the one that `slide_origin` gives
  bool may_be_outside;
  int8_t term[MAX_TILE_ROWS]; // at which each row reads it, or NONE
} SlideElement;

typedef LIST(SlideElement) SlideElements;

// In the order of their places.
SlideElements list_slide_elements(Arena *arena, const Kernel *kernel, Slide slide);

// The index from which places count, for the slide whose first row and term the point has.
LLVMValueRef slide_origin(Emitter *e, const Point *point);

#endif
