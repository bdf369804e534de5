// The microkernel: sums one tile of a product's results in registers. For a tile of 2 by 2:
//
//   for k:  b0 = b[k, n:];  b1 = b[k, n + lanes:]
//           a0 = broadcast(a[m, k]);      c00 += a0 * b0;  c01 += a0 * b1
//           a1 = broadcast(a[m + 1, k]);  c10 += a1 * b0;  c11 += a1 * b1
//
// Where a multiply-add can take one lane as a factor, a[m, k] comes from a vector that is loaded along m or along k.
//
// A convolution is direct, with no im2col buffer: the same tile, summed over the taps that fall inside the image.
#include "target/cpu/microkernel.h"

#include "codegen/arithmetic.h"
#include "codegen/elementwise.h"
#include "codegen/halves.h"
#include "target/cpu/bf16_pairs.h"
#include "target/cpu/loop_order.h"
#include "target/cpu/loops.h"
#include "target/cpu/packing.h"
#include "target/cpu/shuffles.h"
#include "target/cpu/sliding.h"
#include "target/cpu/streaming.h"
#include "target/cpu/tile_prefetch.h"
#include "target/cpu/window_loops.h"
#include "target/cpu/windows.h"

enum { MAX_UNROLLED_TERMS = 4 }; // a summed axis this short is unrolled completely

// One tile's accumulators. An edge tile, at the end of an axis, is smaller than `shape`.
typedef struct {
  Tile shape;
  int rows, columns;
  int terms;         // of a sliding tile's current strip
  int64_t length;    // along the vector axis
  int unrolled_axis; // along which a vector's worth of terms is being emitted, or NONE
  const Lookahead *ahead;
  LLVMValueRef slots[MAX_WAYS][MAX_TILE_ROWS][MAX_TILE_COLUMNS];
} Accumulators;

// The sum

typedef LLVMValueRef Loaded[MAX_TILE_ROWS][MAX_TILE_COLUMNS];

typedef LLVMValueRef Loader(Emitter *e, const Point *point, const Access *access);

// Broadcasts before it converts, since a load can often broadcast at no extra cost.
static LLVMValueRef load_one(Emitter *e, const Point *point, const Access *access) {
  Type type = access->buffer->type;
  LLVMValueRef stored = ir_splat(e->ir, load_as_stored(e, point, access, NULL), point->lanes);
  return is_narrow(type) ? narrow_from_bits(e->ir, type, stored) : stored;
}

// The broadcast element as a lane of a vector, all of which this tile uses; or NULL. LLVM merges the equal loads.
static LLVMValueRef load_as_lane(Emitter *e, const Accumulators *sums, const Point *point, int row,
                                 const Access *access) {
  int lanes = e->processor->lanes, axis = sums->shape.row_axis, lane = row % lanes;
  if (!cpu_of(e->processor)->multiplies_by_lane || point->lane_axis == NONE || access->stride[point->lane_axis] ||
      sums->shape.terms || access->buffer->space == SPACE_POSITION)
    return NULL;
  if (axis == NONE || access->stride[axis] != 1 || row - lane + lanes > sums->rows) {
    axis = sums->unrolled_axis;
    lane = point->copy % lanes;
    if (axis == NONE || access->stride[axis] != 1)
      return NULL;
  }
  Point first = moved(e, point, axis, -lane);
  first.lane_axis = axis;
  first.lanes = first.count = lanes;
  return take_lanes(e->ir, emit_load(e, &first, access, NULL), point->lanes, lane, 0);
}

// Loads each distinct element or vector once for each term, and keeps it in `loaded`.
static LLVMValueRef load_operand(Emitter *e, const Accumulators *sums, const Point *term, int side, int row, int column,
                                 Loader *load, Loaded loaded) {
  Plan plan = e->kernel->plan;
  const Panel *panel = config_of(e->kernel)->panels[side];
  const Access *access = panel ? &panel->access : e->kernel->anchor->operands[side]->access;
  row = sums->shape.row_axis != NONE && access->stride[sums->shape.row_axis] ? row : 0;
  column = plan.vector_axis != NONE && access->stride[plan.vector_axis] ? column : 0;
  if (!loaded[row][column]) {
    int64_t along = (int64_t)column * axis_lanes(e, plan.vector_axis);
    Point point = moved(e, term, sums->shape.row_axis, row);
    point = takes_dot_products(plan) ? moved(e, &point, plan.vector_axis, column)
                                     : vector_at(e, &point, plan.vector_axis, along, sums->length - along);
    LLVMValueRef lane = load == load_one ? load_as_lane(e, sums, &point, row, access) : NULL;
    loaded[row][column] = lane ? lane : load(e, &point, access);
    for (int i = 0; access == config_of(e->kernel)->stream.weight && i <= (load == load_pair); i++) {
      point = moved(e, &point, last_bit(paired_axes(plan)), i);
      prefetch_stream(e, &point, column);
    }
  }
  return loaded[row][column];
}

