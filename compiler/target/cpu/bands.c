// Finds the bands. bands.h has the example.
#include "target/cpu/bands.h"

#include "target/cpu/windows.h"

enum {
  MAX_DISTANCE = 8,      // from a band's centre to its leader or follower, in steps; a weight's kernels may lie between
  MIN_LINES = 8,         // so that as many threads have work
  MIN_STRIPS = 2,        // or else the whole is as near as a strip
  IMAGES_PER_WEIGHT = 2, // in bytes; a heavier weight is cut into blocks of channels
  L2S_OF_ROWS = 8,       // the least that a row kernel stores, in L2 caches; less gains nothing measurable
  STRIP_PIXELS = 190,    // at least, since each strip packs the weight again,
  WINOGRAD_PIXELS = 2048, // or transforms it
  STRIP_CHANNELS = 128,   // at least, since each block of them reads the image again
};

static const double STRIP_BUDGET = 0.5;      // of L2
static const double WORSE_TILE_RATIO = 1.03; // more would cost what a band saves

// The dimension of the buffer whose index is always that of the axis, or NONE.
static int dim_of_lines(const Kernel *kernel, const Access *access, int axis) {
  int dim = access->dim[axis];
  if (dim == NONE || access->step[axis] != 1 || access->start[dim] || has_bit(access->collapsed, dim) ||
      !same_dim(kernel->axes[axis], access->buffer->shape.dims[dim]))
    return NONE;
  for (int other = 0; other < MAX_AXES; other++)
    if (other != axis && access->dim[other] == dim)
      return NONE;
  return dim;
}

// Whether the reader takes anything from the writer, and at each index of its axis only what the writer stores at the
// same index of its own.
static bool reads_line_by_line(const Kernel *reader, int read_axis, const Kernel *writer, int written_axis) {
  bool reads_any = false;
  FOR_EACH (read, reader->reads) {
    const Access *write = find_access(&writer->writes, read->buffer);
    int dim = write ? dim_of_lines(writer, write, written_axis) : NONE;
    if (write && (dim == NONE || dim != dim_of_lines(reader, read, read_axis)))
      return false;
    reads_any |= write != NULL;
  }
  return reads_any;
}

// The outer axes that any strip may cut, if the kernel stores only new values.
static Bits line_axes(const Kernel *kernel) {
  int lanes = kernel->plan.vector_axis;
  if (kernel->loop || kernel->strip.axis || lanes == NONE || has_total(kernel) || has_store_at(kernel, LEVEL_TOTAL))
    return 0;
  FOR_EACH (write, kernel->writes)
    if (write->buffer->space != SPACE_SCRATCH || write->buffer->written_in_parts)
      return 0;
  return outer_axes(kernel) & ~bit(lanes);
}

// A tile slides along the last window.
static Bits line_axes_of_convolution(const Kernel *kernel) {
  if (kernel->form != FORM_PRODUCT || kernel->anchor->node->as.product.window_count < 2 || sums_pixels(kernel))
    return 0;
  int down = kernel->derived_count > 1 ? kernel->derived[0].kept : NONE;
  return line_axes(kernel) & (~window_axes(kernel) | (down == NONE || is_dynamic(kernel->axes[down]) ? 0 : bit(down)));
}

static Bits line_axes_of_rows(const Kernel *kernel) {
  return kernel->form == FORM_LOOP && kernel->inner ? line_axes(kernel) : 0;
}

typedef struct {
  int step, axis; // the axis is NONE if there is no such kernel
} Member;

// Whether that step may move past those from `first` up to `end`.
static bool can_pass(const StepList *steps, int step, int first, int end) {
  const Kernel *kernel = steps->items[step].kernel;
  for (int k = first; k < end; k++)
    if (steps->items[k].kernel->loop || reads_from(kernel, steps->items[k].kernel) ||
        reads_from(steps->items[k].kernel, kernel))
      return false;
  return true;
}

