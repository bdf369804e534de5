// Loop bounds in place of bounds checks. For i = o + t - 1, in an image of n elements:
//
//   before:  for t in 0..3:   if 0 <= i < n:   body
//   after:   for t in max(1 - o, 0)..min(n + 1 - o, 3):   body
//
// In the gradient of a strided convolution, only every stride-th tap meets a pixel, and the loop skips the others.
#include "target/cpu/window_loops.h"

#include "codegen/arithmetic.h"
#include "target/cpu/loops.h"
#include "target/cpu/windows.h"

// How many steps it takes to cover a distance, which may be negative.
static LLVMValueRef count_steps(Ir *ir, LLVMValueRef distance, int64_t step) {
  return index_over(ir, index_plus(ir, index_max(ir, distance, ir_index(ir, 0)), step - 1), step);
}

// Where term 0 falls, before the division.
static LLVMValueRef first_place(Emitter *e, const Point *point, const DerivedAxis *window) {
  return index_plus(e->ir, index_times(e->ir, index_at(e, point, window->kept), window->kept_scale), window->offset);
}

static Range terms_inside(Emitter *e, const Point *point, const DerivedAxis *window) {
  Ir *ir = e->ir;
  LLVMValueRef first = first_place(e, point, window), size = size_now(e, e->kernel->axes[window->axis]);
  LLVMValueRef last = index_times(ir, index_plus(ir, size, -1), window->divisor);
  bool ascends = !is_transposed_window(window);
  int64_t step = ascends ? window->summed_scale : -window->summed_scale;
  LLVMValueRef to_enter = ascends ? negate(ir, first) : subtract(ir, first, last);
  LLVMValueRef to_leave = index_plus(ir, ascends ? subtract(ir, last, first) : first, 1);
  Range range = range_of(e, window->summed);
  return (Range){index_max(ir, range.begin, count_steps(ir, to_enter, step)),
                 index_min(ir, range.end, count_steps(ir, to_leave, step))};
}

static void emit_ascending(Emitter *e, const Point *from, const WindowLoop *loop, Range terms, int copies) {
  const DerivedAxis *window = loop->window;
  Loop steps = begin_loop(e->ir, terms.begin, terms.end, copies);
  Point first = *from;
  first.index[window->summed] = steps.index;
  derive_index(e, &first, window);
  for (int copy = 0; copy < copies; copy++) {
    Point term = moved(e, &first, window->summed, copy);
    term.shift[window->axis] += copy * window->summed_scale;
    term.copy = copy;
    loop->body(e, &term, loop->context);
  }
  end_loop(e->ir, &steps);
}

// From the last tap to the first, so that the image is read in ascending order, which prefetchers follow.
static void emit_descending(Emitter *e, const Point *from, const WindowLoop *loop, Range taps) {
  Ir *ir = e->ir;
  const DerivedAxis *window = loop->window;
  int64_t step = window->summed_scale == -1 ? window->divisor : 1;
  LLVMValueRef last = index_plus(ir, taps.end, -1), place = subtract(ir, first_place(e, from, window), last);
  LLVMValueRef skipped = index_modulo(ir, subtract(ir, ir_index(ir, step), index_modulo(ir, place, step)), step);
  Loop steps = begin_loop(ir, skipped, subtract(ir, taps.end, taps.begin), step);
  Point term = *from;
  term.index[window->summed] = subtract(ir, last, steps.index);
  LLVMValueRef meets_a_pixel = derive_index(e, &term, window);
  Branch meets = begin_if(ir, step < window->divisor ? meets_a_pixel : NULL);
  loop->body(e, &term, loop->context);
  end_if(ir, meets);
  end_loop(ir, &steps);
}

void emit_window_loop(Emitter *e, const Point *from, WindowLoop loop) {
  Ir *ir = e->ir;
  Range terms = terms_inside(e, from, loop.window);
  if (is_transposed_window(loop.window)) {
    emit_descending(e, from, &loop, terms);
    return;
  }
  if (loop.copies > 1) {
    LLVMValueRef count = index_max(ir, subtract(ir, terms.end, terms.begin), ir_index(ir, 0));
    LLVMValueRef rest = index_add(ir, terms.begin, index_times(ir, index_over(ir, count, loop.copies), loop.copies));
    emit_ascending(e, from, &loop, (Range){terms.begin, rest}, loop.copies);
    terms.begin = rest;
  }
  emit_ascending(e, from, &loop, terms, 1);
}
