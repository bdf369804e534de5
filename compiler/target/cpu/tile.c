// A tile of a product's results stays in registers while it is summed. A convolution is the same tile summed over the
// taps that fall inside the image, with no buffer of patches.
#include "codegen/elementwise.h"
#include "codegen/halves.h"
#include "target/cpu/forms.h"

enum { MAX_UNROLLED_TERMS = 4 };

typedef struct {
  int first, end;
} RowSpan;

// One tile. Those at the end of an axis are smaller than `shape`.
typedef struct {
  Tile shape;
  int rows, columns;
  RowSpan inside; // the rows that have a term at the current tap
  int64_t length; // along the vector axis
  const Lookahead *ahead;
  LLVMValueRef slots[MAX_WAYS][MAX_TILE_ROWS][MAX_TILE_COLUMNS];
} Sums;

// The window whose pixels are the tile's rows, or NULL.
static const DerivedAxis *tiled_window(const Kernel *kernel) {
  const DerivedAxis *last = kernel->derived_count ? &kernel->derived[kernel->derived_count - 1] : NULL;
  return last && last->kept == tactic_of(kernel)->tile.row_axis ? last : NULL;
}

// The sum

typedef LLVMValueRef Loaded[MAX_TILE_ROWS][MAX_TILE_COLUMNS];

typedef LLVMValueRef Loader(Emitter *e, const Point *point, const Access *access);

// Broadcasting is free as part of a load, but not after a conversion.
static LLVMValueRef load_one(Emitter *e, const Point *point, const Access *access) {
  Type type = access->buffer->type;
  LLVMValueRef stored = ir_splat(e->ir, load_as_stored(e, point, access, NULL), point->lanes);
  return is_half(type) ? half_from_bits(e->ir, type, stored) : stored;
}

static LLVMValueRef load_operand(Emitter *e, const Sums *sums, const Point *term, int side, int row, int column,
                                 Loader *load, Loaded loaded) {
  Plan plan = e->kernel->plan;
  const Panel *panel = tactic_of(e->kernel)->panels[side];
  const Access *access = panel ? &panel->access : e->kernel->anchor->operands[side]->access;
  const DerivedAxis *pixels = tiled_window(e->kernel);
  bool follows_pixels = pixels && access->stride[pixels->axis];
  row = follows_pixels || (sums->shape.row_axis != NONE && access->stride[sums->shape.row_axis]) ? row : 0;
  column = plan.vector_axis != NONE && access->stride[plan.vector_axis] ? column : 0;
  if (!loaded[row][column]) {
    int64_t along = (int64_t)column * axis_lanes(e, plan.vector_axis);
    Point point = follows_pixels ? moved(e, term, pixels->axis, (row - sums->inside.first) * pixels->kept_scale)
                                 : moved(e, term, sums->shape.row_axis, row);
    point = takes_dot_products(plan) ? moved(e, &point, plan.vector_axis, column)
                                     : vector_at(e, &point, plan.vector_axis, along, sums->length - along);
    loaded[row][column] = load(e, &point, access);
  }
  return loaded[row][column];
}

static void emit_terms(Emitter *e, const Sums *sums, const Point *term, bool is_pair) {
  Loaded loaded[2] = {0};
  prefetch_across_rows(e, term);
  look_ahead(e, sums->ahead, AT_EACH_TERM);
  Loader *load = is_pair ? load_pair : load_one;
  for (int row = sums->inside.first; row < sums->inside.end; row++)
    for (int column = 0; column < sums->columns; column++) {
      LLVMValueRef left = load_operand(e, sums, term, LEFT, row, column, load, loaded[LEFT]);
      LLVMValueRef right = load_operand(e, sums, term, RIGHT, row, column, load, loaded[RIGHT]);
      LLVMValueRef slot = sums->slots[term->copy % sums->shape.ways][row][column];
      LLVMValueRef sum = ir_read_local(e->ir, slot);
      LLVMValueRef next = (is_pair ? cpu_of(e->processor)->add_bf16_pairs : emit_fma)(e->ir, left, right, sum);
      LLVMBuildStore(e->ir->builder, where_inside(e, term, next, sum), slot);
    }
}

static void emit_term(Emitter *e, Point *terms, int count, void *sums) {
  for (int i = 0; i < count; i++)
    emit_terms(e, sums, &terms[i], false);
}

// An odd term at the end goes alone.
static void emit_pairs(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Sums *sums = context;
  int axis = last_bit(paired_axes(e->kernel->plan));
  Walk walk = begin_walk(e, start, axis, 2L * sums->shape.ways);
  walk.exact = true;
  while (next_span(&walk))
    for (int at = 0; at < walk.length; at += 2) {
      Point term = moved(e, &walk.point, axis, at);
      term.copy = at / 2;
      emit_terms(e, sums, &term, at + 1 < walk.length);
    }
}