// A map after a row kernel is left to lead a convolution.
static Member find_follower(const StepList *steps, Member centre) {
  const Kernel *writer = steps->items[centre.step].kernel;
  for (int k = centre.step + 1; k < min_of(centre.step + MAX_DISTANCE, steps->count); k++) {
    const Kernel *kernel = steps->items[k].kernel;
    bool may_follow = kernel->form == FORM_LOOP && (kernel->inner || writer->form == FORM_PRODUCT);
    FOR_EACH_BIT (axis, may_follow ? line_axes(kernel) : 0)
      if (reads_line_by_line(kernel, axis, writer, centre.axis) && can_pass(steps, k, centre.step + 1, k))
        return (Member){k, axis};
  }
  return (Member){.axis = NONE};
}

static Member find_leader(const StepList *steps, Member centre, Member follower) {
  const Kernel *reader = steps->items[centre.step].kernel;
  const DerivedAxis *window = window_along(reader, centre.axis);
  for (int k = centre.step - 1; k >= max_of(centre.step - MAX_DISTANCE, 0); k--) {
    const Kernel *kernel = steps->items[k].kernel;
    bool may_lead = kernel->form == FORM_LOOP && !reads_from(steps->items[follower.step].kernel, kernel);
    FOR_EACH_BIT (axis, may_lead ? line_axes(kernel) : 0)
      if (reads_line_by_line(reader, window ? window->axis : centre.axis, kernel, axis) &&
          can_pass(steps, k, k + 1, centre.step))
        return (Member){k, axis};
  }
  return (Member){.axis = NONE};
}

// No tile runs across the lines of a band.
static bool needs_tile_along(const Processor *processor, const Kernel *kernel, int axis) {
  Kernel in_band = *kernel;
  in_band.strip.axis = bit(axis);
  return cheapest_tile(processor, &in_band, kernel->plan, NONE).cycles >
         WORSE_TILE_RATIO * cheapest_tile(processor, kernel, kernel->plan, NONE).cycles;
}

// The next two give a strip of no lines if a band would not pay. `channels` is that of a block, or 0 if none can be
// cut.

static LineStrip strip_of_convolution(const Processor *processor, const Kernel *kernel, int axis, int64_t channels) {
  int64_t size = axis_size(kernel, axis), results = kernel->writes.items[0]->buffer->bytes, images = results,
          weights = 0;
  for (int side = LEFT; side <= RIGHT; side++)
    *(has_bit(operand_axes(kernel, product_operand(kernel, side)), axis) ? &images : &weights) +=
        product_operand(kernel, side)->buffer->bytes;
  bool is_winograd = kernel->plan.method == PLAN_WINOGRAD;
  if (!is_winograd && kernel->derived_count && needs_tile_along(processor, kernel, axis))
    return (LineStrip){0};
  int64_t line_pixels = count_points(kernel, outer_axes(kernel) & ~bit(kernel->plan.vector_axis) & ~bit(axis));
  int64_t fewest = divide_up(is_winograd ? WINOGRAD_PIXELS : STRIP_PIXELS, line_pixels);
  int64_t budget = (int64_t)(STRIP_BUDGET * core_of(processor)->l2_bytes), unit = strip_unit(kernel, axis);
  int64_t lines = round_up(max_of(budget * size / images, fewest), unit);
  if (size >= MIN_LINES && size >= MIN_STRIPS * lines && images >= IMAGES_PER_WEIGHT * weights)
    return (LineStrip){.lines = lines};
  int64_t blocks = channels ? divide_up(axis_size(kernel, kernel->plan.vector_axis), channels) : 0;
  if (size * blocks < MIN_LINES || results <= budget)
    return (LineStrip){0};
  return (LineStrip){.lines = round_up(max_of(budget * size * blocks / results, fewest), unit), .channels = channels};
}

// It reads about as much as it stores.
static LineStrip strip_of_rows(const Processor *processor, const Kernel *kernel, int axis) {
  int64_t size = axis_size(kernel, axis), l2_bytes = core_of(processor)->l2_bytes, stored = 0;
  FOR_EACH (write, kernel->writes)
    stored += write->buffer->bytes;
  if (size < MIN_LINES || stored < L2S_OF_ROWS * l2_bytes)
    return (LineStrip){0};
  return (LineStrip){.lines = max_of((int64_t)(STRIP_BUDGET * (double)l2_bytes) * size / max_of(2 * stored, 1), 1)};
}