static void add_term(Emitter *e, const Point *term, LLVMValueRef slot, LLVMValueRef left, LLVMValueRef right,
                     Loader *load) {
  LLVMValueRef sum = ir_read_local(e->ir, slot);
  LLVMValueRef next = (load == load_pair ? cpu_of(e->processor)->add_bf16_pairs : emit_fma)(e->ir, left, right, sum);
  LLVMBuildStore(e->ir->builder, where_inside(e, term, next, sum), slot);
}

static void emit_outer_product(Emitter *e, const Accumulators *sums, const Point *term, Loader *load) {
  Loaded loaded[2] = {0};
  for (int row = 0; row < sums->rows; row++)
    for (int column = 0; column < sums->columns; column++) {
      LLVMValueRef left = load_operand(e, sums, term, LEFT, row, column, load, loaded[LEFT]);
      LLVMValueRef right = load_operand(e, sums, term, RIGHT, row, column, load, loaded[RIGHT]);
      add_term(e, term, sums->slots[term->copy % sums->shape.ways][row][column], left, right, load);
    }
}

// sliding.h has an example.
static void emit_slide(Emitter *e, const Accumulators *sums, const Point *first, Loader *load) {
  Ir *ir = e->ir;
  const DerivedAxis *window = last_window(e->kernel);
  int image = windowed_side(e->kernel, window);
  LLVMValueRef origin = slide_origin(e, first);
  Loaded factors[MAX_SLIDE_TERMS] = {0};
  SlideElements elements = list_slide_elements(e->arena, e->kernel, (Slide){sums->rows, sums->terms});
  FOR_EACH (element, elements) {
    Point pixel = moved(e, first, window->axis, element.may_be_outside ? 0 : element.place);
    LLVMValueRef index = index_plus(ir, origin, element.place);
    LLVMValueRef is_inside = element.may_be_outside ? is_within(e, index, window->axis) : NULL;
    pixel.index[window->axis] = is_inside ? choose(ir, is_inside, index, ir_index(ir, 0)) : origin;
    Loaded loaded = {0};
    for (int column = 0; column < sums->columns; column++) {
      LLVMValueRef x = zero_unless(ir, is_inside, load_operand(e, sums, &pixel, image, 0, column, load, loaded));
      for (int row = 0; row < sums->rows; row++) {
        int t = element.term[row];
        if (t == NONE)
          continue;
        Point term = moved(e, first, window->summed, t);
        LLVMValueRef factor = load_operand(e, sums, &term, !image, 0, column, load, factors[t]);
        add_term(e, first, sums->slots[(first->copy + t) % sums->shape.ways][row][column], x, factor, load);
      }
    }
  }
}

static void emit_terms(Emitter *e, const Accumulators *sums, const Point *term, bool is_pair) {
  prefetch_across_rows(e, term);
  prefetch_next_portion(e, sums->ahead, AT_EACH_TERM);
  (sums->shape.terms ? emit_slide : emit_outer_product)(e, sums, term, is_pair ? load_pair : load_one);
}

static void emit_term(Emitter *e, Point *terms, int count, void *context) {
  Accumulators *sums = context;
  FOR_EACH_BIT (axis, count > 1 && count == e->processor->lanes ? inner_axes(e->kernel) : 0)
    sums->unrolled_axis = terms[1].shift[axis] == terms[0].shift[axis] + 1 ? axis : sums->unrolled_axis;
  for (int i = 0; i < count; i++)
    emit_terms(e, sums, &terms[i], false);
  sums->unrolled_axis = NONE;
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
  if (config_of(kernel)->tile.terms > 1) // the slide is unrolled already
    return 1;
  bool is_short = axis_size(kernel, axis) <= MAX_UNROLLED_TERMS && (axis == NONE || !is_dynamic(kernel->axes[axis]));
  return is_short || config_of(kernel)->unrolls_sum ? MAX_UNROLLED_TERMS : ways;
}