// Of the innermost loop over a sum.
static int terms_in_a_turn(const Kernel *kernel, int axis) {
  int ways = tactic_of(kernel)->tile.ways;
  if (paired_axes(kernel->plan))
    return 2 * ways;
  bool is_short = axis_size(kernel, axis) <= MAX_UNROLLED_TERMS && (axis == NONE || !is_batch(kernel->axes[axis]));
  return is_short ? MAX_UNROLLED_TERMS : ways;
}

static void emit_sum(Emitter *e, Sums *sums, const Point *corner, int window);

static RowSpan rows_inside(const Kernel *kernel, int64_t corner, int rows, int64_t tap) {
  const DerivedAxis *window = tiled_window(kernel);
  int64_t start = corner * window->kept_scale + tap * window->summed_scale + window->offset;
  int64_t first = divide_up(max_of(-start, 0), window->kept_scale);
  int64_t end = divide_up(max_of(axis_size(kernel, window->axis) - start, 0), window->kept_scale);
  return (RowSpan){(int)min_of(first, rows), (int)min_of(end, rows)};
}

// For each first row, the ends of the spans that some tile of this many rows has inside the image at some tap.
static void find_spans(const Kernel *kernel, int rows, Bits ends[MAX_TILE_ROWS + 1]) {
  const DerivedAxis *window = tiled_window(kernel);
  int64_t pixels = axis_size(kernel, window->kept), step = tactic_of(kernel)->tile.rows;
  for (int64_t corner = 0; corner < pixels; corner += step)
    for (int64_t tap = 0; min_of(step, pixels - corner) == rows && tap < axis_size(kernel, window->tap); tap++) {
      RowSpan span = rows_inside(kernel, corner, rows, tap);
      ends[span.first] |= bit(span.end);
    }
}

// Near the image's edges only some of the rows have a term. Each such span has code of its own.
static void emit_tap_of_pixels(Emitter *e, Sums *sums, const Point *tap) {
  const DerivedAxis *window = tiled_window(e->kernel);
  Point pixels[MAX_TILE_ROWS];
  LLVMValueRef is_inside[MAX_TILE_ROWS] = {0},
               is_outside[MAX_TILE_ROWS + 2] = {0}; // from row -1, which is always outside
  for (int row = 0; row < sums->rows; row++) {
    pixels[row] = moved(e, tap, window->kept, row);
    is_inside[row] = derive_index(e, &pixels[row], window);
    is_outside[row + 1] = LLVMBuildNot(e->ir->builder, is_inside[row], "");
  }
  Bits ends[MAX_TILE_ROWS + 1] = {0};
  find_spans(e->kernel, sums->rows, ends);
  for (int first = 0; first < sums->rows; first++)
    FOR_EACH_BIT (end, ends[first] & ~bits_below(first + 1)) {
      sums->inside = (RowSpan){first, end};
      LLVMValueRef starts = both(e->ir, is_outside[first], is_inside[first]);
      Branch matches = begin_if(e->ir, both(e->ir, starts, both(e->ir, is_inside[end - 1], is_outside[end + 1])));
      emit_sum(e, sums, &pixels[first], e->kernel->derived_count);
      end_if(e->ir, matches);
    }
  sums->inside = (RowSpan){0, sums->rows};
}

static void emit_sum(Emitter *e, Sums *sums, const Point *corner, int window) {
  const Kernel *kernel = e->kernel;
  Bits axes = inner_axes(kernel) & ~window_axes(kernel) & ~paired_axes(kernel->plan);
  if (window == kernel->derived_count)
    look_ahead(e, sums->ahead, AT_EACH_RUN);
  if (window == kernel->derived_count && paired_axes(kernel->plan)) {
    sweep(e, corner, (Sweep){axes, NONE, 1, emit_pairs, sums});
    return;
  }
  if (window == kernel->derived_count) {
    int lane_axis = takes_dot_products(kernel->plan) ? kernel->plan.operand_axis : NONE;
    int axis = innermost_axis(kernel, axes, lane_axis);
    sweep(e, corner, (Sweep){axes, lane_axis, terms_in_a_turn(kernel, axis), emit_term, sums});
    return;
  }
  const DerivedAxis *derived = &kernel->derived[window];
  for (Walk walk = begin_walk(e, corner, derived->summed, 1); next_span(&walk);) {
    Point tap = walk.point;
    if (derived->summed_scale < 0) // the image is read in ascending order, which prefetchers follow
      tap.index[derived->summed] =
          LLVMBuildSub(e->ir->builder, index_plus(e->ir, index_add(e->ir, walk.begin, walk.end), -1),
                       tap.index[derived->summed], "");
    if (derived == tiled_window(kernel)) {
      emit_tap_of_pixels(e, sums, &tap);
      continue;
    }
    Branch inside = begin_if(e->ir, derive_index(e, &tap, derived));
    emit_sum(e, sums, &tap, window + 1);
    end_if(e->ir, inside);
  }
}

