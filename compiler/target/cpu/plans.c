// Vectorisation: lists the ways to put a kernel's axes in the lanes of a vector, with the cost of each.
//
// For c[m, n] = sum over k of a[m, k] * b[k, n], the plans with their results along n are:
//   outer products  c[m, n:] += broadcast(a[m, k]) * b[k, n:]           b contiguous along n
//   dot products    c[m, n] = sum of lanes of a[m, k:] * b[k:, n]       a and b contiguous along k
//   transposed      outer products, with b transposed as it is packed   b contiguous along k
//   bf16 pairs      outer products, with k and k + 1 in one instruction
//   Winograd        for a 3 by 3 convolution                            a along k, and b along n
#include "target/cpu/plans.h"

#include "codegen/sort.h"
#include "schedule/attention.h"
#include "target/cpu/attention_blocks.h"
#include "target/cpu/cost.h"
#include "target/cpu/tiling.h"
#include "target/cpu/winograd.h"

enum {
  MIN_PAIRED_LANES = 4, // the narrowest vector that add_bf16_pairs is given
  MAX_HANDICAP = 8,     // the largest factor by which the random tests scale a plan's cost
  CALL_CYCLES = 20,     // to enter and leave a kernel
  SORT_STEP_CYCLES = 6, // between one that only compares and one that moves down a heap
  SHUFFLE_CYCLES = 4,   // to transpose a square, for each vector along its shorter side; each along the longer takes 1
  UNCACHED_TRANSPOSITION_FACTOR = 2, // for a buffer that does not fit in L1
};

// Transposing while packing reads from beyond L1 too, but its writes stay in cache.
static const double PACKING_TRANSPOSITION_FACTOR = 1.7;

// With samples in the lanes, a weight's gradient has to transpose activations, other kernels stride over them, and a
// short batch wastes the lanes. Beyond L2, that costs more than the padding of a few channels.
static const double SAMPLES_IN_LANES_FACTOR = 1.2;

// At any size, a call of one row is much slower that way. So the full batch has to gain this much for each lane.
static const double BATCH_IN_LANES_PENALTY = 0.0125;

// Breaks a tie in favour of the later axis, which keeps buffers row-major.
static const double LATER_AXIS_BONUS_CYCLES = 0.01;

// Of a stack of `a` by `b` matrices, a square of vectors at a time.
static double transposition_cycles(const Processor *processor, int64_t elements, int64_t a, int64_t b) {
  int64_t lanes = processor->lanes, squares = elements / (a * b) * divide_up(a, lanes) * divide_up(b, lanes);
  return (double)(squares * (SHUFFLE_CYCLES * min_of(min_of(a, b), lanes) + min_of(max_of(a, b), lanes)));
}

static double packing_transposition_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  if (!transposed_axes(plan))
    return 0;
  int64_t elements = count_points(kernel, access_axes(transposed_operand(kernel, plan)) | inner_axes(kernel));
  return PACKING_TRANSPOSITION_FACTOR * transposition_cycles(processor, elements, axis_size(kernel, plan.vector_axis),
                                                             count_points(kernel, transposed_axes(plan)));
}

static double product_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  double sums = plan.method == PLAN_WINOGRAD ? plan.cost : cheapest_tile(processor, kernel, plan, NONE).cycles;
  return sums + packing_transposition_cycles(processor, kernel, plan) +
         count_vectors(processor, kernel, outer_axes(kernel), plan.vector_axis) *
             level_cycles(processor, kernel, plan, LEVEL_ELEMENT);
}

static Bits vectorisable_axes(const Kernel *kernel) {
  Bits axes = kernel->form == FORM_LOOP ? loop_axes(kernel) : outer_axes(kernel) & ~window_axes(kernel);
  if (kernel->form == FORM_SCATTER) // no two lanes may add to one element
    axes &= access_axes(kernel->stores.items[0].access) & ~value_axes(kernel, kernel->stores.items[0].index);
  return axes & ~exact_axes(kernel);
}

