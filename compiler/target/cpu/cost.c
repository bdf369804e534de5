// The cost model's common part: what loads, stores and elementwise work cost.
#include "target/cpu/cost.h"

#include "target/cpu/nest_kernel.h"

#include <math.h>

enum { HORIZONTAL_REDUCTION_CYCLES = 8 }; // to reduce one vector to a scalar

// A strided or gathered access goes a lane at a time: a scalar load or store, and a move into or out of the vector.
static const double GATHERED_LANE_CYCLES = 2;

// The axes of a map may later be collapsed into one, which leaves no partly filled vectors. That depends on layouts
// that are not chosen yet.
static const double CHANCE_OF_COLLAPSING = 0.5;

double access_cycles(const Processor *processor, const Kernel *kernel, const Access *access, int axis) {
  bool scattered = axis != NONE && access->dim[axis] != NONE && contiguous_dim(access, axis) == NONE;
  if (access->buffer->space == SPACE_POSITION || !(scattered || picks_along(kernel, access, axis)))
    return 1;
  return GATHERED_LANE_CYCLES * lanes_for(processor, axis_size(kernel, axis));
}

static Level level_of_work(const Value *value) { return value->kind == VALUE_REDUCE ? value->from : value->level; }

double level_cycles(const Processor *processor, const Kernel *kernel, Plan plan, Level level) {
  double cycles = 0;
  FOR_EACH (value, kernel->values) {
    if (level_of_work(value) != level)
      continue;
    if (!value->access)
      cycles += op_cost(value->node->op);
    else if (!is_product_operand(kernel, value->access) && (access_axes(value->access) || value->kind == VALUE_GATHER))
      cycles += access_cycles(processor, kernel, value->access, plan.vector_axis);
  }
  FOR_EACH (store, kernel->stores)
    if (store.level == level)
      cycles += access_cycles(processor, kernel, store.access, plan.vector_axis);
  return cycles;
}

// Costs are those of the largest call, but the waste is that of a typical one.
double overhang_factor(const Kernel *kernel, int axis, int64_t strip) {
  static const double typical_share = 0.25;
  if (!is_often_short(kernel, axis))
    return 1;
  double waste = (double)max_of(min_of(strip, axis_size(kernel, axis)) - fixed_factor(kernel->axes[axis]), 0) / 2;
  return 1 + waste / fmax(typical_share * (double)axis_size(kernel, axis), 1);
}

double count_vectors(const Processor *processor, const Kernel *kernel, Bits axes, int vector_axis) {
  int64_t along = has_bit(axes, vector_axis) ? divide_up(kernel->axes[vector_axis].size, processor->lanes) : 1;
  return (double)(along * count_points(kernel, axes & ~bit(vector_axis)));
}

static bool all_span(const AccessList *accesses, Bits axes) {
  FOR_EACH (access, *accesses)
    if (access_axes(access) && access_axes(access) != axes)
      return false;
  return true;
}

// What a nest's passes save by having vectors of their own. Their values come last, after the cached ones.
static double vectorised_pass_savings(const Processor *processor, const Kernel *kernel, Plan plan) {
  double cycles = 0;
  for (int id = kernel->values.count - 1; id >= 0 && !kernel->values.items[id]->is_cached; id--) {
    const Value *value = kernel->values.items[id];
    cycles += level_of_work(value) == LEVEL_ROW ? op_cost(value->node->op) : 0;
  }
  return cycles * (count_vectors(processor, kernel, outer_axes(kernel), plan.vector_axis) -
                   count_vectors(processor, kernel, outer_axes(kernel), axis_of_passes(kernel, plan)));
}

// Any other totals are made once, which costs next to nothing.
static double nested_total_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  if (!kernel->kept_by_totals)
    return 0;
  bool reduces_lanes = has_bit(outer_axes(kernel) & ~kernel->kept_by_totals, axis_of_passes(kernel, plan));
  return count_vectors(processor, kernel, kernel->kept_by_totals, plan.vector_axis) *
             (level_cycles(processor, kernel, plan, LEVEL_TOTAL) + (reduces_lanes ? HORIZONTAL_REDUCTION_CYCLES : 0)) -
         vectorised_pass_savings(processor, kernel, plan);
}

double loop_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  Bits axes = loop_axes(kernel);
  double vectors = count_vectors(processor, kernel, axes, plan.vector_axis);
  if (plan.vector_axis != NONE && !kernel->inner && all_span(&kernel->reads, axes) && all_span(&kernel->writes, axes))
    vectors += CHANCE_OF_COLLAPSING * ((double)divide_up(count_points(kernel, axes), processor->lanes) - vectors);
  double row_cycles = level_cycles(processor, kernel, plan, LEVEL_ROW);
  FOR_EACH (value, kernel->values)
    if (value->kind == VALUE_REDUCE && value->level == LEVEL_ROW && has_bit(kernel->inner, plan.vector_axis))
      row_cycles += HORIZONTAL_REDUCTION_CYCLES;
  vectors *= overhang_factor(kernel, plan.vector_axis, processor->lanes);
  return vectors * level_cycles(processor, kernel, plan, LEVEL_ELEMENT) + nested_total_cycles(processor, kernel, plan) +
         count_vectors(processor, kernel, outer_axes(kernel), plan.vector_axis) * row_cycles;
}

double largest_chunk(int64_t size, int64_t step, int threads) {
  return (double)min_of(divide_up(divide_up(size, step), threads) * step, size) / (double)size;
}
