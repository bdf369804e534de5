// Layout copies: where a kernel wants another minor (contiguous) dimension than a buffer has, it gets a transposed
// copy.
//
//   before:  y = f(t)                          t has dimension 1 minor, but the kernel wants 0
//   after:   t'0 = transpose(t);   y = f(t'0)
//
// Later kernels share the copy until the buffer is written again. A kernel that writes in another layout writes the
// copy, and a transposition follows it. A copy of what a loop does not write is made before the loop, and one of what
// it stacks holds a single element.
#include "schedule/layout.h"
#include "schedule/step_loops.h"

enum { MAX_UNCOPIED_IMAGE_BYTES = 32768 }; // a smaller image fits in a first-level cache
static const double COPY_CYCLES_PER_ELEMENT = 0.5;

typedef struct {
  Buffer *by_minor_dim[MAX_RANK];
} LayoutCopies;

typedef struct {
  Schedule *schedule;
  Routine *routine;
  StepList steps;
  BufferList written_in_loops;
  // By the buffer's id
  LayoutCopies *copies;    // those that are up to date
  const Node **written_in; // the innermost loop that writes it, or NULL
} Insertion;

static bool is_being_stacked(const Insertion *in, const Access *access) {
  return access->loop && access->loop == in->written_in[access->buffer->id];
}

static Buffer *add_layout_copy(Insertion *in, const Access *access, int minor_dim) {
  Arena *arena = in->schedule->arena;
  const Buffer *original = access->buffer;
  Buffer *copy = add_buffer(in->schedule, SPACE_SCRATCH, original->type, &original->shape,
                            arena_format(arena, "%s'%d", original->name, minor_dim));
  if (is_being_stacked(in, access))
    copy->shape.dims[0] = fixed_dim(1);
  copy->minor_dim = minor_dim;
  copy->reason = "a kernel wants another layout";
  PUSH(arena, in->routine->scratch, copy);
  in->copies[original->id].by_minor_dim[minor_dim] = copy;
  return copy;
}

static void redirect(const Insertion *in, Access *access, Buffer *copy) {
  if (is_being_stacked(in, access)) {
    access->dim[STEP_AXIS] = NONE;
    access->loop = NULL;
    access->counter = NULL;
  }
  access->buffer = copy;
}

// It goes after the steps so far, but before those of any loop inside its own.
static void insert_step(Insertion *in, Kernel *kernel, const Node *current_loop) {
  const Node *passed = kernel->loop == current_loop ? NULL : loop_directly_inside(kernel->loop, current_loop);
  int at = in->steps.count;
  PUSH(in->schedule->arena, in->steps, kernel_step(kernel));
  for (; passed && at > 0 && encloses(passed, in->steps.items[at - 1].kernel->loop); at--)
    in->steps.items[at] = in->steps.items[at - 1];
  in->steps.items[at] = kernel_step(kernel);
}

typedef enum { INTO_COPY, OUT_OF_COPY } Direction;

// `original` is the access of `user` that is to go to the copy.
static void add_transposition(Insertion *in, const Kernel *user, const Node *node, const Access *original, Buffer *copy,
                              Direction direction) {
  Arena *arena = in->schedule->arena;
  Kernel *kernel = NEW(arena, Kernel);
  kernel->form = original->buffer->minor_dim == copy->minor_dim ? FORM_LOOP : FORM_TRANSPOSE;
  kernel->loop = user->loop;
  while (kernel->loop && !encloses(kernel->loop, in->written_in[original->buffer->id]))
    kernel->loop = outer_loop(kernel->loop);
  Access in_copy = span_shape(kernel, &copy->shape), in_original = in_copy;
  in_copy.buffer = copy;
  in_original.buffer = original->buffer;
  if (is_being_stacked(in, original)) {
    in_original.dim[STEP_AXIS] = original->dim[STEP_AXIS];
    in_original.step[STEP_AXIS] = 1;
    in_original.loop = original->loop;
    in_original.counter = original->counter;
  }
  Access *from = direction == INTO_COPY ? &in_original : &in_copy,
         *to = direction == INTO_COPY ? &in_copy : &in_original;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    if (from->dim[axis] == from->buffer->minor_dim)
      kernel->plan.operand_axis = axis;
    if (to->dim[axis] == to->buffer->minor_dim)
      kernel->plan.vector_axis = axis;
  }
  kernel->plan.cost = (double)element_count(&copy->shape) * COPY_CYCLES_PER_ELEMENT;
  Value *value =
      add_value(arena, kernel, (Value){.kind = VALUE_LOAD, .node = node, .access = from, .level = LEVEL_ELEMENT});
  add_store(arena, kernel, (Store){.value = value, .access = to, .level = LEVEL_ELEMENT});
  insert_step(in, kernel, user->loop);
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
    add_transposition(in, kernel, load->node, load->access, add_layout_copy(in, load->access, wanted), INTO_COPY);
  redirect(in, load->access, in->copies[original->id].by_minor_dim[wanted]);
}

static void redirect_write(Insertion *in, const Kernel *kernel, const Store *store) {
  Buffer *original = store->access->buffer;
  int wanted = wanted_minor_dim(kernel, store->access);
  in->copies[original->id] = (LayoutCopies){0};
  if (wanted == NONE || wanted == original->minor_dim || original->written_in_parts || original->is_frozen_weight)
    return;
  Buffer *copy = add_layout_copy(in, store->access, wanted);
  add_transposition(in, kernel, store->value->node, store->access, copy, OUT_OF_COPY);
  redirect(in, store->access, copy);
}

static void find_writing_loops(Insertion *in) {
  FOR_EACH_KERNEL (kernel, in->routine->steps)
    FOR_EACH (access, kernel->writes) {
      in->written_in[access->buffer->id] = kernel->loop; // a carry's next value comes after its first
      if (kernel->loop)
        PUSH(in->schedule->arena, in->written_in_loops, access->buffer);
    }
}

// The next iteration finds other values in what a loop writes, and the steps after it see whole stacks.
static void cross_loop_border(const Insertion *in, const Node *from, const Node *to) {
  FOR_EACH (buffer, in->written_in_loops)
    if (encloses(in->written_in[buffer->id], from) != encloses(in->written_in[buffer->id], to))
      in->copies[buffer->id] = (LayoutCopies){0};
}

void insert_layout_copies(Schedule *schedule) {
  int original_count = schedule->buffers.count;
  FOR_EACH (routine, schedule->routines) {
    Insertion in = {.schedule = schedule,
                    .routine = routine,
                    .copies = NEW_ARRAY(schedule->arena, LayoutCopies, original_count),
                    .written_in = NEW_ARRAY(schedule->arena, const Node *, original_count)};
    find_writing_loops(&in);
    const Node *loop = NULL;
    FOR_EACH (step, routine->steps) {
      const Kernel *kernel = step.kernel;
      if (kernel->loop != loop)
        cross_loop_border(&in, loop, kernel->loop);
      loop = kernel->loop;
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