static Bits preferences_of(const Kernel *kernel, Plan plan) {
  if (kernel->form != FORM_PRODUCT)
    return 0;
  bool has_batch_in_lanes = plan.vector_axis != NONE && is_dynamic(kernel->axes[plan.vector_axis]);
  return (takes_dot_products(plan) ? bit(PREFERENCE_DOT_PRODUCTS) : 0) |
         (transposed_axes(plan) ? bit(PREFERENCE_TRANSPOSED_TILES) : 0) |
         (has_batch_in_lanes ? bit(PREFERENCE_BATCH_IN_LANES) : 0);
}

static Plan plan_along_sum(const Kernel *kernel, int method, int axis, int summed) {
  Plan plan = {.vector_axis = axis, .operand_axis = axis, .summed = bit(summed), .method = method};
  for (int side = LEFT; side <= RIGHT; side++) {
    bool is_broadcast = kernel->anchor->operands[side]->access->dim[axis] == NONE;
    plan.summed_sides |= is_broadcast == (method == PLAN_PAIRED) ? bit(side) : 0;
  }
  return plan;
}

static bool has_large_activation(const Processor *processor, const AccessList *accesses, int axis, Bits *dims) {
  bool found = false;
  FOR_EACH (access, *accesses) {
    const Buffer *buffer = access->buffer;
    if (buffer->space == SPACE_SCRATCH && buffer->shape.rank > 2 &&
        2 * element_count(&buffer->shape) * type_bytes(buffer->type) > core_of(processor)->l2_bytes) {
      found = true;
      *dims |= bit(access->dim[axis]);
    }
  }
  return found;
}

// Whether the lanes are rows of the batch, or for a product anything along which its weight stays the same.
static bool has_large_samples_in_lanes(const Processor *processor, const Kernel *kernel, int axis) {
  Bits dims = 0;
  if (axis == NONE || !(has_large_activation(processor, &kernel->reads, axis, &dims) ||
                        has_large_activation(processor, &kernel->writes, axis, &dims)))
    return false;
  for (int side = LEFT; kernel->form == FORM_PRODUCT && side <= RIGHT; side++) {
    const Access *operand = kernel->anchor->operands[side]->access;
    if (operand->buffer->space == SPACE_STATE && operand->dim[axis] == NONE)
      return true;
  }
  return has_bit(dims, 0);
}

// A row kernel over a large argument waits for memory, whatever its plan. Transposing the argument first triples that.
// But if an activation is read beside it, as in a gradient, the copy has been made for other kernels.
static double transposed_argument_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  if (kernel->form != FORM_LOOP || !kernel->inner)
    return 0;
  double cycles = 0;
  FOR_EACH (read, kernel->reads) {
    const Buffer *buffer = read->buffer;
    if (buffer->space == SPACE_SCRATCH && access_axes(read) == loop_axes(kernel))
      return 0;
    int wanted = contiguous_dim(read, plan.vector_axis), minor = last_bit(wide_dims(&buffer->shape));
    if (buffer->space == SPACE_ARGUMENT && wanted != NONE && wanted != minor &&
        element_count(&buffer->shape) * type_bytes(buffer->type) > core_of(processor)->l2_bytes)
      cycles += cpu_transpose_cost(processor, buffer, minor, wanted);
  }
  return cycles;
}

// The layout pass always takes the cheapest plans. To steer it to others, the chooser multiplies costs by a handicap.
static void add_plan(const Processor *processor, const Kernel *kernel, Plan plan, Arena *arena, PlanList *plans) {
  plan.cost = CALL_CYCLES + (kernel->form == FORM_PRODUCT ? product_cycles : loop_cycles)(processor, kernel, plan);
  plan.cost += transposed_argument_cycles(processor, kernel, plan);
  plan.cost *= has_large_samples_in_lanes(processor, kernel, plan.vector_axis) ? SAMPLES_IN_LANES_FACTOR : 1;
  plan.cost *= 1 + choose_in_order(processor->chooser, UNTUNED, MAX_HANDICAP);
  plan.preferences = preferences_of(kernel, plan);
  plan.cost *= has_bit(plan.preferences, PREFERENCE_BATCH_IN_LANES) ? 1 + BATCH_IN_LANES_PENALTY * processor->lanes : 1;
  plan.cost -= LATER_AXIS_BONUS_CYCLES * plan.vector_axis;
  PUSH(arena, *plans, plan);
}

