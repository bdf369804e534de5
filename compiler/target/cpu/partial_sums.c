#include "target/cpu/partial_sums.h"

#include "schedule/split_k.h"
#include "target/cpu/blocking.h"
#include "target/cpu/cost.h"

Access lay_out_sums(const Processor *processor, const Kernel *kernel) {
  int vector_axis = kernel->plan.vector_axis;
  Access access = still_access();
  int64_t length = axis_size(kernel, vector_axis), span = access.room = round_up(length, lanes_for(processor, length));
  span = padded_pitch(processor, TYPE_F32, span);
  for (int axis = kernel->axis_count - 1; axis >= 0; axis--)
    if (has_bit(outer_axes(kernel), axis)) {
      access.stride[axis] = axis == vector_axis ? 1 : span;
      span *= axis == vector_axis ? 1 : kernel->axes[axis].size;
    }
  return access;
}

static int64_t count_elements(const Kernel *kernel, const Access *sums) {
  int64_t elements = sums->room;
  FOR_EACH_BIT (axis, outer_axes(kernel))
    elements = max_of(elements, sums->stride[axis] * kernel->axes[axis].size);
  return elements;
}

Access *add_partial_sums(Schedule *schedule, Routine *routine, Kernel *kernel, const char *reason) {
  int vector_axis = kernel->plan.vector_axis;
  Buffer *buffer = add_buffer(schedule, SPACE_SCRATCH, TYPE_F32, &(Shape){0},
                              arena_format(schedule->arena, "%%%d.partial", kernel->anchor->node->id));
  buffer->reason = reason;
  Access access = lay_out_sums(schedule->processor, kernel);
  access.buffer = buffer;
  FOR_EACH_BIT (axis, outer_axes(kernel)) {
    access.dim[axis] = (int8_t)buffer->shape.rank;
    access.step[axis] = 1;
    buffer->strides[buffer->shape.rank] = access.stride[axis];
    buffer->shape.dims[buffer->shape.rank++] = kernel->axes[axis];
  }
  buffer->minor_room = access.room;
  buffer->minor_dim = vector_axis == NONE ? NONE : access.dim[vector_axis];
  buffer->bytes = count_elements(kernel, &access) * type_bytes(TYPE_F32);
  PUSH(schedule->arena, routine->scratch, buffer);
  PUSH(schedule->arena, kernel->writes, arena_copy(schedule->arena, &access, sizeof(access)));
  return kernel->writes.items[kernel->writes.count - 1];
}

Kernel *split_product(Schedule *schedule, Routine *routine, Kernel *kernel, int parts) {
  Access layout = lay_out_sums(schedule->processor, kernel);
  Kernel *final =
      split_sums(schedule, routine, kernel, (Split){parts, PARTS_UNROLLED, layout, count_elements(kernel, &layout)});
  final->plan.vector_axis = final->plan.operand_axis = kernel->plan.vector_axis;
  final->plan.cost = loop_cycles(schedule->processor, final, final->plan);
  return final;
}
