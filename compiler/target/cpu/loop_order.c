// Loop interchange: the axes with the longest strides go outermost, so that memory is read in order.
//
//   before:  for j:  for i:  y[i * 100 + j] = x[i * 100 + j]
//   after:   for i:  for j:  y[i * 100 + j] = x[i * 100 + j]
#include "target/cpu/loop_order.h"

#include "target/cpu/windows.h"

static int64_t total_stride(const Kernel *kernel, int axis) {
  int64_t total = 0;
  FOR_EACH (access, kernel->reads)
    total += access->stride[axis];
  FOR_EACH (access, kernel->writes)
    total += access->stride[axis];
  return total;
}

int innermost_axis(const Kernel *kernel, Bits axes, int lane_axis) {
  if (has_bit(axes, lane_axis))
    return lane_axis;
  int innermost = NONE;
  FOR_EACH_BIT (axis, axes)
    if (innermost == NONE || total_stride(kernel, axis) <= total_stride(kernel, innermost))
      innermost = axis;
  return innermost;
}

int outermost_axis(const Kernel *kernel, Bits axes, int lane_axis) {
  while (axes & (axes - 1))
    axes &= ~bit(innermost_axis(kernel, axes, lane_axis));
  return last_bit(axes);
}

static int axis_that_goes_last(Plan plan) {
  return takes_dot_products(plan) ? plan.operand_axis : last_bit(paired_axes(plan));
}

Bits summed_outside_windows(const Kernel *kernel) {
  const DerivedAxis *window = last_window(kernel);
  if (!window)
    return 0;
  const Access *image = kernel->anchor->operands[windowed_side(kernel, window)]->access;
  Bits axes = 0;
  FOR_EACH_BIT (axis, inner_axes(kernel) & ~window_axes(kernel) & ~bit(axis_that_goes_last(kernel->plan)))
    axes |= image->stride[window->axis] && image->stride[axis] > image->stride[window->axis] ? bit(axis) : 0;
  return axes;
}

Bits summed_inside_windows(const Kernel *kernel) {
  return inner_axes(kernel) & ~window_axes(kernel) & ~summed_outside_windows(kernel);
}

static int append_in_order(const Kernel *kernel, Bits axes, int *order, int count) {
  for (; axes; axes &= ~bit(order[count++]))
    order[count] = outermost_axis(kernel, axes, axis_that_goes_last(kernel->plan));
  return count;
}

int order_summed_axes(const Kernel *kernel, int order[MAX_AXES]) {
  int count = append_in_order(kernel, summed_outside_windows(kernel), order, 0);
  for (int i = 0; i < kernel->derived_count; i++)
    if (has_bit(loop_axes(kernel), kernel->derived[i].summed))
      order[count++] = kernel->derived[i].summed;
  return append_in_order(kernel, summed_inside_windows(kernel), order, count);
}

int64_t summed_step(const Processor *processor, const Kernel *kernel, int axis) {
  enum { LONG_AXIS = 1024, MAX_TERMS_PER_ITERATION = 2 * MAX_WAYS }; // a bf16 pair for each way
  if (axis == kernel->plan.operand_axis)
    return (int64_t)processor->lanes * MAX_WAYS;
  if (kernel->derived_count && axis == last_window(kernel)->summed)
    return MAX_SLIDE_TERMS * last_window(kernel)->divisor;
  if (has_bit(transposed_axes(kernel->plan), axis) ||
      (axis_size(kernel, axis) > LONG_AXIS && !has_bit(window_axes(kernel), axis)))
    return processor->lanes; // so that packing can transpose whole squares
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  return count && axis == order[count - 1] && !has_bit(window_axes(kernel), axis) ? MAX_TERMS_PER_ITERATION : 1;
}
