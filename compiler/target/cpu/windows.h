// A convolution's windows, as a CPU's cost model and emitters see them.
#ifndef NNCC_TARGET_CPU_WINDOWS_H
#define NNCC_TARGET_CPU_WINDOWS_H

#include "schedule/kernel.h"

// The window along which an image is densest in memory, or NULL.
static inline const DerivedAxis *last_window(const Kernel *kernel) {
  return kernel->derived_count ? &kernel->derived[kernel->derived_count - 1] : NULL;
}

// As in a transposed convolution, or the gradient of an image: the results are the window's inputs.
static inline bool is_transposed_window(const DerivedAxis *window) { return window->summed_scale < 0; }

// As the gradient of a convolution's weight does.
static inline bool sums_pixels(const Kernel *kernel) {
  return kernel->derived_count && last_window(kernel)->tap == last_window(kernel)->kept;
}

// The operand, LEFT or RIGHT, that the window's derived axis indexes.
static inline int windowed_side(const Kernel *kernel, const DerivedAxis *window) {
  const Access *left = kernel->anchor->operands[LEFT]->access, *right = kernel->anchor->operands[RIGHT]->access;
  if (left->dim[window->axis] != NONE || right->dim[window->axis] != NONE)
    return left->dim[window->axis] != NONE ? LEFT : RIGHT;
  return left->dim[window->summed] != NONE ? RIGHT : LEFT; // an image of one pixel
}

// The pairs of a kept and a summed index that meet an element of the image.
int64_t count_window_terms(const Kernel *kernel, const DerivedAxis *derived);

// Turns the windows that need no bounds checks into plain strides, where that is better.
void flatten_windows(Schedule *schedule);

#endif
