// Multiversioning. A tile or a vector along the batch takes as long for one row as for all of its own, and packing a
// weight costs several times as much as a row's arithmetic.
//
//   before:  for rows by 12:  tile of 12 by 2
//   after:   if rows <= 4:  for each row:  tile of 1 by 6;   else:  for rows by 12:  tile of 12 by 2
#include "target/cpu/one_row.h"

#include "target/cpu/cost.h"

#include <math.h>

enum {
  MIN_CYCLES = 400,        // of the tiles that one row would take; fewer vanish beside the call itself
  L2_BYTES_PER_CYCLE = 20, // at which each row reads a weight that does not fit in L1
};

// The kept axes that may be 1 in a call, and along which that operand stays the same.
static Bits find_row_axes(const Kernel *kernel, int side) {
  Bits axes = 0;
  FOR_EACH_BIT (axis, outer_axes(kernel) & ~window_axes(kernel))
    if (!product_operand(kernel, side)->stride[axis] && is_dynamic(kernel->axes[axis]) &&
        least_size(kernel->axes[axis]) == 1)
      axes |= bit(axis);
  return axes;
}

// The kept axis along which only the weight changes, and by the least; or NONE.
static int find_channel_axis(const Kernel *kernel, int side) {
  const Access *weight = product_operand(kernel, side);
  int found = NONE;
  FOR_EACH_BIT (axis, outer_axes(kernel) & ~window_axes(kernel) & ~kernel->strip.axis)
    if (weight->stride[axis] && !product_operand(kernel, !side)->stride[axis] &&
        (found == NONE || weight->stride[axis] < weight->stride[found]))
      found = axis;
  return found;
}

// Vectors run along whichever axis the weight is contiguous along.
static bool find_plan(const Kernel *kernel, int side, Plan *plan) {
  int channels = find_channel_axis(kernel, side), contiguous = NONE;
  FOR_EACH_BIT (axis, (inner_axes(kernel) & ~window_axes(kernel)) | bit(channels))
    contiguous = product_operand(kernel, side)->stride[axis] == 1 ? axis : contiguous;
  *plan = (Plan){.vector_axis = channels, .operand_axis = contiguous};
  return channels != NONE && contiguous != NONE;
}

static double cycles_of_one_row(const Processor *processor, const Kernel *kernel, const Tile *tile, Bits rows) {
  int64_t height = has_bit(rows, tile->row_axis) ? tile->rows : 1;
  int64_t width = has_bit(rows, kernel->plan.vector_axis) ? tile_width(processor, kernel, tile) : 1;
  return kernel->plan.cost * (double)(height * width) / (double)count_points(kernel, rows);
}

static int side_of_weight(const Kernel *kernel) { return find_row_axes(kernel, RIGHT) ? RIGHT : LEFT; }

Kernel *specialize_for_one_row(const Processor *processor, Arena *arena, const Kernel *kernel,
                               const KernelConfig *full) {
  int side = side_of_weight(kernel);
  Bits rows = find_row_axes(kernel, side),
       others = outer_axes(kernel) & ~rows & ~access_axes(product_operand(kernel, side));
  bool wastes_tile = rows & (bit(full->tile.row_axis) | bit(kernel->plan.vector_axis));
  bool wastes_packing = rows && !others && full->panels[side];
  bool is_large = full->is_treated_as_large || cycles_of_one_row(processor, kernel, &full->tile, rows) >= MIN_CYCLES;
  // Over many pixels, dot products are slower than a short tile, though not than vectors with one lane in use.
  bool affords_dots = !others || (has_bit(rows, kernel->plan.vector_axis) && kernel->derived_count);
  Plan plan;
  if (!(wastes_tile || wastes_packing) || !is_large || !find_plan(kernel, side, &plan) ||
      (!affords_dots && plan.operand_axis != plan.vector_axis) ||
      (kernel->strip.channels && plan.vector_axis != kernel->plan.vector_axis))
    return NULL;
  Kernel *one_row = arena_copy(arena, kernel, sizeof(Kernel));
  FOR_EACH_BIT (axis, rows)
    one_row->axes[axis] = fixed_dim(1);
  one_row->plan = plan;
  one_row->writes.capacity = one_row->writes.count; // the list is shared
  return one_row;
}

int count_few_rows(const Processor *processor, const Kernel *kernel, const Kernel *one_row) {
  const KernelConfig *config = config_of(one_row);
  const Access *weight = product_operand(kernel, side_of_weight(kernel));
  int64_t bytes = count_points(kernel, access_axes(weight)) * type_bytes(weight->buffer->type);
  if (config->partial || bytes > core_of(processor)->l2_bytes) // the partial sums have room for one row
    return 1;
  double epilogue = count_vectors(processor, one_row, outer_axes(one_row), one_row->plan.vector_axis) *
                    level_cycles(processor, one_row, one_row->plan, LEVEL_ELEMENT);
  double reading = bytes > core_of(processor)->l1_bytes ? (double)bytes / L2_BYTES_PER_CYCLE : 0;
  Bits rows = loop_axes(kernel) & ~loop_axes(one_row);
  double even = cycles_of_one_row(processor, kernel, &config_of(kernel)->tile, rows) /
                (fmax(config->tile.cycles, reading) + epilogue);
  int most = (int)(count_points(kernel, rows) / 2); // a full batch takes the plan that its layouts were chosen for
  return choose_whether(processor->chooser, UNTUNED, false) ? most : (int)fmax(1, fmin(even, most));
}
