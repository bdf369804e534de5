// What the passes ask of a CPU: the plans of each kernel, and what they and transpositions cost, in tiling.c's cycles.
#include "target/cpu/cpu.h"
#include "target/cpu/tactics.h"

enum {
  MIN_PAIRED_LANES = 4,
  MAX_HANDICAP = 8,
  CALL_CYCLES = 20,
  HORIZONTAL_CYCLES = 8, // reducing one vector to a scalar
};

// Turning an operand reads it from afar, as a large transposition does, but writes to the cache.
static const double TURNING_WEIGHT = 1.7;

static bool all_span(const AccessList *accesses, Bits axes) {
  FOR_EACH (access, *accesses)
    if (access_axes(access) && access_axes(access) != axes)
      return false;
  return true;
}

double loop_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  Bits axes = loop_axes(kernel);
  double vectors = count_vectors(processor, kernel, axes, plan.vector_axis);
  if (plan.vector_axis != NONE && !kernel->inner && all_span(&kernel->reads, axes) && all_span(&kernel->writes, axes))
    vectors = (vectors + (double)divide_up(count_points(kernel, axes), processor->lanes)) / 2; // its axes may be joined
  double row_cycles = level_cycles(processor, kernel, plan, LEVEL_ROW);
  FOR_EACH (value, kernel->values)
    if (value->kind == VALUE_REDUCE && value->level == LEVEL_ROW && has_bit(kernel->inner, plan.vector_axis))
      row_cycles += HORIZONTAL_CYCLES;
  return vectors * level_cycles(processor, kernel, plan, LEVEL_ELEMENT) +
         count_vectors(processor, kernel, outer_axes(kernel), plan.vector_axis) * row_cycles;
}

static double transposition_cycles(const Processor *processor, int64_t elements, int64_t a, int64_t b) {
  int64_t lanes = processor->lanes, squares = elements / (a * b) * divide_up(a, lanes) * divide_up(b, lanes);
  return (double)(squares * (4 * min_of(min_of(a, b), lanes) + min_of(max_of(a, b), lanes)));
}

static double turning_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  if (!turned_axes(plan))
    return 0;
  int64_t elements = count_points(kernel, access_axes(turned_operand(kernel, plan)) | inner_axes(kernel));
  return TURNING_WEIGHT * transposition_cycles(processor, elements, axis_size(kernel, plan.vector_axis),
                                               count_points(kernel, turned_axes(plan)));
}

static double product_cycles(const Processor *processor, const Kernel *kernel, Plan plan) {
  return cheapest_tile(processor, kernel, plan, NONE).cycles + turning_cycles(processor, kernel, plan) +
         count_vectors(processor, kernel, outer_axes(kernel), plan.vector_axis) *
             level_cycles(processor, kernel, plan, LEVEL_ELEMENT);
}

static Bits vectorisable_axes(const Kernel *kernel) {
  Bits axes = kernel->form == FORM_LOOP ? loop_axes(kernel) : outer_axes(kernel) & ~window_axes(kernel);
  if (kernel->form == FORM_SCATTER) // no two lanes may add to one element
    axes &= access_axes(kernel->stores.items[0].access) & ~value_axes(kernel, kernel->stores.items[0].index);
  return axes;
}

