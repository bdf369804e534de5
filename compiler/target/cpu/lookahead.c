// A convolution goes through its images in stages: a pixel at a time or, where it sums over them, a block at a time.
// So does a product through a large panel, a column of tiles at a time. A stage is the first to touch some stretches of
// memory, and would wait for all of them at its start. So the stage before asks for them, a few lines at a time, while
// its multiply-adds go on.
#include "target/cpu/forms.h"

// The processor stalls on more requests at once.
enum { MAX_LINES_AT_ONCE = 24 };

typedef struct {
  int axis; // along which the stages follow one another
  int64_t length;
  Bits within; // the axes that a stage runs over
} Stage;

static int64_t length_of(const Emitter *e, int axis) { return block_length(e->kernel, tactic_of(e->kernel), axis); }

static int64_t scale_of(const DerivedAxis *window, int axis) {
  return axis == window->kept ? window->kept_scale : window->summed_scale;
}

// The streams

// Whether a stage uses most of what lies between one index of `moving` and the next, and nothing else.
static bool is_dense(const Emitter *e, const Access *access, int moving, Stage stage) {
  const Kernel *kernel = e->kernel;
  int64_t used = 1;
  FOR_EACH_BIT (axis, access_axes(access) & (stage.within | derived_axes(kernel)) & ~bit(moving)) {
    if (axis == tactic_of(kernel)->split_axis)
      return false;
    if (access->stride[axis] < access->stride[moving])
      used *= length_of(e, axis);
    else if (!has_bit(derived_axes(kernel), axis))
      return false;
  }
  return 2 * used > access->stride[moving];
}

// Where in the image the stage's last tap falls.
static Point furthest_point(Emitter *e, const Access *access, const Point *start, Stage stage) {
  Point point = moved(e, start, stage.axis, stage.length - 1);
  for (int i = 0; i < e->kernel->derived_count; i++) {
    const DerivedAxis *window = &e->kernel->derived[i];
    if (!access->stride[window->axis] || has_bit(stage.within, image_axis(window)))
      continue;
    point.shift[window->tap] = scale_of(window, window->tap) > 0 ? axis_size(e->kernel, window->tap) - 1 : 0;
    derive_index(e, &point, window);
  }
  return point;
}

