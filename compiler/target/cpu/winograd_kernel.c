// The loops of a Winograd convolution; winograd.h has the algebra.
//
//   results            for each block of output channels:  transform its filters
//                        for each block of patches:  transform the image;  16 products;  transform back;  epilogue
//   weight's gradient  for each block of the weight:
//                        for each block of patches:  transform both images;  add 16 products
//                        transform back;  epilogue
//
// Threads take equal runs of the blocks. The products prefetch the next block of patches, and what the epilogue
// touches.
#include "codegen/arithmetic.h"
#include "target/cpu/kernels.h"
#include "target/cpu/matrices.h"
#include "target/cpu/windows.h"
#include "target/cpu/winograd_patches.h"

// A linear map, which is applied down the columns of a square and then along its rows.
typedef struct {
  int inputs, outputs;
  double factors[PLANE_SIDE][PLANE_SIDE];
} Transform;

static const Transform of_image = {4, 4, {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}}; // B'
static const Transform of_filter = {3, 4, {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};  // G
static const Transform of_patch = {2, 4, {{1, 0}, {1, 1}, {1, -1}, {0, -1}}};                          // A
static const Transform to_filter = {4, 3, {{1, 0.5, 0.5, 0}, {0, 0.5, -0.5, 0}, {0, 0.5, 0.5, 1}}};    // G'
static const Transform to_patch = {4, 2, {{1, 1, 1, 0}, {0, 1, -1, -1}}};                              // A'

typedef LLVMValueRef Square[PLANE_SIDE][PLANE_SIDE];

static LLVMValueRef combine(Ir *ir, const double *factors, const LLVMValueRef *terms, int count) {
  LLVMValueRef sum = NULL;
  for (int i = 0; i < count; i++)
    if (factors[i] != 0) {
      LLVMValueRef factor = real(terms[i], factors[i]);
      sum = sum ? multiply_add(ir, terms[i], factor, sum) : multiply(ir, terms[i], factor);
    }
  return sum;
}

// Each pass leaves the square transposed.
static void apply(Ir *ir, const Transform *transform, Square square) {
  Square half;
  for (int row = 0; row < transform->inputs; row++)
    for (int to = 0; to < transform->outputs; to++)
      half[to][row] = combine(ir, transform->factors[to], square[row], transform->inputs);
  for (int column = 0; column < transform->outputs; column++)
    for (int to = 0; to < transform->outputs; to++)
      square[to][column] = combine(ir, transform->factors[to], half[column], transform->inputs);
}

static const Winograd *winograd_of(const Emitter *e) { return &config_of(e->kernel)->winograd; }

static Matrix plane(Emitter *e, Planes planes, LLVMValueRef number) {
  LLVMValueRef offset = index_plus(e->ir, index_times(e->ir, number, planes.plane_bytes), planes.offset);
  return (Matrix){LLVMBuildGEP2(e->ir->builder, e->ir->i8, thread_of(e)->workspace, &offset, 1, ""), planes.columns};
}

static Matrix plane_at(Emitter *e, Planes planes, int i, int j) {
  return plane(e, planes, ir_index(e->ir, i * PLANE_SIDE + j));
}

// Of a channel, in the current block of its axis.
static LLVMValueRef column_of(Emitter *e, const Point *point, int axis) {
  return subtract(e->ir, index_at(e, point, axis), range_of(e, axis).begin);
}

// Into the planes

// One side of the square that a transform reads.
typedef struct {
  int axis;
  LLVMValueRef index[PLANE_SIDE], is_inside[PLANE_SIDE];
} SquareSide;

// An image's gradient takes the taps in reverse.
static SquareSide find_side(Emitter *e, const Point *point, const DerivedAxis *window, const Transform *transform) {
  Ir *ir = e->ir;
  bool is_reversed = is_transposed_window(window);
  SquareSide side = {.axis = transform == &of_image    ? window->axis
                             : transform == &of_filter ? window->tap
                                                       : image_axis(window)};
  for (int i = 0; i < transform->inputs; i++) {
    if (transform == &of_filter) {
      side.index[i] = ir_index(ir, is_reversed ? FILTER_SIDE - 1 - i : i);
      continue;
    }
    int64_t offset = transform == &of_image ? first_of_square(window) : 0;
    LLVMValueRef index = index_plus(ir, point->index[image_axis(window)], offset + i);
    int64_t last_patch = round_up(axis_size(e->kernel, image_axis(window)), PATCH_SIDE) - PATCH_SIDE;
    bool may_be_outside = is_dynamic(e->kernel->axes[side.axis]) || offset + i < 0 ||
                          last_patch + offset + i >= axis_size(e->kernel, side.axis);
    side.is_inside[i] = may_be_outside ? is_within(e, index, side.axis) : NULL;
    side.index[i] = may_be_outside ? choose(ir, side.is_inside[i], index, ir_index(ir, 0)) : index;
  }
  return side;
}

// An operand on its way into planes, whose columns are the current block of its channels.
typedef struct {
  int side, channel_axis;
  const Transform *transform;
  Planes planes;
} Operand;

static void transform_into_row(Emitter *e, const Operand *operand, const Point *start, LLVMValueRef row) {
  Ir *ir = e->ir;
  const Access *access = e->kernel->anchor->operands[operand->side]->access;
  const Transform *transform = operand->transform;
  SquareSide down = find_side(e, start, &e->kernel->derived[0], transform);
  SquareSide across = find_side(e, start, &e->kernel->derived[1], transform);
  for (StripLoop strips = begin_strips(e, start, operand->channel_axis, e->lanes); next_strip(&strips);) {
    Point point = vector_at(e, &strips.point, operand->channel_axis, 0, strips.length);
    Square square;
    for (int i = 0; i < transform->inputs; i++)
      for (int j = 0; j < transform->inputs; j++) {
        point.index[down.axis] = down.index[i];
        point.index[across.axis] = across.index[j];
        LLVMValueRef is_inside = both(ir, down.is_inside[i], across.is_inside[j]);
        square[i][j] = zero_unless(ir, is_inside, emit_load(e, &point, access, NULL));
      }
    apply(ir, transform, square);
    for (int i = 0; i < PLANE_SIDE; i++)
      for (int j = 0; j < PLANE_SIDE; j++)
        store_vector(e, plane_at(e, operand->planes, i, j), row, column_of(e, &point, operand->channel_axis),
                     square[i][j]);
  }
}

static Operand operand_of(const Emitter *e, int side) {
  const Winograd *w = winograd_of(e);
  bool is_image = side == windowed_side(e->kernel, last_window(e->kernel)), is_b = side == w->vector_side;
  const Transform *transform = is_image ? &of_image : sums_pixels(e->kernel) ? &of_patch : &of_filter;
  return (Operand){side, is_b ? e->vector_axis : w->channel_axis, transform, is_b ? w->b : w->a};
}

static void transform_patches(Emitter *e, int side, const Point *group, Range patches) {
  Operand operand = operand_of(e, side);
  Loop loop = begin_loop(e->ir, patches.begin, patches.end, 1);
  Point patch = locate_patch(e, group, loop.index);
  transform_into_row(e, &operand, &patch, subtract(e->ir, loop.index, patches.begin));
  end_loop(e->ir, &loop);
}

static void transform_filters(Emitter *e, const Point *group) {
  Operand operand = operand_of(e, winograd_of(e)->vector_side);
  int axis = winograd_of(e)->channel_axis;
  for (StripLoop channels = begin_strips(e, group, axis, 1); next_strip(&channels);)
    transform_into_row(e, &operand, &channels.point, channels.point.index[axis]);
}

// Products, and the way back

static void clear_sums(Emitter *e, int64_t rows) {
  Loop planes = begin_loop(e->ir, ir_index(e->ir, 0), ir_index(e->ir, PLANES), 1);
  fill_rows(e, plane(e, winograd_of(e)->c, planes.index), ir_index(e->ir, rows), 0);
  end_loop(e->ir, &planes);
}

// `first_term` is a column of a and a row of b.
static void multiply_planes(Emitter *e, MatrixProduct product, LLVMValueRef first_term, PrefetchList ahead) {
  const Winograd *w = winograd_of(e);
  Loop loop = begin_loop(e->ir, ir_index(e->ir, 0), ir_index(e->ir, PLANES), 1);
  product.a = from_column(e, plane(e, w->a, loop.index), first_term);
  product.b = from_row(e, plane(e, w->b, loop.index), first_term);
  product.c = plane(e, w->c, loop.index);
  multiply_matrices(e, product, ahead);
  end_loop(e->ir, &loop);
}

// In place: result (i, j) goes to plane (i, j).
static void transform_row_back(Emitter *e, const Transform *transform, LLVMValueRef row) {
  Ir *ir = e->ir;
  Planes planes = winograd_of(e)->c;
  Loop columns = begin_loop(ir, ir_index(ir, 0), ir_index(ir, planes.columns), e->lanes);
  Square square;
  for (int i = 0; i < PLANE_SIDE; i++)
    for (int j = 0; j < PLANE_SIDE; j++)
      square[i][j] = load_vector(e, plane_at(e, planes, i, j), row, columns.index, e->lanes);
  apply(ir, transform, square);
  for (int i = 0; i < transform->outputs; i++)
    for (int j = 0; j < transform->outputs; j++)
      store_vector(e, plane_at(e, planes, i, j), row, columns.index, square[i][j]);
  end_loop(ir, &columns);
}

// The point is at the first of the row's pixels or taps.
static void finish_row(Emitter *e, const Transform *transform, const Point *first, LLVMValueRef row) {
  Ir *ir = e->ir;
  transform_row_back(e, transform, row);
  Point start = moved(e, first, NONE, 0);
  Loop loops[2];
  for (int i = 0; i < 2; i++) {
    int axis = e->kernel->derived[i].kept;
    LLVMValueRef begin = index_at(e, first, axis), left = subtract(ir, range_of(e, axis).end, begin);
    loops[i] = begin_loop(ir, ir_index(ir, 0), index_min(ir, left, ir_index(ir, transform->outputs)), 1);
    start.index[axis] = index_add(ir, begin, loops[i].index);
  }
  Matrix sums = plane(e, winograd_of(e)->c, index_add(ir, index_times(ir, loops[0].index, PLANE_SIDE), loops[1].index));
  for (StripLoop strips = begin_strips(e, &start, e->vector_axis, e->lanes); next_strip(&strips);) {
    Point point = vector_at(e, &strips.point, e->vector_axis, 0, strips.length);
    point.values[e->kernel->anchor->id] = load_vector(e, sums, row, column_of(e, &point, e->vector_axis), e->lanes);
    finish_level(e, &point, LEVEL_ELEMENT);
  }
  end_loop(ir, &loops[1]);
  end_loop(ir, &loops[0]);
}

// Blocks

static Range whole(Emitter *e, LLVMValueRef count) { return (Range){ir_index(e->ir, 0), count}; }

static Range share_of_thread(Emitter *e, LLVMValueRef count) {
  const Thread *thread = thread_of(e);
  if (!thread->part)
    return whole(e, count);
  return (Range){binary(e->ir, LLVMUDiv, multiply(e->ir, count, thread->part), thread->parts),
                 binary(e->ir, LLVMUDiv, multiply(e->ir, count, index_plus(e->ir, thread->part, 1)), thread->parts)};
}

static Range block_from(Emitter *e, LLVMValueRef begin, int64_t length, LLVMValueRef end) {
  return (Range){begin, index_min(e->ir, index_plus(e->ir, begin, length), end)};
}

static void select_channels(Emitter *e, int axis, LLVMValueRef block, int64_t length) {
  LLVMValueRef end = ir_index(e->ir, axis_size(e->kernel, axis));
  thread_of(e)->ranges[axis] = block_from(e, index_times(e->ir, block, length), length, end);
}

static void convolve_patches(Emitter *e, const Point *group, Range patches, Range next) {
  enum { LONGEST_SUM = 256 }; // a longer one would lose more accuracy than a direct convolution's blocks do
  Ir *ir = e->ir;
  const Winograd *w = winograd_of(e);
  transform_patches(e, !w->vector_side, group, patches);
  PrefetchList ahead = begin_prefetch_list(e);
  list_patches(e, ahead, product_operand(e->kernel, !w->vector_side), group, next, w->channel_axis);
  list_epilogue_of_patches(e, ahead, group, patches);
  int64_t channels = axis_size(e->kernel, w->channel_axis);
  if (channels > LONGEST_SUM)
    clear_sums(e, w->patches);
  Loop blocks = begin_loop(ir, ir_index(ir, 0), ir_index(ir, channels), LONGEST_SUM);
  Range terms = block_from(e, blocks.index, LONGEST_SUM, blocks.end);
  MatrixProduct product = {.rows = subtract(ir, patches.end, patches.begin),
                           .depth = subtract(ir, terms.end, terms.begin),
                           .mode = channels > LONGEST_SUM ? ACCUMULATE : OVERWRITE};
  multiply_planes(e, product, terms.begin, ahead);
  end_loop(ir, &blocks);
  Loop loop = begin_loop(e->ir, patches.begin, patches.end, 1);
  Point patch = locate_patch(e, group, loop.index);
  finish_row(e, &to_patch, &patch, subtract(e->ir, loop.index, patches.begin));
  end_loop(e->ir, &loop);
}

// A thread's share is a run of the patches of all the blocks of channels, one block after another.
static void emit_results(Emitter *e, Point *group, int count, void *context) {
  (void)count;
  (void)context;
  Ir *ir = e->ir;
  const Winograd *w = winograd_of(e);
  LLVMValueRef patches = count_patches(e);
  LLVMValueRef blocks = count_strips(e, e->vector_axis, w->columns);
  LLVMValueRef first_block = index_over(ir, range_of(e, e->vector_axis).begin, w->columns);
  Range share = share_of_thread(e, multiply(ir, patches, blocks));
  Loop columns = begin_loop(ir, binary(ir, LLVMUDiv, share.begin, patches), blocks, 1);
  LLVMValueRef passed = multiply(ir, columns.index, patches);
  Range ours = {index_max(ir, subtract(ir, share.begin, passed), ir_index(ir, 0)),
                index_min(ir, subtract(ir, share.end, passed), patches)};
  Branch has_any = begin_if(ir, index_less(ir, ours.begin, ours.end));
  select_channels(e, e->vector_axis, index_add(ir, first_block, columns.index), w->columns);
  transform_filters(e, group);
  Loop rows = begin_loop(ir, ours.begin, ours.end, w->patches);
  Range block = block_from(e, rows.index, w->patches, ours.end);
  convolve_patches(e, group, block, block_from(e, block.end, w->patches, ours.end));
  end_loop(ir, &rows);
  end_if(ir, has_any);
  end_loop(ir, &columns);
}

static void sum_over_patches(Emitter *e, const Point *group, Range all) {
  Ir *ir = e->ir;
  const Winograd *w = winograd_of(e);
  clear_sums(e, w->rows);
  PrefetchList ahead = begin_prefetch_list(e);
  list_epilogue_of_weights(e, ahead, group);
  Loop blocks = begin_loop(ir, all.begin, all.end, w->patches);
  Range patches = block_from(e, blocks.index, w->patches, all.end), channels = range_of(e, w->channel_axis);
  Range next = block_from(e, patches.end, w->patches, all.end);
  for (int side = LEFT; side <= RIGHT; side++) {
    transform_patches(e, side, group, patches);
    list_patches(e, ahead, product_operand(e->kernel, side), group, next, operand_of(e, side).channel_axis);
  }
  multiply_planes(e,
                  (MatrixProduct){.transposes_a = true,
                                  .rows = subtract(ir, channels.end, channels.begin),
                                  .depth = subtract(ir, patches.end, patches.begin),
                                  .mode = ACCUMULATE},
                  ir_index(ir, 0), ahead);
  end_loop(ir, &blocks);
}

// Threads divide the blocks, or under split-K the patches.
static void emit_weight_gradient(Emitter *e, Point *group, int count, void *context) {
  (void)count;
  (void)context;
  Ir *ir = e->ir;
  const Winograd *w = winograd_of(e);
  bool splits_sum = config_of(e->kernel)->split_k_length > 0;
  int64_t down = divide_up(axis_size(e->kernel, w->channel_axis), w->rows);
  int64_t across = divide_up(axis_size(e->kernel, e->vector_axis), w->columns);
  Range blocks = (splits_sum ? whole : share_of_thread)(e, ir_index(ir, down * across));
  Loop loop = begin_loop(ir, blocks.begin, blocks.end, 1);
  select_channels(e, w->channel_axis, index_over(ir, loop.index, across), w->rows);
  select_channels(e, e->vector_axis, index_modulo(ir, loop.index, across), w->columns);
  sum_over_patches(e, group, (splits_sum ? share_of_thread : whole)(e, count_patches(e)));
  for (StripLoop channels = begin_strips(e, group, w->channel_axis, 1); next_strip(&channels);)
    finish_row(e, &to_filter, &channels.point, column_of(e, &channels.point, w->channel_axis));
  end_loop(ir, &loop);
}

void emit_winograd_kernel(Emitter *e) {
  Point start = origin(e);
  select_partial_sums(e);
  begin_totals(e, 1, 1);
  emit_loop_nest(e, &start,
                 (LoopNest){winograd_of(e)->group_axes, NONE, 1,
                            sums_pixels(e->kernel) ? emit_weight_gradient : emit_results, NULL});
  finish_totals(e, &start);
}
