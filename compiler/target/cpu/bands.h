// Tile-and-fuse: a convolution takes turns with the passes around it, a strip of lines at a time.
//
//   before:  y = apply a norm to x;   z = convolve y;   the statistics of each line of z
//   after:   for each strip:  the lines of y that it needs;   its lines of z;   their statistics
//
// The passes then find their operands in cache. A gradient has the same shape: a norm's, a convolution's, and the sums
// for the norm before that. Small images take the place of lines, so that a strip is a few whole images.
//
// Each strip reads the weight again. So where that is heavy, or the lines are few, a strip has only a block of the
// output channels, for as many lines as fit. There is then no leader, since each block needs the whole image.
//
// The centre of a band may also be a row kernel that stores much, such as a pool's gradient before a norm's sums.
#ifndef NNCC_TARGET_CPU_BANDS_H
#define NNCC_TARGET_CPU_BANDS_H

#include "schedule/horizontal_fusion.h"
#include "target/cpu/entries.h"
#include "target/cpu/winograd.h"

// Makes each band a horizontal group: perhaps a leader, then its centre, and then a follower.
void form_bands(Schedule *schedule);

// The window that slides along those lines of a convolution, or NULL.
static inline const DerivedAxis *window_along(const Kernel *kernel, int axis) {
  return kernel->derived_count && kernel->derived[0].kept == axis ? &kernel->derived[0] : NULL;
}

// A strip starts at a multiple of this many lines.
static inline int64_t strip_unit(const Kernel *kernel, int axis) {
  return kernel->plan.method == PLAN_WINOGRAD && window_along(kernel, axis) ? PATCH_SIDE : 1;
}

static inline int64_t count_channel_blocks(const Kernel *kernel) {
  return kernel->strip.channels ? divide_up(axis_size(kernel, kernel->plan.vector_axis), kernel->strip.channels) : 1;
}

// Restricts a kernel's loops to the strip that its function is given.
void restrict_to_strip(Emitter *e, LLVMValueRef function);

// Replaces the calls of a band's kernels. The centre's then runs them all, and the others do nothing.
void emit_band(Ir *ir, HorizontalGroup band, KernelCall *calls, int64_t workspace_bytes);

#endif
