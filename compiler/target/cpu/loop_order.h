// The order of a kernel's loops.
#ifndef NNCC_TARGET_CPU_LOOP_ORDER_H
#define NNCC_TARGET_CPU_LOOP_ORDER_H

#include "target/cpu/tiling.h"

// The lane axis goes innermost, if it is among the axes.
int innermost_axis(const Kernel *kernel, Bits axes, int lane_axis);
int outermost_axis(const Kernel *kernel, Bits axes, int lane_axis);

// Fills `order`, outermost first, and returns the number of axes.
int order_summed_axes(const Kernel *kernel, int order[MAX_AXES]);

// Blocks and parts of a summed axis are multiples of this, so that its unrolled loop leaves no remainder inside them.
int64_t summed_step(const Processor *processor, const Kernel *kernel, int axis);

// The summed axes of no window. Those that stride over whole images, such as the batch, go outside the windows' loops.
Bits summed_outside_windows(const Kernel *kernel);
Bits summed_inside_windows(const Kernel *kernel);

#endif