// The least block of at least `least` channels that cuts no tile of the centre, nor the follower's interleaved vectors.
// It is 0 unless there are several.
static int64_t block_of_channels(const Processor *processor, const Kernel *centre, const Kernel *follower,
                                 int64_t least) {
  int axis = centre->plan.vector_axis;
  if (centre->form != FORM_PRODUCT || is_dynamic(centre->axes[axis]) ||
      !has_bit(outer_axes(follower), follower->plan.vector_axis) ||
      !reads_line_by_line(follower, follower->plan.vector_axis, centre, axis))
    return 0;
  Tile tile = cheapest_tile(processor, centre, centre->plan, NONE);
  int64_t width =
      centre->plan.method == PLAN_WINOGRAD ? winograd_width(processor, centre) : tile_width(processor, centre, &tile);
  int64_t channels = round_up(least, width);
  while (channels % ((int64_t)MAX_WAYS * processor->lanes))
    channels += width;
  return channels < axis_size(centre, axis) ? channels : 0;
}

// All but the first choice are for the random tests.
static LineStrip choose_strip(const Processor *processor, const Kernel *centre, int axis, const Kernel *follower) {
  int64_t least = centre->plan.method == PLAN_WINOGRAD ? 1 : STRIP_CHANNELS, unit = strip_unit(centre, axis);
  const LineStrip strips[] = {
      centre->form == FORM_PRODUCT
          ? strip_of_convolution(processor, centre, axis, block_of_channels(processor, centre, follower, least))
          : strip_of_rows(processor, centre, axis),
      {.lines = unit},
      {.lines = 3 * unit},
      {.lines = 2 * unit, .channels = block_of_channels(processor, centre, follower, 1)}};
  return strips[choose_in_order(processor->chooser, UNTUNED, COUNT_OF(strips))];
}

static void join_band(StepList *steps, Member member, LineStrip strip, bool is_first) {
  LineStrip *own = &steps->items[member.step].kernel->strip; // field by field, since kernels are compared as memory
  own->axis = bit(member.axis);
  own->lines = strip.lines;
  own->channels = strip.channels;
  own->overlaps = strip.overlaps;
  steps->items[member.step].fused_with_previous = !is_first;
}

static void move_step(StepList *steps, int from, int to) {
  Step moving = steps->items[from];
  for (int k = from, next = from < to ? 1 : -1; k != to; k += next)
    steps->items[k] = steps->items[k + next];
  steps->items[to] = moving;
}

static bool form_band(const Processor *processor, StepList *steps, Member centre) {
  Kernel *kernel = steps->items[centre.step].kernel;
  Member follower = find_follower(steps, centre);
  if (follower.axis == NONE)
    return false;
  LineStrip strip = choose_strip(processor, kernel, centre.axis, steps->items[follower.step].kernel);
  if (!strip.lines)
    return false;
  Member leader = strip.channels ? (Member){.axis = NONE} : find_leader(steps, centre, follower);
  if (leader.axis != NONE) {
    join_band(steps, leader, (LineStrip){.overlaps = window_along(kernel, centre.axis) != NULL}, true);
    move_step(steps, leader.step, centre.step - 1);
  }
  join_band(steps, centre, strip, leader.axis == NONE);
  join_band(steps, follower, (LineStrip){.channels = strip.channels}, false);
  move_step(steps, follower.step, centre.step + 1);
  return true;
}

static void form_bands_around(const Processor *processor, StepList *steps, Bits (*axes_of_centre)(const Kernel *)) {
  for (int k = 0; k < steps->count; k++)
    FOR_EACH_BIT (axis, axes_of_centre(steps->items[k].kernel))
      if (form_band(processor, steps, (Member){k, axis}))
        break;
}

// Recomputation moves single steps, and OpenBLAS takes a product whole. Row kernels choose first, since a pool's
// gradient stores more than the convolution before it.
void form_bands(Schedule *schedule) {
  if (!schedule->optimizes || schedule->saves_memory || schedule->processor->gemm == GEMM_LIBRARY)
    return;
  FOR_EACH (routine, schedule->routines) {
    form_bands_around(schedule->processor, &routine->steps, line_axes_of_rows);
    form_bands_around(schedule->processor, &routine->steps, line_axes_of_convolution);
  }
}
