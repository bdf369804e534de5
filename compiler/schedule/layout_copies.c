// Layout copies: where a kernel wants another minor (contiguous) dimension than a buffer has, it gets a transposed
// copy.
//
//   before:  y = f(t)                          t has dimension 1 minor, but the kernel wants 0
//   after:   t'0 = transpose(t);   y = f(t'0)
//
// Later kernels share the copy until the buffer is written again. A kernel that writes in another layout writes the
// copy, and a transposition follows it.
#include "schedule/layout.h"

enum { MAX_UNCOPIED_IMAGE_BYTES = 32768 }; // a smaller image fits in a first-level cache
static const double COPY_CYCLES_PER_ELEMENT = 0.5;

typedef struct {
  Buffer *by_minor_dim[MAX_RANK];
} LayoutCopies;

typedef struct {
  Schedule *schedule;
  Routine *routine;
  StepList steps;
  LayoutCopies *copies; // by the buffer's id: the copies that are up to date
} Insertion;

static Buffer *add_layout_copy(Insertion *in, const Buffer *original, int minor_dim) {
  Arena *arena = in->schedule->arena;
  Buffer *copy = add_buffer(in->schedule, SPACE_SCRATCH, original->type, &original->shape,
                            arena_format(arena, "%s'%d", original->name, minor_dim));
  copy->minor_dim = minor_dim;
  copy->reason = "a kernel wants another layout";
  PUSH(arena, in->routine->scratch, copy);
  in->copies[original->id].by_minor_dim[minor_dim] = copy;
  return copy;
}

static void add_transposition(Insertion *in, const Node *node, Buffer *from, Buffer *to) {
  Arena *arena = in->schedule->arena;
  Kernel *kernel = NEW(arena, Kernel);
  kernel->form = from->minor_dim == to->minor_dim ? FORM_LOOP : FORM_TRANSPOSE;
  Access access = span_shape(kernel, &from->shape);
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    if (access.dim[axis] == from->minor_dim)
      kernel->plan.operand_axis = axis;
    if (access.dim[axis] == to->minor_dim)
      kernel->plan.vector_axis = axis;
  }
  kernel->plan.cost = (double)element_count(&from->shape) * COPY_CYCLES_PER_ELEMENT;
  access.buffer = from;
  Value *value =
      add_value(arena, kernel, (Value){.kind = VALUE_LOAD, .node = node, .access = &access, .level = LEVEL_ELEMENT});
  access.buffer = to;
  add_store(arena, kernel, (Store){.value = value, .access = &access, .level = LEVEL_ELEMENT});
  PUSH(arena, in->steps, kernel_step(kernel));
}

// In an argument, the rows of a convolution's tile are whole images apart, and so compete for a few sets of the cache.
// A copy in scratch has padded rows, and is worth making even with the same minor dimension.
static bool causes_cache_conflicts(Chooser *chooser, const Kernel *kernel, const Access *access) {
  const Buffer *buffer = access->buffer;
  int64_t bytes = element_count(&buffer->shape) * type_bytes(buffer->type);
  return !is_internal(buffer) && is_product_operand(kernel, access) && (access_axes(access) & window_axes(kernel)) &&
         choose_whether(chooser, UNTUNED, bytes > MAX_UNCOPIED_IMAGE_BYTES);
}

// A few rows of a large table, or of a cache, are not worth a copy of it all.
static bool reads_little_of_it(const Kernel *kernel, const Access *access) {
  enum { FRACTION = 16 };
  const Buffer *buffer = access->buffer;
  Bits axes = access->picked.size ? loop_axes(kernel) : access_axes(access);
  return (access->picked.size || (buffer->space == SPACE_STATE && buffer->written_in_parts)) &&
         FRACTION * count_points(kernel, axes) <= element_count(&buffer->shape);
}

static void redirect_read(Insertion *in, const Kernel *kernel, const Value *load) {
  Buffer *original = load->access->buffer;
  int wanted = wanted_minor_dim(kernel, load->access);
  if (reads_little_of_it(kernel, load->access))
    return;
  if (causes_cache_conflicts(in->schedule->processor->chooser, kernel, load->access))
    wanted = wanted == NONE ? original->minor_dim : wanted;
  else if (wanted == NONE || wanted == original->minor_dim || original->is_frozen_weight)
    return;
  if (!in->copies[original->id].by_minor_dim[wanted])
    add_transposition(in, load->node, original, add_layout_copy(in, original, wanted));
  load->access->buffer = in->copies[original->id].by_minor_dim[wanted];
}

static void redirect_write(Insertion *in, const Kernel *kernel, const Store *store) {
  Buffer *original = store->access->buffer;
  int wanted = wanted_minor_dim(kernel, store->access);
  in->copies[original->id] = (LayoutCopies){0};
  if (wanted == NONE || wanted == original->minor_dim || original->written_in_parts || original->is_frozen_weight)
    return;
  store->access->buffer = add_layout_copy(in, original, wanted);
  add_transposition(in, store->value->node, store->access->buffer, original);
}

void insert_layout_copies(Schedule *schedule) {
  int original_count = schedule->buffers.count;
  FOR_EACH (routine, schedule->routines) {
    Insertion in = {
        .schedule = schedule, .routine = routine, .copies = NEW_ARRAY(schedule->arena, LayoutCopies, original_count)};
    FOR_EACH (step, routine->steps) {
      const Kernel *kernel = step.kernel;
      FOR_EACH (value, kernel->values)
        if (value->access)
          redirect_read(&in, kernel, value);
      PUSH(schedule->arena, in.steps, step);
      FOR_EACH (store, kernel->stores)
        redirect_write(&in, kernel, &store);
    }
    routine->steps = in.steps;
  }
}
