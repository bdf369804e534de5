// Reduction nesting: a row kernel that reduces the results of another runs around it, so that those are not stored.
//
//   before:  for n, c:  t[n, c] = sum over w of x[n, c, w];      for c:  y[c] = max over n of t[n, c]
//   after:   for c:     y[c] = max over n of (sum over w of x[n, c, w])
//
// The outer reduction becomes a total, once for each point of the axes that it keeps.
#include "schedule/kernel.h"

#include <string.h>

enum {
  MIN_ELEMENTS = 1 << 14,      // between the two; fewer stay in cache
  MAX_SERIAL_POINTS = 1 << 18, // of one result, which no two threads can share,
  MANY_RESULTS = 64,           // unless there are so many in every call
  MIN_RUN = 1024,              // elements that are read in order; with fewer, memory is slower than a second kernel
  MAX_DISTANCE = 8,            // between the two kernels, in steps
};

typedef struct {
  Kernel *inner;
  const Kernel *outer;
  int8_t axis[MAX_AXES]; // the inner kernel's axis for each of the outer one's
} Nest;

static bool has_only_rows(const Kernel *kernel) {
  return kernel->form == FORM_LOOP && inner_axes(kernel) && outer_axes(kernel) && !has_total(kernel) &&
         !has_store_at(kernel, LEVEL_TOTAL);
}

// A second pass would have to compute the inner results again.
static bool has_one_pass(const Kernel *kernel) {
  bool is_reduced[kernel->values.count];
  FOR_EACH (value, kernel->values) {
    bool follows = false;
    for (int i = 0; i < value->operand_count; i++)
      follows |= is_reduced[value->operands[i]->id];
    if (follows && value->kind == VALUE_REDUCE)
      return false;
    is_reduced[value->id] = follows || value->kind == VALUE_REDUCE;
  }
  return !has_store_at(kernel, LEVEL_ELEMENT);
}

// Whether each of those axes runs over a whole dimension of the buffer, and they cover it.
static bool spans_buffer(const Kernel *kernel, const Access *access, Bits axes) {
  const Shape *shape = &access->buffer->shape;
  bool spans = access_axes(access) == axes && !access->collapsed && !access->loop && !access->picked.size &&
               count_points(kernel, axes) == element_count(shape);
  FOR_EACH_BIT (axis, spans ? axes : 0)
    spans &= access->step[axis] == 1 && same_dim(kernel->axes[axis], shape->dims[access->dim[axis]]);
  return spans;
}

// False if the axes do not match, or not as they did for another buffer.
static bool match_axes(Nest *nest, const Access *written, const Access *read) {
  if (!spans_buffer(nest->inner, written, outer_axes(nest->inner)) ||
      !spans_buffer(nest->outer, read, loop_axes(nest->outer)))
    return false;
  FOR_EACH_BIT (axis, loop_axes(nest->outer))
    FOR_EACH_BIT (own, outer_axes(nest->inner))
      if (written->dim[own] == read->dim[axis]) {
        if (nest->axis[axis] != NONE && nest->axis[axis] != own)
          return false;
        nest->axis[axis] = (int8_t)own;
      }
  return true;
}

// The outer kernel must be the only reader of all that the inner one stores. `reads` counts them for each buffer.
static bool find_nest(Nest *nest, const int *reads) {
  for (int axis = 0; axis < MAX_AXES; axis++)
    nest->axis[axis] = (int8_t)(axis < PICKED_AXIS ? NONE : axis);
  FOR_EACH (store, nest->inner->stores) {
    const Buffer *between = store.access->buffer;
    const Access *read = find_access(&nest->outer->reads, between);
    if (!read || between->space != SPACE_SCRATCH || reads[between->id] != 1 || between->written_in_parts ||
        between->type != store.value->node->type || !match_axes(nest, store.access, read))
      return false;
  }
  return has_only_rows(nest->outer) && has_one_pass(nest->outer);
}

static Bits kept_axes(const Nest *nest) {
  Bits axes = 0;
  FOR_EACH_BIT (axis, outer_axes(nest->outer))
    axes |= bit(nest->axis[axis]);
  return axes;
}

// The kept axes become the outermost loops, whatever their places in an operand.
static bool scatters_reads(const Nest *nest) {
  const Kernel *kernel = nest->inner;
  Bits kept = kept_axes(nest);
  FOR_EACH (read, kernel->reads) {
    bool is_large = access_axes(read) == loop_axes(kernel);
    FOR_EACH_BIT (reduced, is_large ? outer_axes(kernel) & ~kept : 0)
      FOR_EACH_BIT (axis, kept)
        if (read->dim[axis] > read->dim[reduced] && count_points(kernel, inner_axes(kernel)) < MIN_RUN)
          return true;
  }
  return false;
}