static void add_stream(Emitter *e, Lookahead *ahead, const Access *access, const Point *start, Stage stage) {
  int moving = stage.axis;
  int64_t indices = stage.length;
  for (int i = 0; i < e->kernel->derived_count; i++) {
    const DerivedAxis *window = &e->kernel->derived[i];
    if (access->stride[window->axis] && image_axis(window) == stage.axis) {
      moving = window->axis;
      indices = divide_up(stage.length * scale_of(window, stage.axis), window->divisor);
    }
  }
  int64_t pitch = access->stride[moving] * type_bytes(access->buffer->type);
  if (pitch <= 0 || pitch * indices > cpu_of(e->processor)->cache_bytes / 4 || ahead->count == MAX_STREAMS ||
      is_looked_ahead(ahead, access->buffer) || !is_far(e, access) || !is_dense(e, access, moving, stage))
    return;
  Point last = furthest_point(e, access, start, stage);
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

// The fewest that a stage away from the edges has.
static int64_t count_runs(const Emitter *e, Stage stage) {
  const Kernel *kernel = e->kernel;
  const Tile *tile = &tactic_of(kernel)->tile;
  int64_t runs = 1, width = tile_width(e->processor, kernel, tile);
  FOR_EACH_BIT (axis, stage.within & outer_axes(kernel))
    runs *= divide_up(length_of(e, axis), axis == tile->row_axis ? tile->rows : axis == e->vector_axis ? width : 1);
  for (int i = 0; i < kernel->derived_count; i++)
    runs *= max_of(length_of(e, kernel->derived[i].summed) / kernel->derived[i].divisor, 1);
  return runs;
}

// A pair, or a vector of a dot product, counts as one.
static int64_t count_terms_in_a_run(const Emitter *e) {
  Plan plan = e->kernel->plan;
  int64_t terms = count_block_points(e->kernel, tactic_of(e->kernel), inner_axes(e->kernel) & ~window_axes(e->kernel));
  return divide_up(terms, paired_axes(plan) ? 2 : takes_dot_products(plan) ? axis_lanes(e, plan.operand_axis) : 1);
}

static bool asks_too_much_at_once(const Lookahead *ahead) {
  int64_t lines = 0;
  for (int i = 0; i < ahead->count; i++)
    lines += divide_up(ahead->streams[i].bytes, ahead->portions * LINE_BYTES);
  return lines > MAX_LINES_AT_ONCE;
}

// Asking at each term takes loads from the innermost loop, so it is the second choice.
static Lookahead begin_stage(Emitter *e, const Point *start, Stage stage) {
  Lookahead ahead = {.pace = AT_EACH_RUN, .portions = count_runs(e, stage)};
  FOR_EACH (access, e->kernel->reads)
    add_stream(e, &ahead, access, start, stage);
  FOR_EACH (access, e->kernel->writes)
    add_stream(e, &ahead, access, start, stage);
  if (asks_too_much_at_once(&ahead)) {
    ahead.pace = AT_EACH_TERM;
    ahead.portions *= count_terms_in_a_run(e);
  }
  if (asks_too_much_at_once(&ahead))
    return (Lookahead){0};
  ahead.asked = ir_zeroed_local(e->ir, e->ir->i64);
  return ahead;
}

Lookahead look_past_pixel(Emitter *e, const Point *start, int axis) {
  const Kernel *kernel = e->kernel;
  if (!kernel->derived_count || axis != image_axis(&kernel->derived[kernel->derived_count - 1]))
    return (Lookahead){0};
  Bits tiled = bit(tactic_of(kernel)->tile.row_axis) | bit(kernel->plan.vector_axis);
  return begin_stage(e, start, (Stage){axis, 1, tiled | inner_axes(kernel)});
}

Lookahead look_past_block(Emitter *e) {
  const Kernel *kernel = e->kernel;
  Stage stage = {NONE, 0, loop_axes(kernel)};
  Point start = origin(e);
  for (int i = 0; i < kernel->derived_count; i++) {
    int axis = image_axis(&kernel->derived[i]);
    if (has_bit(inner_axes(kernel), axis) && tactic_of(kernel)->block[axis]) {
      stage = (Stage){axis, length_of(e, axis), stage.within & ~bit(axis)};
      start.index[axis] = range_of(e, axis).begin;
    }
  }
  return stage.axis == NONE ? (Lookahead){0} : begin_stage(e, &start, stage);
}

Lookahead look_past_column(Emitter *e, const Point *corner, const Panel *panel) {
  const Tactic *tactic = tactic_of(e->kernel);
  if (!tactic_of(e->kernel)->is_treated_as_large && panel->access.buffer->bytes <= cpu_of(e->processor)->cache_bytes)
    return (Lookahead){0};
  Point next = moved(e, corner, panel->axis, panel->width);
  return (Lookahead){.count = 1,
                     .streams = {{panel->access.buffer, packed_tile(e, panel, &next),
                                  panel->terms * panel->width * type_bytes(TYPE_F32)}},
                     .pace = AT_EACH_TERM,
                     .portions = panel->terms * divide_up(length_of(e, tactic->tile.row_axis), tactic->tile.rows),
                     .asked = ir_zeroed_local(e->ir, e->ir->i64)};
}

void look_ahead(Emitter *e, const Lookahead *ahead, Pace pace) {
  if (!ahead->count || pace != ahead->pace)
    return;
  Ir *ir = e->ir;
  LLVMValueRef asked = ir_read_local(ir, ahead->asked);
  LLVMBuildStore(ir->builder, index_plus(ir, asked, 1), ahead->asked);
  for (int i = 0; i < ahead->count; i++) {
    int64_t portion = divide_up(ahead->streams[i].bytes, ahead->portions);
    LLVMValueRef offset = index_times(ir, asked, portion);
    LLVMValueRef first = LLVMBuildGEP2(ir->builder, ir->i8, ahead->streams[i].start, &offset, 1, "");
    for (int64_t at = 0; at < portion; at += LINE_BYTES)
      prefetch(ir, first, at, INTO_L1);
  }
}
