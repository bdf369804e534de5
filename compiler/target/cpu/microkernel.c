// The microkernel: sums one tile of a product's results in registers. For a tile of 2 by 2:
//
//   for k:  b0 = b[k, n:];  b1 = b[k, n + lanes:]
//           a0 = broadcast(a[m, k]);      c00 += a0 * b0;  c01 += a0 * b1
//           a1 = broadcast(a[m + 1, k]);  c10 += a1 * b0;  c11 += a1 * b1
//
// A convolution is direct, with no im2col buffer: the same tile, summed over the taps that fall inside the image.
#include "target/cpu/microkernel.h"

#include "codegen/elementwise.h"
#include "codegen/halves.h"
#include "target/cpu/bf16_pairs.h"
#include "target/cpu/loop_order.h"
#include "target/cpu/loops.h"
#include "target/cpu/packing.h"
#include "target/cpu/shuffles.h"
#include "target/cpu/streaming.h"
#include "target/cpu/tile_prefetch.h"

enum { MAX_UNROLLED_TERMS = 4 }; // a summed axis this short is unrolled completely

typedef struct {
  int first, end;
} RowSpan;

// One tile's accumulators. An edge tile, at the end of an axis, is smaller than `shape`.
typedef struct {
  Tile shape;
  int rows, columns;
  RowSpan inside; // the rows that have a term at the current tap
  int64_t length; // along the vector axis
  const Lookahead *ahead;
  LLVMValueRef slots[MAX_WAYS][MAX_TILE_ROWS][MAX_TILE_COLUMNS];
} Accumulators;

// The window whose pixels are the tile's rows, or NULL.
static const DerivedAxis *tiled_window(const Kernel *kernel) {
  const DerivedAxis *last = kernel->derived_count ? &kernel->derived[kernel->derived_count - 1] : NULL;
  return last && last->kept == config_of(kernel)->tile.row_axis ? last : NULL;
}

// The sum

typedef LLVMValueRef Loaded[MAX_TILE_ROWS][MAX_TILE_COLUMNS];

typedef LLVMValueRef Loader(Emitter *e, const Point *point, const Access *access);

// Broadcasts before it converts, since a load can often broadcast at no extra cost.
static LLVMValueRef load_one(Emitter *e, const Point *point, const Access *access) {
  Type type = access->buffer->type;
  LLVMValueRef stored = ir_splat(e->ir, load_as_stored(e, point, access, NULL), point->lanes);
  return is_narrow(type) ? narrow_from_bits(e->ir, type, stored) : stored;
}

// Loads each distinct element or vector once for each term, and keeps it in `loaded`.
static LLVMValueRef load_operand(Emitter *e, const Accumulators *sums, const Point *term, int side, int row, int column,
                                 Loader *load, Loaded loaded) {
  Plan plan = e->kernel->plan;
  const Panel *panel = config_of(e->kernel)->panels[side];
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
    for (int i = 0; access == config_of(e->kernel)->stream.weight && i <= (load == load_pair); i++) {
      point = moved(e, &point, last_bit(paired_axes(plan)), i);
      prefetch_stream(e, &point, column);
    }
  }
  return loaded[row][column];
}

