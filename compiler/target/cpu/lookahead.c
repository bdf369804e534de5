// Software prefetch, one phase ahead. A phase is an iteration of an outer loop that touches new memory: a pixel of a
// convolution or a line of them, a block of the pixels that it sums over, a row of tiles, or a column of them in a
// panel.
//
//   before:  for each phase p:  stall on the data of p;  for each run r:  multiply-adds
//   after:   for each phase p:  for each run r:  prefetch portion r of the data of p + 1;  multiply-adds
//
// Only a few cache lines are requested at a time, since a burst of prefetches stalls the processor too.
#include "target/cpu/lookahead.h"

#include "target/cpu/loop_order.h"
#include "target/cpu/loops.h"
#include "target/cpu/packing.h"
#include "target/cpu/prefetch.h"
#include "target/cpu/windows.h"

// A longer stream, as a fraction of L2, would evict what the current phase needs.
static const double MAX_STREAM_FRACTION = 0.25;

// A range of memory is prefetched whole only if the phase uses more than this fraction of it.
static const double MIN_DENSITY = 0.5;

typedef struct {
  int axis; // along which the phases follow one another
  int64_t length;
  Bits within; // the axes that a phase runs over
} Phase;

static int64_t length_of(const Emitter *e, int axis) { return block_length(e->kernel, config_of(e->kernel), axis); }

static int64_t scale_of(const DerivedAxis *window, int axis) {
  return axis == window->kept ? window->kept_scale : window->summed_scale;
}

// The streams

// Whether a phase uses most of the memory between one index of `moving` and the next, and none outside it.
static bool is_dense(const Emitter *e, const Access *access, int moving, Phase phase) {
  const Kernel *kernel = e->kernel;
  int64_t used = 1;
  FOR_EACH_BIT (axis, access_axes(access) & (phase.within | derived_axes(kernel)) & ~bit(moving)) {
    if (axis == config_of(kernel)->split_axis)
      return false;
    if (access->stride[axis] < access->stride[moving])
      used *= length_of(e, axis);
    else if (!has_bit(derived_axes(kernel), axis))
      return false;
  }
  return (double)used > MIN_DENSITY * (double)access->stride[moving];
}

// Where in the image the phase's last tap falls.
static Point furthest_point(Emitter *e, const Access *access, const Point *start, Phase phase) {
  Point point = moved(e, start, phase.axis, phase.length - 1);
  for (int i = 0; i < e->kernel->derived_count; i++) {
    const DerivedAxis *window = &e->kernel->derived[i];
    if (!access->stride[window->axis] || has_bit(phase.within, image_axis(window)))
      continue;
    point.shift[window->tap] = scale_of(window, window->tap) > 0 ? axis_size(e->kernel, window->tap) - 1 : 0;
    derive_index(e, &point, window);
  }
  return point;
}

static void add_stream(Emitter *e, Lookahead *ahead, const Access *access, const Point *start, Phase phase) {
  int moving = phase.axis;
  int64_t indices = phase.length;
  for (int i = 0; i < e->kernel->derived_count; i++) {
    const DerivedAxis *window = &e->kernel->derived[i];
    if (access->stride[window->axis] && image_axis(window) == phase.axis) {
      moving = window->axis;
      indices = divide_up(phase.length * scale_of(window, phase.axis), window->divisor);
    }
  }
  int64_t pitch = access->stride[moving] * type_bytes(access->buffer->type);
  if (pitch <= 0 || (double)(pitch * indices) > MAX_STREAM_FRACTION * core_of(e->processor)->l2_bytes ||
      ahead->count == MAX_STREAMS || is_looked_ahead(ahead, access->buffer) || !is_likely_uncached(e, access) ||
      !is_dense(e, access, moving, phase))
    return;
  Point last = furthest_point(e, access, start, phase);
  ahead->streams[ahead->count++] =
      (Stream){access->buffer, ir_offset_bytes(e->ir, address_of(e, &last, access), pitch), pitch * indices};
}

bool is_looked_ahead(const Lookahead *ahead, const Buffer *buffer) {
  for (int i = 0; i < ahead->count; i++)
    if (ahead->streams[i].buffer == buffer)
      return true;
  return false;
}

// The pace

static int64_t count_window_steps(const Emitter *e, const DerivedAxis *window) {
  int terms = window == last_window(e->kernel) ? config_of(e->kernel)->tile.terms : 0;
  return max_of(length_of(e, window->summed) / (terms ? terms : window->divisor), 1);
}

// The fewest runs in a phase that is away from the image's edges.
static int64_t count_runs(const Emitter *e, Phase phase) {
  const Kernel *kernel = e->kernel;
  const Tile *tile = &config_of(kernel)->tile;
  int64_t runs = 1, width = tile_width(e->processor, kernel, tile);
  FOR_EACH_BIT (axis, phase.within & outer_axes(kernel))
    runs *= divide_up(length_of(e, axis), axis == tile->row_axis ? tile->rows : axis == e->vector_axis ? width : 1);
  for (const DerivedAxis *window = kernel->derived; window < kernel->derived + kernel->derived_count; window++)
    if (window != last_window(kernel) || summed_inside_windows(kernel))
      runs *= count_window_steps(e, window);
  return runs * count_block_points(kernel, config_of(kernel), summed_outside_windows(kernel));
}

