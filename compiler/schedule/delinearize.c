// Delinearisation: a buffer gets the dimensions in which it is read, as when a linear layer's result is read as images.
//
//   before:  t[rows, 3136];     t[a, b] = x @ w;       y = f(t[a, 49b + 7c + d])      vectors along b would be strided
//   after:   t[rows, 64, 49];   t[a, 0, b] = x @ w;    y = f(t[a, b, 7c + d])         b may be minor in a layout copy
#include "schedule/layout.h"

typedef struct {
  const Kernel *kernel;
  Access *access;
} Use;

typedef LIST(Use) UseList;

typedef struct {
  int dim;
  int64_t inner_size; // 0 if there is no split
} Split;

// Of the axes that move along that dimension, those that do not step by whole inner parts.
static Bits axes_within(const Access *access, Split split) {
  Bits axes = 0;
  FOR_EACH_BIT (axis, access_axes(access))
    axes |= access->dim[axis] == split.dim && access->step[axis] % split.inner_size ? bit(axis) : 0;
  return axes;
}

static bool stays_in_inner_part(Use use, Split split) {
  int64_t last = use.access->start[split.dim] % split.inner_size;
  FOR_EACH_BIT (axis, axes_within(use.access, split))
    last += (axis_size(use.kernel, axis) - 1) * use.access->step[axis];
  return last < split.inner_size;
}

// It pays if an outer axis would fill a vector, and no inner one does.
static Split find_split(const Processor *processor, Use use) {
  const Access *access = use.access;
  FOR_EACH_BIT (axis, access_axes(access)) {
    Split split = {access->dim[axis], access->step[axis]};
    Dim whole = access->buffer->shape.dims[split.dim];
    if (split.inner_size == 1 || is_dynamic(whole) || whole.size != split.inner_size * axis_size(use.kernel, axis) ||
        !stays_in_inner_part(use, split))
      continue;
    bool pays = axis_size(use.kernel, axis) >= processor->lanes;
    FOR_EACH_BIT (inner, axes_within(access, split))
      pays &= axis_size(use.kernel, inner) < processor->lanes;
    if (choose_whether(processor->chooser, UNTUNED, pays))
      return split;
  }
  return (Split){0};
}

// An access that crosses from one inner part to the next has the two dimensions collapsed.
static void split_access(Use use, Split split) {
  Access *access = use.access;
  int outer = split.dim, inner = outer + 1;
  bool stays = stays_in_inner_part(use, split);
  Bits within = axes_within(access, split), before = bits_below(outer);
  FOR_EACH_BIT (axis, access_axes(access))
    if (access->dim[axis] == outer && stays && !has_bit(within, axis))
      access->step[axis] /= split.inner_size;
    else if (access->dim[axis] >= outer)
      access->dim[axis]++;
  for (int d = MAX_RANK - 1; d > outer; d--)
    access->start[d] = access->start[d - 1];
  access->start[outer] = stays ? access->start[inner] / split.inner_size : 0;
  access->start[inner] -= access->start[outer] * split.inner_size;
  bool is_collapsed = !stays || has_bit(access->collapsed, outer);
  access->collapsed =
      (access->collapsed & before) | (access->collapsed & ~before) << 1 | (is_collapsed ? bit(outer) : 0);
}

static void split_shape(Shape *shape, Split split) {
  for (int d = shape->rank++; d > split.dim; d--)
    shape->dims[d] = shape->dims[d - 1];
  shape->dims[split.dim] = fixed_dim(shape->dims[split.dim].size / split.inner_size);
  shape->dims[split.dim + 1] = fixed_dim(split.inner_size);
}

// Other kernels than matrix products take the shape of their readers in fusion.
static bool can_split(const Kernel *writer, const Buffer *buffer, const UseList *uses) {
  bool can = writer->form == FORM_PRODUCT && !writer->derived_count && buffer->space == SPACE_SCRATCH &&
             !buffer->written_in_parts && buffer->shape.rank < MAX_RANK;
  FOR_EACH (use, *uses)
    can &= (use.kernel->form == FORM_LOOP || use.kernel->form == FORM_PRODUCT) && !use.access->loop &&
           !use.access->picked.size;
  return can;
}

static void delinearize(const Processor *processor, Buffer *buffer, const UseList *uses) {
  Split split = {0};
  for (int i = 0; i < uses->count && !split.inner_size; i++)
    split = find_split(processor, uses->items[i]);
  if (!split.inner_size)
    return;
  FOR_EACH (use, *uses)
    split_access(use, split);
  split_shape(&buffer->shape, split);
}

void delinearize_buffers(Schedule *schedule) {
  Arena *arena = arena_create();
  UseList *uses = NEW_ARRAY(arena, UseList, schedule->buffers.count);
  FOR_EACH (routine, schedule->routines) {
    FOR_EACH_KERNEL (kernel, routine->steps) {
      FOR_EACH (access, kernel->reads)
        PUSH(arena, uses[access->buffer->id], (Use){kernel, access});
      FOR_EACH (access, kernel->writes)
        PUSH(arena, uses[access->buffer->id], (Use){kernel, access});
    }
    FOR_EACH_KERNEL (kernel, routine->steps)
      FOR_EACH (access, kernel->writes)
        if (can_split(kernel, access->buffer, &uses[access->buffer->id]))
          delinearize(schedule->processor, access->buffer, &uses[access->buffer->id]);
  }
  arena_destroy(arena);
}