// The summed axes that are inside all windows.
static void emit_innermost_sum(Emitter *e, Accumulators *sums, const Point *start) {
  const Kernel *kernel = e->kernel;
  Bits axes = summed_inside_windows(kernel) & ~paired_axes(kernel->plan);
  int lane_axis = takes_dot_products(kernel->plan) ? kernel->plan.operand_axis : NONE;
  if (paired_axes(kernel->plan))
    emit_loop_nest(e, start, (LoopNest){axes, NONE, 1, emit_pairs, sums});
  else if (axes)
    emit_loop_nest(e, start,
                   (LoopNest){axes, lane_axis, terms_per_iteration(kernel, innermost_axis(kernel, axes, lane_axis)),
                              emit_term, sums});
  else
    emit_terms(e, sums, start, false);
}

typedef struct {
  Accumulators *sums;
  int window; // the first that has no loop yet
} WindowNest;

static void emit_windows(Emitter *e, const Point *start, void *context) {
  const Kernel *kernel = e->kernel;
  WindowNest nest = *(const WindowNest *)context;
  Accumulators *sums = nest.sums;
  bool has_inner_loops = summed_inside_windows(kernel) != 0;
  if (nest.window == kernel->derived_count - (kernel->derived_count && !has_inner_loops))
    prefetch_next_portion(e, sums->ahead, AT_EACH_RUN);
  if (nest.window == kernel->derived_count) {
    emit_innermost_sum(e, sums, start);
    return;
  }
  const DerivedAxis *window = &kernel->derived[nest.window++];
  bool is_last = window == last_window(kernel);
  if (!is_last || !sums->shape.terms) {
    int copies = config_of(kernel)->unrolls_sum && sums_pixels(kernel) ? MAX_UNROLLED_TERMS : sums->shape.ways;
    copies = is_last && !has_inner_loops ? copies : 1;
    emit_window_loop(e, start, (WindowLoop){window, copies, emit_windows, &nest});
    return;
  }
  StripLoop strips = begin_strips(e, start, window->summed, sums->shape.terms);
  strips.exact = true;
  while (next_strip(&strips)) {
    sums->terms = (int)strips.length;
    emit_windows(e, &strips.point, &nest);
  }
}

static void emit_portions(Emitter *e, Point *start, int count, void *context) {
  (void)count;
  Accumulators *sums = context;
  int axis = innermost_axis(e->kernel, inner_axes(e->kernel), NONE);
  Block portion = begin_pieces(e, axis, TERMS_PER_PORTION);
  prefetch_panel_portion(e, &sums->ahead->panel);
  emit_loop_nest(e, start, (LoopNest){bit(axis), NONE, terms_per_iteration(e->kernel, axis), emit_term, sums});
  end_block(e, &portion);
}

static void emit_all_windows(Emitter *e, Point *start, int count, void *sums) {
  (void)count;
  emit_windows(e, start, &(WindowNest){sums, 0});
}

// The loops are in the order of order_summed_axes.
static void emit_sum(Emitter *e, Accumulators *sums, const Point *corner) {
  const Kernel *kernel = e->kernel;
  Bits around_innermost = inner_axes(kernel) & ~bit(innermost_axis(kernel, inner_axes(kernel), NONE));
  if (sums->ahead->panel.start)
    emit_loop_nest(e, corner, (LoopNest){around_innermost, NONE, 1, emit_portions, sums});
  else
    emit_loop_nest(e, corner, (LoopNest){summed_outside_windows(kernel), NONE, 1, emit_all_windows, sums});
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
  Loop loop = begin_loop(ir, ir_index(ir, 0), ir_index(ir, sums->shape.rows), 1);
  finish_pending_row(e, pending, corner, loop.index);
  Point row = *corner;
  row.index[sums->shape.row_axis] = index_add(ir, corner->index[sums->shape.row_axis], loop.index);
  prefetch_for_epilogue(e, &row, 1, sums->length, sums->ahead);
  LLVMValueRef begin = index_times(ir, loop.index, length);
  thread_of(e)->ranges[axis] =
      (Range){index_min(ir, begin, whole.end), index_min(ir, index_plus(ir, begin, length), whole.end)};
  emit_sum(e, sums, corner);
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
                       .length = length,
                       .unrolled_axis = NONE,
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
    if (!is_cold_tile(e->kernel, rows))
      prefetch_for_epilogue(e, corner, rows, length, ahead);
    emit_sum(e, &sums, corner);
  }
  return gather_results(e, &sums, corner);
}
