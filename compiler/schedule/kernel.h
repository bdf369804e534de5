// Making kernels, and asking about them.
#ifndef NNCC_SCHEDULE_KERNEL_H
#define NNCC_SCHEDULE_KERNEL_H

#include "schedule/schedule.h"

Buffer *add_buffer(Schedule *schedule, Space space, Type type, const Shape *shape, const char *name);
void drop_scratch(Routine *routine, const Buffer *unused);
Value *add_value(Arena *arena, Kernel *kernel, Value value);
void add_store(Arena *arena, Kernel *kernel, Store store);

// An access that stays at the first element.
Access still_access(void);

// Gives the kernel an axis for each wide dimension, and returns the access that follows them.
Access span_shape(Kernel *kernel, const Shape *shape);

// The axes with loops: those longer than 1 that are not derived.
Bits loop_axes(const Kernel *kernel);
static inline Bits outer_axes(const Kernel *kernel) { return loop_axes(kernel) & ~kernel->inner; }
static inline Bits inner_axes(const Kernel *kernel) { return loop_axes(kernel) & kernel->inner; }

Bits derived_axes(const Kernel *kernel);

// The derived axes, and those that they derive from.
Bits window_axes(const Kernel *kernel);

// Of the two axes that a window derives from, the one that is not its tap.
static inline int image_axis(const DerivedAxis *window) {
  return window->tap == window->kept ? window->summed : window->kept;
}

static inline int axis_letter(int axis) { return axis == PICKED_AXIS ? '?' : axis == STEP_AXIS ? 't' : 'a' + axis; }
static inline int64_t axis_size(const Kernel *kernel, int axis) { return axis <= NONE ? 1 : kernel->axes[axis].size; }
int64_t count_points(const Kernel *kernel, Bits axes);

// The axes along which an access or a value may change.
Bits access_axes(const Access *access);
Bits operand_axes(const Kernel *kernel, const Access *operand); // with the kept axes that its windows follow
Bits value_axes(const Kernel *kernel, const Value *value);

// A total is a reduction over all of its kernel's loops, but for those in `kept_by_totals`.
static inline bool is_total(const Value *value) { return value->kind == VALUE_REDUCE && value->level == LEVEL_TOTAL; }

// The sum of exp(x - m) over a row, whose operands are x and its maximum m. It does not wait for m.
static inline bool is_online_sum(const Value *value) {
  return value->kind == VALUE_REDUCE && value->operand_count == 2;
}
bool has_online_sum(const Kernel *kernel);
void make_sums_online(Chooser *chooser, Kernel *kernel);

bool has_total(const Kernel *kernel);
bool has_cached_values(const Kernel *kernel);
bool has_store_at(const Kernel *kernel, Level level);

// The side is LEFT or RIGHT.
static inline const Access *product_operand(const Kernel *kernel, int side) {
  return kernel->anchor->operands[side]->access;
}

bool is_product_operand(const Kernel *kernel, const Access *access);

// The first of them to that buffer, or NULL.
const Access *find_access(const AccessList *accesses, const Buffer *buffer);

// Whether the first kernel reads any buffer that the second writes.
bool reads_from(const Kernel *reader, const Kernel *writer);

// The dimension that must be minor for the access to be contiguous along the axis, or NONE if none would do.
int contiguous_dim(const Access *access, int axis);

// The axis along which a plan would like a product's operand, LEFT or RIGHT, to be contiguous.
static inline int operand_axis_of(Plan plan, int side) {
  return has_bit(plan.summed_sides, side) ? last_bit(plan.summed) : plan.operand_axis;
}

// The 16-bit type in which both operands of a product are stored, or else f32.
Type factor_type(const Kernel *kernel);

// The minor dimension that the kernel's plan would like the accessed buffer to have, or NONE if any will do.
int wanted_minor_dim(const Kernel *kernel, const Access *access);

// Whether the index of this gather or scatter differs from lane to lane.
bool picks_along(const Kernel *kernel, const Access *access, int axis);

// The axes of a scatter that may be shorter in a call than its table. Nothing may be stored past their ends.
Bits exact_axes(const Kernel *kernel);

// About how many comparisons it takes to find the first `count` of `size` elements in order (codegen/sort.h).
double count_sort_steps(int64_t size, int64_t count);

// The lanes that an axis fills: a power of two.
static inline int lanes_for(const Processor *processor, int64_t size) {
  int lanes = 1;
  while (lanes < size && lanes < processor->lanes)
    lanes *= 2;
  return lanes;
}

#endif
