// Loop interchange: the axes with the longest strides go outermost, so that memory is read in order.
//
//   before:  for j:  for i:  y[i * 100 + j] = x[i * 100 + j]
//   after:   for i:  for j:  y[i * 100 + j] = x[i * 100 + j]
#include "target/cpu/loop_order.h"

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

int order_summed_axes(const Kernel *kernel, int order[MAX_AXES]) {
  int count = 0,
      last = takes_dot_products(kernel->plan) ? kernel->plan.operand_axis : last_bit(paired_axes(kernel->plan));
  for (int i = 0; i < kernel->derived_count; i++)
    if (has_bit(loop_axes(kernel), kernel->derived[i].summed))
      order[count++] = kernel->derived[i].summed;
  for (Bits left = inner_axes(kernel) & ~window_axes(kernel); left; left &= ~bit(order[count++]))
    order[count] = outermost_axis(kernel, left, last);
  return count;
}

int64_t summed_step(const Processor *processor, const Kernel *kernel, int axis) {
  enum { LONG_AXIS = 1024, MAX_TERMS_PER_ITERATION = 2 * MAX_WAYS }; // a bf16 pair for each way
  if (axis == kernel->plan.operand_axis)
    return (int64_t)processor->lanes * MAX_WAYS;
  if (has_bit(transposed_axes(kernel->plan), axis) ||
      (axis_size(kernel, axis) > LONG_AXIS && !has_bit(window_axes(kernel), axis)))
    return processor->lanes; // so that packing can transpose whole squares
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  return count && axis == order[count - 1] && !has_bit(window_axes(kernel), axis) ? MAX_TERMS_PER_ITERATION : 1;
}
