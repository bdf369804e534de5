// Layouts are chosen after fusion, when it is known what each kernel reads and writes. Every choice is correct, as
// an access that is not contiguous is made one element at a time; the aim is that none needs to be.
#include "schedule/layout.h"

void choose_layouts(Schedule *schedule) {
  const Scheduler *scheduler = schedule->processor->scheduler;
  if (scheduler->before_layout)
    scheduler->before_layout(schedule);
  assign_layouts(schedule);
  if (scheduler->transposes)
    insert_layout_copies(schedule);
  assign_strides(schedule);
  schedule->laid_out = true;
  scheduler->after_layout(schedule);
}

typedef struct {
  Buffer *by_minor_dim[MAX_RANK];
} Layouts;

typedef struct {
  Schedule *schedule;
  Routine *routine;
  StepList steps;
  Layouts *twins; // by the buffer's id: those that hold what it holds now
} Insertion;

static Buffer *add_twin(Insertion *in, const Buffer *home, int minor_dim) {
  Arena *arena = in->schedule->arena;
  Buffer *twin = add_buffer(in->schedule, SPACE_SCRATCH, home->type, &home->shape,
                            arena_format(arena, "%s'%d", home->name, minor_dim));
  twin->minor_dim = minor_dim;
  twin->reason = "a kernel wants another layout";
  PUSH(arena, in->routine->scratch, twin);
  in->twins[home->id].by_minor_dim[minor_dim] = twin;
  return twin;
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
  kernel->plan.cost = (double)element_count(&from->shape) / 2;
  access.buffer = from;
  Value *value =
      add_value(arena, kernel, (Value){.kind = VALUE_LOAD, .node = node, .access = &access, .level = LEVEL_ELEMENT});
  access.buffer = to;
  add_store(arena, kernel, (Store){.value = value, .access = &access, .level = LEVEL_ELEMENT});
  PUSH(arena, in->steps, kernel_step(kernel));
}

// The rows of a convolution's tile are whole images apart in an argument, and so compete for a few sets of the cache.
static bool is_awkward_image(const Kernel *kernel, const Access *access) {
  enum { SMALL_BYTES = 32768 };
  const Buffer *buffer = access->buffer;
  return !is_internal(buffer) && is_product_operand(kernel, access) && (access_axes(access) & window_axes(kernel)) &&
         element_count(&buffer->shape) * type_bytes(buffer->type) > SMALL_BYTES;
}

static void redirect_read(Insertion *in, const Kernel *kernel, const Value *load) {
  Buffer *home = load->access->buffer;
  int wanted = wanted_minor_dim(kernel, load->access);
  if (is_awkward_image(kernel, load->access))
    wanted = wanted == NONE ? home->minor_dim : wanted;
  else if (wanted == NONE || wanted == home->minor_dim)
    return;
  if (!in->twins[home->id].by_minor_dim[wanted])
    add_transposition(in, load->node, home, add_twin(in, home, wanted));
  load->access->buffer = in->twins[home->id].by_minor_dim[wanted];
}

static void redirect_write(Insertion *in, const Kernel *kernel, const Store *store) {
  Buffer *home = store->access->buffer;
  int wanted = wanted_minor_dim(kernel, store->access);
  in->twins[home->id] = (Layouts){0};
  if (wanted == NONE || wanted == home->minor_dim || home->written_in_parts)
    return;
  store->access->buffer = add_twin(in, home, wanted);
  add_transposition(in, store->value->node, store->access->buffer, home);
}

void insert_layout_copies(Schedule *schedule) {
  int home_count = schedule->buffers.count;
  FOR_EACH (routine, schedule->routines) {
    Insertion in = {.schedule = schedule, .routine = routine, .twins = NEW_ARRAY(schedule->arena, Layouts, home_count)};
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
