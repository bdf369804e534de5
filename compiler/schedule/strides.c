// Stride assignment and loop collapsing. Orders and pads each buffer's dimensions around its minor one, restates the
// accesses in elements of memory, and makes one loop of two where every access allows it.
//
//   before:  t[4, 10] with dimension 1 minor;          for i < 4, j < 32: y[i, j] = exp(x[i, j])
//   after:   strides 16, 1: rows of whole vectors;     for j < 128: y[j] = exp(x[j])
#include "schedule/layout.h"

// What the accesses ask of a buffer's layout.
typedef struct {
  Bits collapsed;
  Bits windowed; // these go outside the channels, so that each tap of a convolution is a dense matrix product
  Bits pixels;   // those of them that run over an image
} Needs;

static void note_needs(Needs *needs, const Kernel *kernel, const AccessList *accesses) {
  FOR_EACH (access, *accesses) {
    needs[access->buffer->id].collapsed |= access->collapsed;
    FOR_EACH_BIT (axis, window_axes(kernel))
      needs[access->buffer->id].windowed |= bit(access->dim[axis]);
    for (const DerivedAxis *window = kernel->derived; window < kernel->derived + kernel->derived_count; window++)
      needs[access->buffer->id].pixels |= bit(access->dim[window->axis]) | bit(access->dim[image_axis(window)]);
  }
}

// The dimension and all that are collapsed outside it.
static Bits run_ending_at(const Buffer *buffer, Bits collapsed, int dim) {
  Bits run = bit(dim), wide = wide_dims(&buffer->shape);
  while (has_bit(collapsed, dim = last_bit(wide & bits_below(dim))))
    run |= bit(dim);
  return run;
}

// Places a run outside the `span` elements placed so far, and returns the new span.
static int64_t place_run(Buffer *buffer, Bits run, int64_t span) {
  for (; run; run &= ~bit(last_bit(run))) {
    buffer->strides[last_bit(run)] = span;
    span *= buffer->shape.dims[last_bit(run)].size;
  }
  return span;
}

static void lay_out(const Schedule *schedule, Buffer *buffer, Needs needs) {
  const Processor *processor = schedule->processor;
  Bits left = wide_dims(&buffer->shape);
  int64_t span = 1;
  if (left) {
    Bits minor_run = is_internal(buffer) ? run_ending_at(buffer, needs.collapsed, buffer->minor_dim) : left;
    span = place_run(buffer, minor_run, span);
    buffer->minor_room = buffer->shape.dims[buffer->minor_dim].size;
    if (is_internal(buffer) && minor_run == bit(buffer->minor_dim))
      span = buffer->minor_room = round_up(span, lanes_for(processor, span));
    left &= ~minor_run;
  }
  // The target may pad rows, and the dimensions that a convolution's tile strides over. Padding elsewhere would only
  // keep loops from collapsing.
  Bits batch = needs.pixels && processor->scheduler->keeps_images_whole ? left & bit(0) & ~needs.windowed : 0;
  Bits padded = batch ? batch : needs.windowed;
  for (bool is_first = true; left; is_first = false) {
    Bits ends = left & ~needs.collapsed, channels = ends & ~needs.windowed & ~batch;
    Bits run = run_ending_at(buffer, needs.collapsed, last_bit(channels ? channels : ends));
    span = place_run(buffer, run,
                     is_first || (run & padded) ? processor->scheduler->row_pitch(schedule, buffer, span) : span);
    left &= ~run;
  }
  buffer->bytes = span * type_bytes(buffer->type);
}

// A vector store may run on into padding only if the access ends where the padding starts.
static int64_t find_room(const Kernel *kernel, const Access *access) {
  int axis = kernel->plan.vector_axis, dim = contiguous_dim(access, axis);
  if (dim == NONE || dim != access->buffer->minor_dim ||
      access->start[dim] + kernel->axes[axis].size != access->buffer->shape.dims[dim].size)
    return 0;
  return access->buffer->minor_room - access->start[dim];
}

static void resolve_accesses(const Kernel *kernel, const AccessList *accesses) {
  FOR_EACH (access, *accesses) {
    const Buffer *buffer = access->buffer;
    for (int axis = 0; axis < MAX_AXES; axis++)
      if (access->dim[axis] != NONE)
        access->stride[axis] = access->step[axis] * buffer->strides[access->dim[axis]];
    for (int d = 0; d < buffer->shape.rank; d++)
      access->offset += access->start[d] * buffer->strides[d];
    access->room = find_room(kernel, access);
  }
}

static bool are_contiguous_across(const AccessList *accesses, int outer, int inner, int64_t inner_size) {
  FOR_EACH (access, *accesses)
    if (access->stride[outer] != access->stride[inner] * inner_size)
      return false;
  return true;
}

static bool can_collapse_axes(const Kernel *kernel, int outer, int inner) {
  Bits both = bit(outer) | bit(inner), summed = both & kernel->inner, kept = both & kernel->kept_by_totals;
  int64_t size = kernel->axes[inner].size;
  Bits kept_apart = window_axes(kernel) | exact_axes(kernel) | kernel->strip.axis |
                    (kernel->strip.channels ? bit(kernel->plan.vector_axis) : 0);
  return outer != inner && (both & loop_axes(kernel) & ~kept_apart) == both && (!summed || summed == both) &&
         (!kept || kept == both) && outer != kernel->plan.vector_axis && outer != kernel->plan.operand_axis &&
         !has_bit(kernel->plan.summed, outer) && !is_dynamic(kernel->axes[inner]) &&
         are_contiguous_across(&kernel->reads, outer, inner, size) &&
         are_contiguous_across(&kernel->writes, outer, inner, size);
}

// Longer axes mean fewer loops and fuller vectors.
static void collapse_axes(Kernel *kernel) {
  for (int inner = 0; inner < kernel->axis_count; inner++)
    for (int outer = 0; outer < kernel->axis_count; outer++)
      if (can_collapse_axes(kernel, outer, inner)) {
        kernel->axes[inner] = multiply_dims(kernel->axes[outer], kernel->axes[inner]);
        kernel->axes[outer] = fixed_dim(1);
        outer = -1; // the longer axis may now meet one that was passed over
      }
}

void assign_strides(Schedule *schedule) {
  Needs *needs = NEW_ARRAY(schedule->arena, Needs, schedule->buffers.count);
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps) {
      note_needs(needs, kernel, &kernel->reads);
      note_needs(needs, kernel, &kernel->writes);
    }
  FOR_EACH (buffer, schedule->buffers)
    lay_out(schedule, buffer, needs[buffer->id]);
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps) {
      resolve_accesses(kernel, &kernel->reads);
      resolve_accesses(kernel, &kernel->writes);
    }
}

void collapse_loops(Schedule *schedule) {
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps)
      if (kernel->form != FORM_ATTENTION) // each of its axes has a meaning
        collapse_axes(kernel);
}