static Bits preferences_of(const Kernel *kernel, Plan plan) {
  if (kernel->form != FORM_PRODUCT)
    return 0;
  bool has_batch_in_lanes = plan.vector_axis != NONE && is_batch(kernel->axes[plan.vector_axis]);
  return (takes_dot_products(plan) ? bit(PREFERENCE_DOT_PRODUCTS) : 0) |
         (turned_axes(plan) ? bit(PREFERENCE_TRANSPOSED_TILES) : 0) |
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

// The search takes the plans' costs as given, so the chooser sways it by a handicap on each.
static void add_plan(const Processor *processor, const Kernel *kernel, Plan plan, Arena *arena, PlanList *plans) {
  plan.cost = CALL_CYCLES + (kernel->form == FORM_PRODUCT ? product_cycles : loop_cycles)(processor, kernel, plan);
  plan.cost *= 1 + choose_in_order(processor->chooser, UNTUNED, MAX_HANDICAP);
  plan.preferences = preferences_of(kernel, plan);
  plan.cost -= 0.01 * plan.vector_axis; // on a tie, stay row-major
  PUSH(arena, *plans, plan);
}

// A small operand is transposed by a kernel of its own, whose result others can use too.
static bool can_turn(const Processor *processor, const Kernel *kernel, int axis, int summed) {
  const Access *left = kernel->anchor->operands[LEFT]->access, *right = kernel->anchor->operands[RIGHT]->access;
  if (axis == NONE || kernel->derived_count || (left->dim[axis] == NONE) == (right->dim[axis] == NONE))
    return false;
  const Access *operand = left->dim[axis] == NONE ? right : left;
  return contiguous_dim(operand, summed) != NONE &&
         choose_whether(processor->chooser, UNTUNED,
                        count_points(kernel, access_axes(operand)) * type_bytes(TYPE_F32) > L1_BYTES);
}

static void list_plans(const Processor *processor, const Kernel *kernel, Arena *arena, PlanList *plans) {
  Bits vector_axes = vectorisable_axes(kernel);
  Bits dot_axes = kernel->form == FORM_PRODUCT ? inner_axes(kernel) & ~window_axes(kernel) : 0;
  for (int axis = NONE; axis < kernel->axis_count; axis++) {
    if (axis == NONE ? vector_axes != 0 : !has_bit(vector_axes, axis))
      continue;
    add_plan(processor, kernel, (Plan){.vector_axis = axis, .operand_axis = axis}, arena, plans);
    FOR_EACH_BIT (summed, dot_axes) {
      add_plan(processor, kernel, (Plan){.vector_axis = axis, .operand_axis = summed}, arena, plans);
      if (can_turn(processor, kernel, axis, summed))
        add_plan(processor, kernel, plan_along_sum(kernel, PLAN_TURNED, axis, summed), arena, plans);
      if (cpu_of(processor)->add_bf16_pairs && factor_type(kernel) == TYPE_BF16 &&
          lanes_for(processor, axis_size(kernel, axis)) >= MIN_PAIRED_LANES)
        add_plan(processor, kernel, plan_along_sum(kernel, PLAN_PAIRED, axis, summed), arena, plans);
    }
  }
}

static double transpose_cost(const Processor *processor, const Buffer *buffer, int from_dim, int to_dim) {
  int64_t a = buffer->shape.dims[from_dim].size, b = buffer->shape.dims[to_dim].size;
  int64_t elements = element_count(&buffer->shape);
  return CALL_CYCLES +
         transposition_cycles(processor, elements, a, b) * (elements * type_bytes(buffer->type) > L1_BYTES ? 2 : 1);
}

// Rows that are a multiple of CONFLICT_BYTES apart fall into the same few sets of the cache.
int64_t padded_pitch(Type type, int64_t elements) {
  enum { CONFLICT_BYTES = 1024 };
  int bytes = type_bytes(type);
  return elements * bytes % CONFLICT_BYTES == 0 ? elements + LINE_BYTES / bytes : elements;
}

static int64_t row_pitch(const Schedule *schedule, const Buffer *buffer, int64_t elements) {
  (void)schedule;
  return padded_pitch(buffer->type, elements);
}

static const Scheduler scheduler = {.list_plans = list_plans,
                                    .transpose_cost = transpose_cost,
                                    .transposes = true,
                                    .row_pitch = row_pitch,
                                    .after_layout = choose_tactics,
                                    .describe = describe_tactic};

ProcessorList parse_cpu_processors(const Target *target, Arena *arena, const char *list, bool multiplies_bf16) {
  const Isa *isa = target->isa;
  CpuList cpus = isa->parse_cpus(arena, list);
  if (multiplies_bf16 && isa->with_bf16)
    cpus = isa->with_bf16(arena, &cpus);
  ProcessorList processors = {0};
  for (const Cpu *cpu = cpus.items; cpu < cpus.items + cpus.count; cpu++)
    PUSH(arena, processors,
         (Processor){.name = cpu->name, .lanes = cpu->lanes, .scheduler = &scheduler, .details = cpu});
  return processors;
}