static void emit_terms(Emitter *e, const Accumulators *sums, const Point *term, bool is_pair) {
  Loaded loaded[2] = {0};
  prefetch_across_rows(e, term);
  prefetch_next_portion(e, sums->ahead, AT_EACH_TERM);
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

// Takes the terms in bf16 pairs. An odd one at the end takes a plain multiply-add.
static void emit_pairs(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  const Accumulators *sums = context;
  int axis = last_bit(paired_axes(e->kernel->plan));
  StripLoop strips = begin_strips(e, start, axis, 2L * sums->shape.ways);
  strips.exact = true;
  while (next_strip(&strips))
    for (int at = 0; at < strips.length; at += 2) {
      Point term = moved(e, &strips.point, axis, at);
      term.copy = at / 2;
      emit_terms(e, sums, &term, at + 1 < strips.length);
    }
}

// The unroll factor of the innermost loop over a sum.
static int terms_per_iteration(const Kernel *kernel, int axis) {
  int ways = config_of(kernel)->tile.ways;
  if (paired_axes(kernel->plan))
    return 2 * ways;
  bool is_short = axis_size(kernel, axis) <= MAX_UNROLLED_TERMS && (axis == NONE || !is_dynamic(kernel->axes[axis]));
  return is_short ? MAX_UNROLLED_TERMS : ways;
}

static void emit_sum(Emitter *e, Accumulators *sums, const Point *corner, int window);

static RowSpan rows_inside(const Kernel *kernel, int64_t corner, int rows, int64_t tap) {
  const DerivedAxis *window = tiled_window(kernel);
  int64_t start = corner * window->kept_scale + tap * window->summed_scale + window->offset;
  int64_t first = divide_up(max_of(-start, 0), window->kept_scale);
  int64_t end = divide_up(max_of(axis_size(kernel, window->axis) - start, 0), window->kept_scale);
  return (RowSpan){(int)min_of(first, rows), (int)min_of(end, rows)};
}

// Finds the spans of rows that can be inside the image, over all taps and all tiles of this many rows. Bit `end` of
// ends[first] stands for the span from `first` to `end`.
static void find_spans(const Kernel *kernel, int rows, Bits ends[MAX_TILE_ROWS + 1]) {
  const DerivedAxis *window = tiled_window(kernel);
  int64_t pixels = axis_size(kernel, window->kept), step = config_of(kernel)->tile.rows;
  for (int64_t corner = 0; corner < pixels; corner += step)
    for (int64_t tap = 0; min_of(step, pixels - corner) == rows && tap < axis_size(kernel, window->tap); tap++) {
      RowSpan span = rows_inside(kernel, corner, rows, tap);
      // An image of dynamic size may end anywhere before that.
      ends[span.first] |= is_dynamic(kernel->axes[window->axis]) ? bits_below(span.end + 1) : bit(span.end);
    }
}

// Near the image's edges, the tap falls in the padding for some rows. Each possible span of the other rows gets its own
// code.
static void emit_tap_of_pixels(Emitter *e, Accumulators *sums, const Point *tap) {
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

// A loop over the taps of each convolution window from `window` on, and inside them the other summed axes.
static void emit_sum(Emitter *e, Accumulators *sums, const Point *corner, int window) {
  const Kernel *kernel = e->kernel;
  Bits axes = inner_axes(kernel) & ~window_axes(kernel) & ~paired_axes(kernel->plan);
  if (window == kernel->derived_count)
    prefetch_next_portion(e, sums->ahead, AT_EACH_RUN);
  if (window == kernel->derived_count && paired_axes(kernel->plan)) {
    emit_loop_nest(e, corner, (LoopNest){axes, NONE, 1, emit_pairs, sums});
    return;
  }
  if (window == kernel->derived_count) {
    int lane_axis = takes_dot_products(kernel->plan) ? kernel->plan.operand_axis : NONE;
    int axis = innermost_axis(kernel, axes, lane_axis);
    emit_loop_nest(e, corner, (LoopNest){axes, lane_axis, terms_per_iteration(kernel, axis), emit_term, sums});
    return;
  }
  const DerivedAxis *derived = &kernel->derived[window];
  for (StripLoop strips = begin_strips(e, corner, derived->summed, 1); next_strip(&strips);) {
    Point tap = strips.point;
    if (derived->summed_scale < 0) // the image is read in ascending order, which prefetchers follow
      tap.index[derived->summed] =
          LLVMBuildSub(e->ir->builder, index_plus(e->ir, index_add(e->ir, strips.begin, strips.end), -1),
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

static LLVMValueRef finished_sum(Emitter *e, const Accumulators *sums, int row, int column) {
  LLVMValueRef sum = ir_read_local(e->ir, sums->slots[0][row][column]);
  for (int way = 1; way < sums->shape.ways; way++)
    sum = LLVMBuildFAdd(e->ir->builder, sum, ir_read_local(e->ir, sums->slots[way][row][column]), "");
  return sum;
}

// Cuts the sum into as many pieces as a tile has rows, and runs one row of the pending epilogue before each. The
// processor overlaps that row's divisions and cache misses with the terms that follow.
static void emit_pipelined_sum(Emitter *e, Accumulators *sums, const Point *corner, const SpilledTile *pending) {
  Ir *ir = e->ir;
  int order[MAX_AXES], count = order_summed_axes(e->kernel, order), axis = order[0];
  int64_t step = count > 1 ? 1 : terms_per_iteration(e->kernel, axis);
  int64_t length = round_up(divide_up(axis_size(e->kernel, axis), sums->shape.rows), step);
  Range whole = range_of(e, axis), outside = thread_of(e)->ranges[axis];
  Loop loop = begin_loop(ir, ir_i64(ir, 0), ir_i64(ir, sums->shape.rows), 1);
  finish_pending_row(e, pending, corner, loop.index);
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
static TileSums gather_results(Emitter *e, const Accumulators *sums, const Point *corner) {
  Ir *ir = e->ir;
  TileSums results = {.corner = *corner, .rows = sums->rows, .columns = sums->columns, .length = sums->length};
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
  results.vectors[0][0] = take_lanes(ir, sum_each(e, dots, lanes), result_lanes, 0, 1);
  results.columns = 1;
  return results;
}

TileSums sum_tile(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead,
                  const SpilledTile *pending) {
  const KernelConfig *config = config_of(e->kernel);
  Plan plan = e->kernel->plan;
  Accumulators sums = {.shape = config->tile,
                       .rows = rows,
                       .columns =
                           (int)divide_up(length, takes_dot_products(plan) ? 1 : axis_lanes(e, plan.vector_axis)),
                       .inside = {0, rows},
                       .length = length,
                       .ahead = ahead};
  LLVMTypeRef type = ir_vector(e->ir->f32, axis_lanes(e, plan.operand_axis));
  for (int way = 0; way < sums.shape.ways; way++)
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < sums.columns; column++)
        sums.slots[way][row][column] = ir_zeroed_local(e->ir, type);
  for (int side = LEFT; side <= RIGHT; side++)
    if (config->panels[side])
      select_packed_tile(e, config->panels[side], corner);
  if (pending) {
    emit_pipelined_sum(e, &sums, corner, pending);
  } else {
    prefetch_for_epilogue(e, corner, rows, length, ahead);
    emit_sum(e, &sums, corner, 0);
  }
  return gather_results(e, &sums, corner);
}