static LLVMValueRef finished_sum(Emitter *e, const Sums *sums, int row, int column) {
  LLVMValueRef sum = ir_read_local(e->ir, sums->slots[0][row][column]);
  for (int way = 1; way < sums->shape.ways; way++)
    sum = LLVMBuildFAdd(e->ir->builder, sum, ir_read_local(e->ir, sums->slots[way][row][column]), "");
  return sum;
}

// The sum in as many stretches as a tile has rows. Before each, a row of the backlog goes through the epilogue, and the
// processor overlaps its divisions and cache misses with the terms that follow.
static void emit_sum_and_backlog(Emitter *e, Sums *sums, const Point *corner, const Backlog *backlog) {
  Ir *ir = e->ir;
  int order[MAX_AXES], count = order_summed_axes(e->kernel, order), axis = order[0];
  int64_t step = count > 1 ? 1 : terms_in_a_turn(e->kernel, axis);
  int64_t length = round_up(divide_up(axis_size(e->kernel, axis), sums->shape.rows), step);
  Range whole = range_of(e, axis), outside = thread_of(e)->ranges[axis];
  Loop loop = begin_loop(ir, ir_i64(ir, 0), ir_i64(ir, sums->shape.rows), 1);
  finish_backlog_row(e, backlog, corner, loop.index);
  Point row = *corner;
  row.index[sums->shape.row_axis] = index_add(ir, corner->index[sums->shape.row_axis], loop.index);
  prefetch_for_epilogue(e, &row, 1, sums->length, sums->ahead);
  LLVMValueRef begin = index_times(ir, loop.index, length);
  thread_of(e)->ranges[axis] =
      (Range){index_min(ir, begin, whole.end), index_min(ir, index_plus(ir, begin, length), whole.end)};
  emit_sum(e, sums, corner, 0);
  thread_of(e)->ranges[axis] = outside;
  end_loop(ir, &loop);
}

// Dot products are added up across their lanes, which leaves one vector.
static Results gather_results(Emitter *e, const Sums *sums, const Point *corner) {
  Ir *ir = e->ir;
  Results results = {.corner = *corner, .rows = sums->rows, .columns = sums->columns, .length = sums->length};
  for (int row = 0; row < sums->rows; row++)
    for (int column = 0; column < sums->columns; column++)
      results.vectors[row][column] = finished_sum(e, sums, row, column);
  if (!takes_dot_products(e->kernel->plan))
    return results;
  int result_lanes = axis_lanes(e, e->kernel->plan.vector_axis);
  int lanes = (int)max_of(result_lanes, axis_lanes(e, e->kernel->plan.operand_axis));
  LLVMValueRef dots[MAX_LANES];
  for (int column = 0; column < lanes; column++)
    dots[column] = column < sums->columns ? take_lanes(ir, results.vectors[0][column], lanes, 0, 1)
                                          : LLVMConstNull(ir_vector(ir->f32, lanes));
  results.vectors[0][0] = take_lanes(ir, sum_each(ir, dots, lanes), result_lanes, 0, 1);
  results.columns = 1;
  return results;
}

Results sum_tile(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead,
                 const Backlog *backlog) {
  const Tactic *tactic = tactic_of(e->kernel);
  Plan plan = e->kernel->plan;
  Sums sums = {.shape = tactic->tile,
               .rows = rows,
               .columns = (int)divide_up(length, takes_dot_products(plan) ? 1 : axis_lanes(e, plan.vector_axis)),
               .inside = {0, rows},
               .length = length,
               .ahead = ahead};
  LLVMTypeRef type = ir_vector(e->ir->f32, axis_lanes(e, plan.operand_axis));
  for (int way = 0; way < sums.shape.ways; way++)
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < sums.columns; column++)
        sums.slots[way][row][column] = ir_zeroed_local(e->ir, type);
  for (int side = LEFT; side <= RIGHT; side++)
    if (tactic->panels[side])
      aim_at_tile(e, tactic->panels[side], corner);
  if (backlog) {
    emit_sum_and_backlog(e, &sums, corner, backlog);
  } else {
    prefetch_for_epilogue(e, corner, rows, length, ahead);
    emit_sum(e, &sums, corner, 0);
  }
  return gather_results(e, &sums, corner);
}