// Only a large operand is transposed while it is packed. A small one gets a transposition kernel, whose result other
// kernels can use too. A frozen weight never does.
static bool can_transpose(const Processor *processor, const Kernel *kernel, int axis, int summed) {
  const Access *left = kernel->anchor->operands[LEFT]->access, *right = kernel->anchor->operands[RIGHT]->access;
  if (axis == NONE || (left->dim[axis] == NONE) == (right->dim[axis] == NONE))
    return false;
  const Access *operand = left->dim[axis] == NONE ? right : left;
  if (contiguous_dim(operand, summed) == NONE)
    return false;
  if (operand->buffer->is_frozen_weight)
    return !(access_axes(operand) & derived_axes(kernel));
  return !kernel->derived_count && choose_whether(processor->chooser, UNTUNED,
                                                  count_points(kernel, access_axes(operand)) * type_bytes(TYPE_F32) >
                                                      core_of(processor)->l1_bytes);
}

void list_cpu_plans(const Processor *processor, const Kernel *kernel, Arena *arena, PlanList *plans) {
  if (kernel->form == FORM_ATTENTION) {
    int axis = attention_axes(kernel).queries;
    PUSH(arena, *plans, (Plan){.vector_axis = axis, .operand_axis = axis, .cost = attention_cycles(processor, kernel)});
    return;
  }
  if (kernel->form == FORM_EXCHANGE) {
    PUSH(arena, *plans, (Plan){.vector_axis = NONE, .operand_axis = NONE, .cost = CALL_CYCLES});
    return;
  }
  if (kernel->form == FORM_SORT) {
    double steps = count_sort_steps(sorted_dim(kernel).size, kept_dim(kernel).size);
    double cost = CALL_CYCLES + SORT_STEP_CYCLES * steps * (double)count_points(kernel, outer_axes(kernel));
    PUSH(arena, *plans, (Plan){.vector_axis = NONE, .operand_axis = NONE, .cost = cost});
    return;
  }
  Bits vector_axes = vectorisable_axes(kernel);
  Bits dot_axes = kernel->form == FORM_PRODUCT && processor->lanes > 1 ? inner_axes(kernel) & ~window_axes(kernel) : 0;
  for (int axis = NONE; axis < kernel->axis_count; axis++) {
    if (axis == NONE ? vector_axes != 0 : !has_bit(vector_axes, axis))
      continue;
    add_plan(processor, kernel, (Plan){.vector_axis = axis, .operand_axis = axis}, arena, plans);
    Plan winograd;
    if (!cpu_of(processor)->system->has_flash && find_winograd_plan(processor, kernel, axis, &winograd))
      add_plan(processor, kernel, winograd, arena, plans);
    FOR_EACH_BIT (summed, dot_axes) {
      add_plan(processor, kernel, (Plan){.vector_axis = axis, .operand_axis = summed}, arena, plans);
      if (can_transpose(processor, kernel, axis, summed))
        add_plan(processor, kernel, plan_along_sum(kernel, PLAN_TRANSPOSED, axis, summed), arena, plans);
      if (cpu_of(processor)->add_bf16_pairs && factor_type(kernel) == TYPE_BF16 &&
          lanes_for(processor, axis_size(kernel, axis)) >= MIN_PAIRED_LANES)
        add_plan(processor, kernel, plan_along_sum(kernel, PLAN_PAIRED, axis, summed), arena, plans);
    }
  }
}

double cpu_transpose_cost(const Processor *processor, const Buffer *buffer, int from_dim, int to_dim) {
  if (processor->lanes == 1) // any stride will do
    return 0;
  int64_t a = buffer->shape.dims[from_dim].size, b = buffer->shape.dims[to_dim].size;
  int64_t elements = element_count(&buffer->shape);
  return CALL_CYCLES +
         transposition_cycles(processor, elements, a, b) *
             (elements * type_bytes(buffer->type) > core_of(processor)->l1_bytes ? UNCACHED_TRANSPOSITION_FACTOR : 1);
}