// A bf16 pair, or a vector of a dot product, counts as one term.
static int64_t count_terms_in_a_run(const Emitter *e) {
  Plan plan = e->kernel->plan;
  Bits axes = summed_inside_windows(e->kernel);
  int64_t terms = axes || !e->kernel->derived_count ? count_block_points(e->kernel, config_of(e->kernel), axes)
                                                    : count_window_steps(e, last_window(e->kernel));
  return divide_up(terms, paired_axes(plan) ? 2 : takes_dot_products(plan) ? axis_lanes(e, plan.operand_axis) : 1);
}

static bool is_too_bursty(const Emitter *e, const Lookahead *ahead) {
  int64_t lines = 0;
  for (int i = 0; i < ahead->count; i++)
    lines += divide_up(ahead->streams[i].bytes, ahead->portions * core_of(e->processor)->line_bytes);
  return lines > core_of(e->processor)->prefetches_in_flight;
}

// Prefetches at each term compete with the innermost loop's loads, so they are the second choice.
static Lookahead begin_phase(Emitter *e, const Point *start, Phase phase) {
  Lookahead ahead = {.pace = AT_EACH_RUN, .portions = count_runs(e, phase)};
  FOR_EACH (access, e->kernel->reads)
    add_stream(e, &ahead, access, start, phase);
  FOR_EACH (access, e->kernel->writes)
    add_stream(e, &ahead, access, start, phase);
  if (is_too_bursty(e, &ahead)) {
    ahead.pace = AT_EACH_TERM;
    ahead.portions *= count_terms_in_a_run(e);
  }
  if (is_too_bursty(e, &ahead) && summed_inside_windows(e->kernel)) // a depthwise tile waits for memory anyway
    return (Lookahead){0};
  ahead.issued = ir_zeroed_local(e->ir, e->ir->index);
  return ahead;
}

Lookahead look_ahead_to_next_pixel(Emitter *e, const Point *start, int axis) {
  const Kernel *kernel = e->kernel;
  bool is_along_image = false;
  for (int i = 0; i < kernel->derived_count; i++)
    is_along_image |= axis == image_axis(&kernel->derived[i]);
  if (!is_along_image ||
      (kernel->strip.axis & window_axes(kernel))) // the next line is then a whole batch of lines away
    return (Lookahead){0};
  Bits tiled = bit(config_of(kernel)->tile.row_axis) | bit(kernel->plan.vector_axis);
  return begin_phase(e, start, (Phase){axis, 1, tiled | inner_axes(kernel)});
}

// With few channels on either side, a row's arithmetic is too short to hide its loads and stores.
Lookahead look_ahead_to_next_rows(Emitter *e, const Point *corner) {
  enum { MIN_TERMS_PER_ELEMENT = 48 };
  const Kernel *kernel = e->kernel;
  const Tile *tile = &config_of(kernel)->tile;
  int64_t terms = count_points(kernel, inner_axes(kernel)), columns = axis_size(kernel, e->vector_axis);
  if (kernel->derived_count || tile->rows == 1 || terms * columns >= MIN_TERMS_PER_ELEMENT * (terms + columns))
    return (Lookahead){0};
  return begin_phase(e, corner, (Phase){tile->row_axis, tile->rows, bit(e->vector_axis) | inner_axes(kernel)});
}

Lookahead look_ahead_to_next_block(Emitter *e) {
  const Kernel *kernel = e->kernel;
  Phase phase = {NONE, 0, loop_axes(kernel)};
  Point start = origin(e);
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  for (int i = 0; sums_pixels(kernel) && i < count; i++)
    if (config_of(kernel)->block[order[i]] && !has_bit(summed_inside_windows(kernel), order[i])) {
      phase = (Phase){order[i], length_of(e, order[i]), phase.within & ~bit(order[i])};
      start.index[order[i]] = range_of(e, order[i]).begin;
    }
  return phase.axis == NONE ? (Lookahead){0} : begin_phase(e, &start, phase);
}

Lookahead look_ahead_to_next_column(Emitter *e, const Point *corner, const Panel *panel) {
  const KernelConfig *config = config_of(e->kernel);
  if (!config->is_treated_as_large && panel->access.buffer->bytes <= core_of(e->processor)->l2_bytes)
    return (Lookahead){0};
  Point next = moved(e, corner, panel->axis, panel->width);
  return (Lookahead){.count = 1,
                     .streams = {{panel->access.buffer, packed_tile(e, panel, &next),
                                  panel->terms * panel->width * type_bytes(TYPE_F32)}},
                     .pace = AT_EACH_TERM,
                     .portions = panel->terms * divide_up(length_of(e, config->tile.row_axis), config->tile.rows),
                     .issued = ir_zeroed_local(e->ir, e->ir->index)};
}

void prefetch_next_portion(Emitter *e, const Lookahead *ahead, Pace pace) {
  if (!ahead->count || pace != ahead->pace)
    return;
  Ir *ir = e->ir;
  LLVMValueRef issued = ir_read_local(ir, ahead->issued);
  LLVMBuildStore(ir->builder, index_plus(ir, issued, 1), ahead->issued);
  for (int i = 0; i < ahead->count; i++) {
    int64_t portion = divide_up(ahead->streams[i].bytes, ahead->portions);
    LLVMValueRef offset = index_times(ir, issued, portion);
    LLVMValueRef first = LLVMBuildGEP2(ir->builder, ir->i8, ahead->streams[i].start, &offset, 1, "");
    for (int64_t at = 0; at < portion; at += core_of(e->processor)->line_bytes)
      prefetch(ir, first, at, INTO_L1);
  }
}
