#include "target/cpu/sliding.h"

#include "target/cpu/windows.h"

#include <string.h>

typedef struct {
  int64_t least, most;
} Interval;

// The first index of each strip of this length, times `scale`. Only the last strip is shorter than `step`; a dynamic
// axis may have it anywhere.
static Interval scaled_starts(Dim axis, int64_t step, int64_t length, int64_t scale) {
  int64_t boundary = axis.size - axis.size % step;
  Interval starts = length == step     ? (Interval){0, boundary - step}
                    : is_dynamic(axis) ? (Interval){0, axis.size - length}
                                       : (Interval){boundary, boundary};
  return scale < 0 ? (Interval){starts.most * scale, starts.least * scale}
                   : (Interval){starts.least * scale, starts.most * scale};
}

static Interval find_origins(const Kernel *kernel, Slide slide) {
  const DerivedAxis *window = last_window(kernel);
  const Tile *tile = &config_of(kernel)->tile;
  Interval rows = scaled_starts(kernel->axes[window->kept], tile->rows, slide.rows, window->kept_scale);
  Interval terms = scaled_starts(kernel->axes[window->summed], tile->terms, slide.terms, window->summed_scale);
  return (Interval){(rows.least + terms.least) / window->divisor, (rows.most + terms.most) / window->divisor};
}

static SlideElement *element_at(Arena *arena, SlideElements *elements, int64_t place) {
  int at = 0;
  while (at < elements->count && elements->items[at].place < place)
    at++;
  if (at < elements->count && elements->items[at].place == place)
    return &elements->items[at];
  PUSH(arena, *elements, (SlideElement){0});
  SlideElement *element = &elements->items[at];
  memmove(element + 1, element, (size_t)(elements->count - 1 - at) * sizeof *element);
  element->place = place;
  memset(element->term, NONE, sizeof element->term);
  return element;
}

SlideElements list_slide_elements(Arena *arena, const Kernel *kernel, Slide slide) {
  const DerivedAxis *window = last_window(kernel);
  Dim image = kernel->axes[window->axis];
  Interval origins = find_origins(kernel, slide);
  SlideElements elements = {0};
  for (int row = 0; row < slide.rows; row++)
    for (int term = 0; term < slide.terms; term++) {
      int64_t scaled = row * window->kept_scale + term * window->summed_scale + window->offset;
      int64_t place = scaled / window->divisor;
      if (scaled % window->divisor || origins.most + place < 0 || origins.least + place >= image.size)
        continue;
      SlideElement *element = element_at(arena, &elements, place);
      element->may_be_outside = origins.least + place < 0 || origins.most + place >= least_size(image);
      element->term[row] = (int8_t)term;
    }
  return elements;
}

// Tiles and strips start where this division is exact (tiling.c).
LLVMValueRef slide_origin(Emitter *e, const Point *point) {
  Ir *ir = e->ir;
  const DerivedAxis *window = last_window(e->kernel);
  LLVMValueRef rows = index_times(ir, index_at(e, point, window->kept), window->kept_scale);
  LLVMValueRef scaled = index_add(ir, rows, index_times(ir, index_at(e, point, window->summed), window->summed_scale));
  return LLVMBuildExactSDiv(ir->builder, scaled, ir_index(ir, window->divisor), "");
}