static bool nesting_pays(Chooser *chooser, const Nest *nest) {
  const Kernel *outer = nest->outer;
  int64_t fewest_results = 1;
  FOR_EACH_BIT (axis, outer_axes(outer))
    fewest_results *= least_size(outer->axes[axis]);
  bool suits_threads = fewest_results >= MANY_RESULTS ||
                       count_points(nest->inner, loop_axes(nest->inner) & ~kept_axes(nest)) <= MAX_SERIAL_POINTS;
  return choose_whether(chooser, UNTUNED,
                        count_points(outer, loop_axes(outer)) >= MIN_ELEMENTS && suits_threads &&
                            !scatters_reads(nest));
}

static Access on_inner_axes(const Nest *nest, const Access *access) {
  Access moved = *access;
  memset(moved.dim, NONE, sizeof moved.dim);
  memset(moved.step, 0, sizeof moved.step);
  for (int axis = 0; axis < MAX_AXES; axis++)
    if (nest->axis[axis] != NONE) {
      moved.dim[nest->axis[axis]] = access->dim[axis];
      moved.step[nest->axis[axis]] = access->step[axis];
    }
  return moved;
}

static Level level_above(Level level) { return level == LEVEL_ELEMENT ? LEVEL_ROW : LEVEL_TOTAL; }

static Value *value_stored_in(const Kernel *kernel, const Buffer *buffer) {
  FOR_EACH (store, kernel->stores)
    if (store.access->buffer == buffer)
      return store.value;
  return NULL;
}

static void join_kernels(Arena *arena, const Nest *nest) {
  Kernel *kernel = nest->inner;
  Value *joined[nest->outer->values.count];
  kernel->kept_by_totals = kept_axes(nest);
  FOR_EACH (original, nest->outer->values) {
    Value value = *original;
    Access access = value.access ? on_inner_axes(nest, value.access) : still_access();
    value.access = value.access ? &access : NULL;
    for (int i = 0; i < value.operand_count; i++)
      value.operands[i] = joined[value.operands[i]->id];
    if (value.operand_count) {
      value.level = level_above(value.level);
      value.from = level_above(value.from);
    }
    Value *stored = value.access ? value_stored_in(kernel, access.buffer) : NULL;
    joined[original->id] = stored ? stored : add_value(arena, kernel, value);
  }
  kernel->stores.count = kernel->writes.count = 0;
  FOR_EACH (store, nest->outer->stores) {
    Access access = on_inner_axes(nest, store.access);
    add_store(arena, kernel, (Store){.value = joined[store.value->id], .access = &access, .level = LEVEL_TOTAL});
  }
}

// Moves that step's kernel into the one that reduces its results, if there is one. What it stored then has no reads.
static bool nest_step(const Schedule *schedule, StepList *steps, int first, int *reads) {
  Kernel *inner = steps->items[first].kernel;
  for (int k = first + 1; has_only_rows(inner) && k < min_of(first + MAX_DISTANCE, steps->count); k++) {
    Nest nest = {.inner = inner, .outer = steps->items[k].kernel};
    if (nest.outer->loop != inner->loop || reads_from(inner, nest.outer))
      break;
    if (find_nest(&nest, reads) && nesting_pays(schedule->processor->chooser, &nest)) {
      FOR_EACH (write, inner->writes)
        reads[write->buffer->id] = NONE;
      join_kernels(schedule->arena, &nest);
      steps->items[k].kernel = inner;
      return true;
    }
  }
  return false;
}

void nest_reductions(const Schedule *schedule, Routine *routine) {
  int *reads = NEW_ARRAY(schedule->arena, int, schedule->buffers.count), steps = 0, buffers = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    FOR_EACH (read, kernel->reads)
      reads[read->buffer->id]++;
  for (int k = 0; k < routine->steps.count; k++)
    if (!nest_step(schedule, &routine->steps, k, reads))
      routine->steps.items[steps++] = routine->steps.items[k];
  routine->steps.count = steps;
  FOR_EACH (buffer, routine->scratch)
    if (reads[buffer->id] != NONE)
      routine->scratch.items[buffers++] = buffer;
  routine->scratch.count = buffers;
}
