// Reduction nesting: a row kernel that reduces the results of another runs around it, so that those are not stored.
//
//   before:  for n, c:  t[n, c] = sum over w of x[n, c, w];      for c:  y[c] = max over n of t[n, c]
//   after:   for c:     y[c] = max over n of (sum over w of x[n, c, w])
//
// The outer reduction becomes a total, once for each point of the axes that it keeps. If it takes several passes, as an
// argmin or a variance does, the target caches the inner results for one such point. Its own totals, such as the mean
// of the least distances, move to a kernel after the nest.
#include "schedule/passes.h"
#include "schedule/peel_totals.h"

#include <string.h>

enum {
  MIN_ELEMENTS = 1 << 14, // between the two; fewer stay in cache
  MAX_DISTANCE = 8,       // between the two kernels, in steps

  // Where threads cannot share one result.
  MANY_RESULTS = 128,          // at least; with fewer, their caches would be about as large as the table
  MAX_SERIAL_POINTS = 1 << 18, // of one result, if a call may have fewer results than that
  MIN_PASSED = 64,             // rows of one result; with fewer, each pass mostly waits for the one before
  MAX_CACHED = 1 << 17,        // elements for one result, which take 8 MB in the widest vectors
};

typedef struct {
  Kernel *inner;
  Kernel *outer;
  int8_t axis[MAX_AXES]; // the inner kernel's axis for each of the outer one's
} Nest;

static bool is_row_kernel(const Kernel *kernel) {
  return kernel->form == FORM_LOOP && inner_axes(kernel) && outer_axes(kernel) && !kernel->kept_by_totals;
}

static bool has_only_rows(const Kernel *kernel) {
  return is_row_kernel(kernel) && !has_total(kernel) && !has_store_at(kernel, LEVEL_TOTAL);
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
  return is_row_kernel(nest->outer) && can_peel_totals(nest->outer);
}

static Bits kept_axes(const Nest *nest) {
  Bits axes = 0;
  FOR_EACH_BIT (axis, outer_axes(nest->outer))
    axes |= bit(nest->axis[axis]);
  return axes;
}

// The kept axes become the outermost loops, whatever their places in an operand. Reading a large one out of order costs
// more than a second kernel.
static bool scatters_reads(const Nest *nest) {
  const Kernel *kernel = nest->inner;
  Bits kept = kept_axes(nest);
  FOR_EACH (read, kernel->reads) {
    bool is_large = access_axes(read) == loop_axes(kernel);
    FOR_EACH_BIT (reduced, is_large ? outer_axes(kernel) & ~kept : 0)
      FOR_EACH_BIT (axis, kept)
        if (read->dim[axis] > read->dim[reduced])
          return true;
  }
  return false;
}

static bool has_several_passes(Arena *arena, const Kernel *kernel) {
  return plan_passes(arena, kernel, LEVEL_ELEMENT).count > 1;
}

// Where each result falls to one thread.
static bool suits_whole_results(const Nest *nest) {
  const Kernel *outer = nest->outer;
  int64_t rows = count_points(outer, inner_axes(outer)), fewest_results = 1;
  FOR_EACH_BIT (axis, outer_axes(outer))
    fewest_results *= least_size(outer->axes[axis]);
  return count_points(outer, outer_axes(outer)) >= MANY_RESULTS && rows >= MIN_PASSED &&
         rows * nest->inner->stores.count <= MAX_CACHED &&
         (fewest_results >= MANY_RESULTS ||
          rows * count_points(nest->inner, inner_axes(nest->inner)) <= MAX_SERIAL_POINTS);
}

static bool nesting_pays(const Schedule *schedule, const Nest *nest) {
  const Kernel *outer = nest->outer;
  bool can_split = !has_several_passes(schedule->arena, outer) && !has_online_sum(outer);
  return choose_whether(schedule->processor->chooser, UNTUNED,
                        count_points(outer, loop_axes(outer)) >= MIN_ELEMENTS &&
                            (can_split || suits_whole_results(nest)) && !scatters_reads(nest));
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
  bool caches = has_several_passes(arena, nest->outer);
  FOR_EACH (store, kernel->stores)
    store.value->is_cached = caches;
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
    add_store(arena, kernel,
              (Store){.value = joined[store.value->id], .access = &access, .level = level_above(store.level)});
  }
}

// Moves that step's kernel into the one that reduces its results, if there is one. `peeled` goes by the step.
static bool nest_step(Schedule *schedule, Routine *routine, int first, const int *reads, Kernel **peeled) {
  const StepList *steps = &routine->steps;
  Kernel *inner = steps->items[first].kernel;
  for (int k = first + 1; has_only_rows(inner) && k < min_of(first + MAX_DISTANCE, steps->count); k++) {
    Nest nest = {.inner = inner, .outer = steps->items[k].kernel};
    if (nest.outer->loop != inner->loop || reads_from(inner, nest.outer))
      break;
    if (find_nest(&nest, reads) && nesting_pays(schedule, &nest)) {
      peeled[k] = has_only_rows(nest.outer) ? NULL : peel_totals(schedule, routine, nest.outer);
      FOR_EACH (write, inner->writes)
        drop_scratch(routine, write->buffer);
      join_kernels(schedule->arena, &nest);
      steps->items[k].kernel = inner;
      return true;
    }
    if (peeled[k] && reads_from(inner, peeled[k]))
      break;
  }
  return false;
}

void nest_reductions(Schedule *schedule, Routine *routine) {
  int *reads = NEW_ARRAY(schedule->arena, int, schedule->buffers.count);
  Kernel **peeled = NEW_ARRAY(schedule->arena, Kernel *, routine->steps.count);
  FOR_EACH_KERNEL (kernel, routine->steps)
    FOR_EACH (read, kernel->reads)
      reads[read->buffer->id]++;
  StepList steps = {0};
  for (int k = 0; k < routine->steps.count; k++) {
    if (!nest_step(schedule, routine, k, reads, peeled))
      PUSH(schedule->arena, steps, routine->steps.items[k]);
    if (peeled[k])
      PUSH(schedule->arena, steps, kernel_step(peeled[k]));
  }
  routine->steps = steps;
}
