// Window flattening: a window that never leaves its image is only a pair of strides.
//
//   before:  y[o] = sum over t of x[i] * w[t],   where i = 4 o + t, if that is inside x
//   after:   y[o] = sum over t of x[4 o + t] * w[t]
//
// A 1 by 1 convolution or a patch embedding is then a matrix product. Pixels and taps become ordinary axes, which may
// collapse into one, or be put in the lanes of a vector when there are too few channels to fill it.
//
// A transposed convolution, such as a strided one's gradient, is first split into phases (polyphase decomposition):
//
//   before:  x[i] = sum over t of y[(i - t) / 4] * w[t],   where that is a whole number
//   after:   x[4 j + p] = sum over u of y[j - u] * w[4 u + p]
#include "target/cpu/windows.h"

#include <string.h>

// This undoes derive_axis.
int64_t count_window_terms(const Kernel *kernel, const DerivedAxis *derived) {
  int64_t derived_size = axis_size(kernel, derived->axis), pixels = axis_size(kernel, image_axis(derived));
  int64_t taps = axis_size(kernel, derived->tap);
  if (is_transposed_window(derived)) {
    Window window = {
        .stride = (int)derived->divisor, .dilation = (int)-derived->summed_scale, .padding = (int)derived->offset};
    return count_taps_inside(&window, pixels, derived_size, taps);
  }
  bool keeps_tap = derived->tap == derived->kept;
  Window window = {.stride = (int)(keeps_tap ? derived->summed_scale : derived->kept_scale),
                   .dilation = (int)(keeps_tap ? derived->kept_scale : derived->summed_scale),
                   .padding = (int)-derived->offset};
  return count_taps_inside(&window, derived_size, pixels, taps);
}

static bool stays_inside(const Kernel *kernel, const DerivedAxis *window) {
  if (window->divisor > 1 || window->offset < 0 || (window->summed_scale < 0 && axis_size(kernel, window->summed) > 1))
    return false; // strides and starts are never negative
  int64_t summed_scale = max_of(window->summed_scale, 1);
  Dim ends = add_dims(scale_dim(kernel->axes[window->kept], window->kept_scale),
                      scale_dim(kernel->axes[window->summed], summed_scale));
  return greatest_excess(ends, kernel->axes[window->axis]) + window->offset < window->kept_scale + summed_scale;
}

static bool has_few_channels(const Processor *processor, const Kernel *kernel) {
  int64_t widest = 1;
  FOR_EACH_BIT (axis, outer_axes(kernel) & ~window_axes(kernel))
    widest = max_of(widest, axis_size(kernel, axis));
  return 2 * widest < processor->lanes;
}

// Where windows overlap, a sliding tile (sliding.h) loads each element once for all of them. That is worth more than a
// choice of axes, unless no other axis fills half a vector.
static bool is_better_flat(const Processor *processor, const Kernel *kernel, const DerivedAxis *window) {
  int64_t stride = window->tap == window->kept ? window->summed_scale : max_of(window->kept_scale, window->divisor);
  return axis_size(kernel, window->tap) <= stride || has_few_channels(processor, kernel);
}

static bool has_whole_phases(const Kernel *kernel, const DerivedAxis *window) {
  int64_t stride = window->divisor;
  return stride > 1 && window->summed_scale == -1 && window->offset % stride == 0 && kernel->axis_count < PICKED_AXIS &&
         fixed_factor(kernel->axes[window->tap]) % stride == 0 &&
         fixed_factor(kernel->axes[window->kept]) % stride == 0;
}

// The axis counts whole strides from now on, and `phase` the rest.
static void split_axis(Kernel *kernel, int axis, int phase) {
  kernel->axes[axis].size /= axis_size(kernel, phase);
  const AccessList *lists[] = {&kernel->reads, &kernel->writes};
  for (int i = 0; i < COUNT_OF(lists); i++)
    FOR_EACH (access, *lists[i])
      if (access->dim[axis] != NONE) {
        access->dim[phase] = access->dim[axis];
        access->step[phase] = access->step[axis];
        access->step[axis] *= axis_size(kernel, phase);
        if (axis_size(kernel, axis) == 1)
          access->dim[axis] = NONE;
      }
}

static void split_phases(Kernel *kernel, DerivedAxis *window) {
  int phase = kernel->axis_count++;
  kernel->axes[phase] = fixed_dim(window->divisor);
  split_axis(kernel, window->kept, phase);
  split_axis(kernel, window->tap, phase);
  window->offset /= window->divisor;
  window->divisor = 1;
}

static void follow(Access *access, const DerivedAxis *window, int axis, int64_t scale) {
  access->dim[axis] = access->dim[window->axis];
  access->step[axis] = access->step[window->axis] * scale;
}

static void flatten(Kernel *kernel, int index) {
  DerivedAxis *window = &kernel->derived[index];
  Access *image = kernel->anchor->operands[windowed_side(kernel, window)]->access;
  if (image->dim[window->axis] != NONE) {
    if (axis_size(kernel, window->kept) > 1)
      follow(image, window, window->kept, window->kept_scale);
    if (axis_size(kernel, window->summed) > 1)
      follow(image, window, window->summed, window->summed_scale);
    image->start[image->dim[window->axis]] += image->step[window->axis] * window->offset;
    image->dim[window->axis] = NONE;
    image->step[window->axis] = 0;
  }
  kernel->axes[window->axis] = fixed_dim(1);
  memmove(window, window + 1, (size_t)(--kernel->derived_count - index) * sizeof *window);
  memset(&kernel->derived[kernel->derived_count], 0, sizeof *window); // kernels are compared as memory
}

void flatten_windows(Schedule *schedule) {
  const Processor *processor = schedule->processor;
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps) {
      bool is_better[MAX_WINDOWS] = {0};
      for (int i = 0; i < kernel->derived_count; i++)
        is_better[i] = is_better_flat(processor, kernel, &kernel->derived[i]);
      for (int i = kernel->derived_count - 1; i >= 0; i--) {
        DerivedAxis *window = &kernel->derived[i];
        if (has_whole_phases(kernel, window) && choose_whether(processor->chooser, UNTUNED, is_better[i]))
          split_phases(kernel, window);
        if (stays_inside(kernel, window) && choose_whether(processor->chooser, UNTUNED, is_better[i]))
          flatten(kernel, i);
      }
    }
}
