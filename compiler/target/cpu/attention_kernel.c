// Fused attention with an online softmax (FlashAttention). The lanes of a vector are queries, so the softmax never
// reduces across lanes, and every product broadcasts its left factor. For each matrix of the stack:
//
//   forward    for each block of queries, for each block of the keys that it sees:
//                scores^T = key query^T;   softmax step;   output^T += value^T weights^T
//   gradient   the same loops:
//                scores^T again;   d weights^T = value upstream^T;   d scores^T from those
//                d query^T += key^T d scores^T;   d key += d scores^T query;   d value += weights^T upstream
#include "codegen/arithmetic.h"
#include "codegen/attention.h"
#include "codegen/maths.h"
#include "target/cpu/interleaving.h"
#include "target/cpu/kernels.h"
#include "target/cpu/loop_order.h"
#include "target/cpu/matrices.h"

#include <math.h>

// The rows of M_STATISTICS, in the forward kernel and in the gradient.
enum { RUNNING_PEAK, RUNNING_SUM, CORRECTION };
enum { FINAL_PEAK, FINAL_INVERSE_SUM, FINAL_DELTA };

// One matrix of the stack, and the current blocks of it.
typedef struct {
  Emitter *e;
  Ir *ir;
  AttentionAxes axes;
  const AttentionBlocks *blocks;
  const Point *point;
  Matrix m[MATRIX_COUNT];
  Range queries, keys;
  int lanes, vectors; // across a block of queries
  PrefetchList ahead;
} Head;

static LLVMValueRef length(const Head *h, Range range) { return subtract(h->ir, range.end, range.begin); }
static LLVMValueRef size_of(const Head *h, int axis) { return size_now(h->e, h->e->kernel->axes[axis]); }
static Range all_keys(const Head *h) { return (Range){ir_index(h->ir, 0), size_of(h, h->axes.keys)}; }

static TensorRows rows_like(const Head *h, int operand) {
  int row_axis = row_axis_of(h->axes, operand);
  return (TensorRows){h->point, row_axis, column_axis_of(h->axes, operand),
                      row_axis == h->axes.keys ? all_keys(h) : h->queries};
}

static void pack(const Head *h, int operand, AttentionMatrix to) {
  pack_rows(h->e, attention_operand(h->e->kernel, operand), rows_like(h, operand), h->m[to]);
}

static LLVMValueRef load(const Head *h, AttentionMatrix m, LLVMValueRef row, int vector) {
  return load_vector(h->e, h->m[m], row, ir_index(h->ir, (int64_t)vector * h->lanes), h->lanes);
}

static void store(const Head *h, AttentionMatrix m, LLVMValueRef row, int vector, LLVMValueRef value) {
  store_vector(h->e, h->m[m], row, ir_index(h->ir, (int64_t)vector * h->lanes), value);
}

static LLVMValueRef statistic(const Head *h, int row, int vector) {
  return load(h, M_STATISTICS, ir_index(h->ir, row), vector);
}

static void set_statistic(const Head *h, int row, int vector, LLVMValueRef value) {
  store(h, M_STATISTICS, ir_index(h->ir, row), vector, value);
}

// Loops

static Loop begin_range(const Head *h, Range whole, int64_t step, Range *block) {
  Loop loop = begin_loop(h->ir, whole.begin, whole.end, step);
  *block = (Range){loop.index, index_min(h->ir, index_plus(h->ir, loop.index, step), whole.end)};
  return loop;
}

static Loop begin_key_blocks(Head *h) {
  Range seen = all_keys(h);
  if (attention_of(h->e->kernel)->is_causal)
    seen.end = index_min(h->ir, seen.end, index_plus(h->ir, h->queries.begin, h->blocks->queries));
  return begin_range(h, seen, h->blocks->keys, &h->keys);
}

static Loop begin_keys(const Head *h) { return begin_loop(h->ir, ir_index(h->ir, 0), length(h, h->keys), 1); }

// For work that touches tensors along the queries, and so must stop at their end. `column` is the point's in a matrix.
typedef void QueryBody(const Head *h, Point *point, LLVMValueRef column);

static void for_each_query_vector(const Head *h, QueryBody *body) {
  Emitter *e = h->e;
  int axis = h->axes.queries;
  Range outside = thread_of(e)->ranges[axis];
  thread_of(e)->ranges[axis] = h->queries;
  for (StripLoop strips = begin_strips(e, h->point, axis, axis_lanes(e, axis)); next_strip(&strips);) {
    Point point = vector_at(e, &strips.point, axis, 0, strips.length);
    body(h, &point, subtract(h->ir, point.index[axis], h->queries.begin));
  }
  thread_of(e)->ranges[axis] = outside;
}

// Scores

static void mask_scores(const Head *h, Point *point, LLVMValueRef column) {
  Loop keys = begin_keys(h);
  point->index[h->axes.keys] = index_add(h->ir, h->keys.begin, keys.index);
  LLVMValueRef scores = load_vector(h->e, h->m[M_SCORES], keys.index, column, point->lanes);
  store_vector(h->e, h->m[M_SCORES], keys.index, column, apply_mask(h->e, point, scores));
  end_loop(h->ir, &keys);
}

// Only the keys after the block's first query are hidden from any.
static void hide_later_keys(const Head *h) {
  Ir *ir = h->ir;
  LLVMValueRef diagonal = subtract(ir, h->queries.begin, h->keys.begin), zero = ir_index(ir, 0);
  Loop keys = begin_loop(ir, choose(ir, index_less(ir, diagonal, zero), zero, diagonal), length(h, h->keys), 1);
  LLVMValueRef first_seeing = LLVMBuildTrunc(ir->builder, subtract(ir, keys.index, diagonal), ir->i32, "");
  for (int v = 0; v < h->vectors; v++) {
    LLVMValueRef queries = add(ir, lane_numbers(ir->i32, h->lanes, 1), ir_i32(ir, (int64_t)v * h->lanes));
    LLVMValueRef sees = compare_integers(ir, LLVMIntSGE, queries, first_seeing);
    store(h, M_SCORES, keys.index, v, hide_unless(ir, sees, load(h, M_SCORES, keys.index, v)));
  }
  end_loop(ir, &keys);
}

// to = the block's rows of `keyed` times `queried`, which is transposed.
static MatrixProduct keys_by_queries(const Head *h, AttentionMatrix keyed, AttentionMatrix queried,
                                     AttentionMatrix to) {
  return (MatrixProduct){.a = from_row(h->e, h->m[keyed], h->keys.begin),
                         .b = h->m[queried],
                         .c = h->m[to],
                         .rows = length(h, h->keys),
                         .depth = size_of(h, keyed == M_KEY ? h->axes.width : h->axes.value_width)};
}

// to += the block's rows of `keyed`, transposed, times `scores`.
static MatrixProduct sum_over_keys(const Head *h, AttentionMatrix keyed, AttentionMatrix scores, AttentionMatrix to) {
  return (MatrixProduct){.a = from_row(h->e, h->m[keyed], h->keys.begin),
                         .transposes_a = true,
                         .b = h->m[scores],
                         .c = h->m[to],
                         .rows = size_of(h, keyed == M_KEY ? h->axes.width : h->axes.value_width),
                         .depth = length(h, h->keys),
                         .mode = ACCUMULATE};
}

// The block's rows of `to` += `scores` times `queried`.
static MatrixProduct sum_over_queries(const Head *h, AttentionMatrix scores, AttentionMatrix queried,
                                      AttentionMatrix to) {
  return (MatrixProduct){.a = h->m[scores],
                         .b = h->m[queried],
                         .c = from_row(h->e, h->m[to], h->keys.begin),
                         .rows = length(h, h->keys),
                         .depth = length(h, h->queries),
                         .mode = ACCUMULATE};
}

static void compute_scores(const Head *h) {
  MatrixProduct product = keys_by_queries(h, M_KEY, M_QUERY_T, M_SCORES);
  product.scale = attention_scale(h->e);
  multiply_matrices(h->e, product, h->ahead);
  if (score_operand(h->e->kernel, MASK))
    for_each_query_vector(h, mask_scores);
  if (attention_of(h->e->kernel)->is_causal)
    hide_later_keys(h);
}

// The forward kernel applies them at once, and the gradient needs them twice.
static void draw_for_keys(const Head *h, const Point *start, LLVMValueRef column, Range keys, int count) {
  Emitter *e = h->e;
  const Value *factor = score_operand(e->kernel, FACTORS);
  Loop loop = begin_loop(h->ir, keys.begin, keys.end, count);
  Point points[MAX_WAYS];
  for (int i = 0; i < count; i++) {
    points[i] = moved(e, start, h->axes.keys, i);
    points[i].index[h->axes.keys] = index_add(h->ir, h->keys.begin, loop.index);
  }
  emit_interleaved(e, points, count, factor);
  for (int i = 0; i < count; i++) {
    LLVMValueRef key = index_plus(h->ir, loop.index, i),
                 factors = ir_splat(h->ir, points[i].values[factor->id], start->lanes);
    if (is_attention_gradient(e->kernel))
      store_vector(e, h->m[M_FACTORS], key, column, factors);
    else
      store_vector(e, h->m[M_SCORES], key, column,
                   multiply(h->ir, load_vector(e, h->m[M_SCORES], key, column, start->lanes), factors));
  }
  end_loop(h->ir, &loop);
}

static void draw_factors(const Head *h, Point *point, LLVMValueRef column) {
  LLVMValueRef all = length(h, h->keys), whole = index_times(h->ir, index_over(h->ir, all, MAX_WAYS), MAX_WAYS);
  Dim keys = h->e->kernel->axes[h->axes.keys];
  draw_for_keys(h, point, column, (Range){ir_index(h->ir, 0), whole}, MAX_WAYS);
  if (is_dynamic(keys) || keys.size % MAX_WAYS || attention_of(h->e->kernel)->is_causal)
    draw_for_keys(h, point, column, (Range){whole, all}, 1);
}

// Forward

// Gives what to subtract from each vector's scores.
static void raise_peaks(const Head *h, LLVMValueRef *shifts) {
  Ir *ir = h->ir;
  LLVMValueRef peaks[MAX_QUERY_VECTORS];
  for (int v = 0; v < h->vectors; v++) {
    peaks[v] = ir_local(ir, ir_vector(ir->f32, h->lanes));
    LLVMBuildStore(ir->builder, statistic(h, RUNNING_PEAK, v), peaks[v]);
  }
  Loop keys = begin_keys(h);
  for (int v = 0; v < h->vectors; v++)
    LLVMBuildStore(ir->builder, raise_peak(ir, ir_read_local(ir, peaks[v]), load(h, M_SCORES, keys.index, v)),
                   peaks[v]);
  end_loop(ir, &keys);
  for (int v = 0; v < h->vectors; v++) {
    LLVMValueRef peak = ir_read_local(ir, peaks[v]);
    shifts[v] = finite_peak(ir, peak);
    set_statistic(h, CORRECTION, v, emit_exp(ir, subtract(ir, statistic(h, RUNNING_PEAK, v), shifts[v])));
    set_statistic(h, RUNNING_PEAK, v, peak);
  }
}

static void take_softmax_step(const Head *h) {
  Ir *ir = h->ir;
  LLVMValueRef shifts[MAX_QUERY_VECTORS] = {0}, sums[MAX_QUERY_VECTORS] = {0};
  raise_peaks(h, shifts);
  for (int v = 0; v < h->vectors; v++)
    sums[v] = ir_zeroed_local(ir, ir_vector(ir->f32, h->lanes));
  Loop keys = begin_keys(h);
  LLVMValueRef weights[MAX_QUERY_VECTORS] = {0};
  for (int v = 0; v < h->vectors; v++)
    weights[v] = subtract(ir, load(h, M_SCORES, keys.index, v), shifts[v]);
  apply_interleaved(h->e, emit_exp, weights, h->vectors);
  for (int v = 0; v < h->vectors; v++) {
    store(h, M_SCORES, keys.index, v, weights[v]);
    LLVMBuildStore(ir->builder, add(ir, ir_read_local(ir, sums[v]), weights[v]), sums[v]);
  }
  end_loop(ir, &keys);
  for (int v = 0; v < h->vectors; v++) {
    LLVMValueRef earlier = statistic(h, RUNNING_SUM, v), correction = statistic(h, CORRECTION, v);
    set_statistic(h, RUNNING_SUM, v, multiply_add(ir, earlier, correction, ir_read_local(ir, sums[v])));
  }
}

// Leaves the statistics as the gradient takes them.
static void normalize_output(const Head *h) {
  Ir *ir = h->ir;
  for (int v = 0; v < h->vectors; v++) {
    LLVMValueRef inverse = invert_sum(ir, statistic(h, RUNNING_SUM, v));
    set_statistic(h, FINAL_PEAK, v, finite_peak(ir, statistic(h, RUNNING_PEAK, v)));
    set_statistic(h, FINAL_INVERSE_SUM, v, inverse);
    Loop rows = begin_loop(ir, ir_index(ir, 0), size_of(h, h->axes.value_width), 1);
    store(h, M_OUTPUT_T, rows.index, v, multiply(ir, load(h, M_OUTPUT_T, rows.index, v), inverse));
    end_loop(ir, &rows);
  }
}

static void store_statistics(const Head *h, Point *point, LLVMValueRef column) {
  for (int row = FINAL_PEAK; row <= FINAL_INVERSE_SUM; row++)
    store_part(h->e, point, PART_PEAK + row,
               load_vector(h->e, h->m[M_STATISTICS], ir_index(h->ir, row), column, point->lanes));
}

static void attend_with_block(Head *h) {
  Emitter *e = h->e;
  Ir *ir = h->ir;
  Matrix statistics = h->m[M_STATISTICS];
  fill_rows(e, from_row(e, statistics, ir_index(ir, RUNNING_PEAK)), ir_index(ir, 1), -INFINITY);
  fill_rows(e, from_row(e, statistics, ir_index(ir, RUNNING_SUM)), ir_index(ir, 1), 0);
  fill_rows(e, h->m[M_OUTPUT_T], size_of(h, h->axes.value_width), 0);

  Loop blocks = begin_key_blocks(h);
  compute_scores(h);
  take_softmax_step(h);
  if (score_operand(e->kernel, FACTORS))
    for_each_query_vector(h, draw_factors);
  MatrixProduct product = sum_over_keys(h, M_VALUE, M_SCORES, M_OUTPUT_T);
  product.mode = RESCALE;
  product.kept = from_row(e, statistics, ir_index(ir, CORRECTION));
  multiply_matrices(e, product, h->ahead);
  end_loop(ir, &blocks);

  normalize_output(h);
  for_each_query_vector(h, store_statistics);
  if (needs_part(e->kernel, PART_OUTPUT)) {
    transpose_matrix(e, h->m[M_OUTPUT_T], h->m[M_OUTPUT]);
    unpack_rows(e, h->m[M_OUTPUT], PART_OUTPUT, rows_like(h, UPSTREAM));
  }
}

// The gradient

static void load_statistics(const Head *h, Point *point, LLVMValueRef column) {
  for (int row = FINAL_PEAK; row <= FINAL_DELTA; row++) {
    LLVMValueRef value = emit_load(h->e, point, attention_operand(h->e->kernel, PEAK + row), NULL);
    store_vector(h->e, h->m[M_STATISTICS], ir_index(h->ir, row), column, ir_splat(h->ir, value, point->lanes));
  }
}

// Turns the scores into weights after dropout, and the gradient of those into that of the scores.
static void reverse_softmax(const Head *h) {
  Ir *ir = h->ir;
  Loop keys = begin_keys(h);
  LLVMValueRef powers[MAX_QUERY_VECTORS] = {0};
  for (int v = 0; v < h->vectors; v++)
    powers[v] = subtract(ir, load(h, M_SCORES, keys.index, v), statistic(h, FINAL_PEAK, v));
  apply_interleaved(h->e, emit_exp, powers, h->vectors);
  for (int v = 0; v < h->vectors; v++) {
    LLVMValueRef gradient = load(h, M_SCORES_GRADIENT, keys.index, v);
    LLVMValueRef weights = multiply(ir, powers[v], statistic(h, FINAL_INVERSE_SUM, v)), dropped = weights;
    if (score_operand(h->e->kernel, FACTORS)) {
      LLVMValueRef factors = load(h, M_FACTORS, keys.index, v);
      dropped = multiply(ir, weights, factors);
      gradient = multiply(ir, gradient, factors);
    }
    store(h, M_SCORES, keys.index, v, dropped);
    store(h, M_SCORES_GRADIENT, keys.index, v, product_gradient(h->e, weights, gradient, statistic(h, FINAL_DELTA, v)));
  }
  end_loop(ir, &keys);
}

static void reverse_block(Head *h) {
  Emitter *e = h->e;
  const Kernel *kernel = e->kernel;
  pack(h, UPSTREAM, M_OUTPUT);
  transpose_matrix(e, h->m[M_OUTPUT], h->m[M_OUTPUT_T]);
  for_each_query_vector(h, load_statistics);
  fill_rows(e, h->m[M_QUERY_GRADIENT_T], size_of(h, h->axes.width), 0);

  Loop blocks = begin_key_blocks(h);
  compute_scores(h);
  multiply_matrices(e, keys_by_queries(h, M_VALUE, M_OUTPUT_T, M_SCORES_GRADIENT), h->ahead);
  if (score_operand(kernel, FACTORS))
    for_each_query_vector(h, draw_factors);
  reverse_softmax(h);
  if (needs_part(kernel, VALUE))
    multiply_matrices(e, sum_over_queries(h, M_SCORES, M_OUTPUT, M_VALUE_GRADIENT), h->ahead);
  if (needs_part(kernel, KEY))
    multiply_matrices(e, sum_over_queries(h, M_SCORES_GRADIENT, M_QUERY, M_KEY_GRADIENT), h->ahead);
  if (needs_part(kernel, QUERY))
    multiply_matrices(e, sum_over_keys(h, M_KEY, M_SCORES_GRADIENT, M_QUERY_GRADIENT_T), h->ahead);
  end_loop(h->ir, &blocks);

  if (needs_part(kernel, QUERY)) {
    transpose_matrix(e, h->m[M_QUERY_GRADIENT_T], h->m[M_QUERY]);
    unpack_rows(e, h->m[M_QUERY], QUERY, rows_like(h, QUERY));
  }
}

// Both

// The matrices that have a column for each query become as narrow as the blocks.
static void set_block_width(Head *h, int vectors) {
  static const AttentionMatrix by_query[] = {M_QUERY_T,          M_OUTPUT_T,        M_SCORES, M_STATISTICS,
                                             M_QUERY_GRADIENT_T, M_SCORES_GRADIENT, M_FACTORS};
  h->vectors = vectors;
  for (int i = 0; i < COUNT_OF(by_query); i++)
    h->m[by_query[i]].columns = (int64_t)vectors * h->lanes;
}

static void emit_query_blocks(Head *h, Range queries, int vectors) {
  set_block_width(h, vectors);
  Loop blocks = begin_range(h, queries, h->blocks->queries, &h->queries);
  pack(h, QUERY, M_QUERY);
  transpose_matrix(h->e, h->m[M_QUERY], h->m[M_QUERY_T]);
  (is_attention_gradient(h->e->kernel) ? reverse_block : attend_with_block)(h);
  end_loop(h->ir, &blocks);
}

// Lists for prefetching the matrices that these accesses have at a point of the stack.
static void list_matrices(const Head *h, const AccessList *accesses, Point point) {
  FOR_EACH (access, *accesses) {
    int down = access->stride[h->axes.keys] ? h->axes.keys : h->axes.queries;
    int across = access->stride[h->axes.width] ? h->axes.width : h->axes.value_width;
    if (!is_listable(h->e, access, across))
      continue;
    for (StripLoop rows = begin_strips(h->e, &point, down, 1); next_strip(&rows);)
      list_run(h->e, h->ahead, access, &rows.point, across);
  }
}

// Counts on by one, in the order of the loops.
static Point next_head(const Head *h) {
  Ir *ir = h->ir;
  Point next = moved(h->e, h->point, NONE, 0);
  LLVMValueRef carry = ir_index(ir, 1);
  for (Bits axes = h->axes.stack; axes;) {
    int axis = innermost_axis(h->e->kernel, axes, NONE);
    axes &= ~bit(axis);
    Range range = range_of(h->e, axis);
    LLVMValueRef index = index_add(ir, index_at(h->e, h->point, axis), carry), fits = index_less(ir, index, range.end);
    next.index[axis] = choose(ir, fits, index, range.begin);
    carry = choose(ir, fits, ir_index(ir, 0), carry);
  }
  return next;
}

static void emit_head(Emitter *e, Point *point, int count, void *context) {
  (void)count;
  Head *h = context;
  h->point = point;
  bool is_gradient = is_attention_gradient(e->kernel);
  pack(h, KEY, M_KEY);
  pack(h, VALUE, M_VALUE);
  clear_prefetch_list(e, h->ahead);
  list_matrices(h, &e->kernel->reads, next_head(h));
  list_matrices(h, &e->kernel->writes, *point);
  for (int part = KEY; is_gradient && part <= VALUE; part++)
    fill_rows(e, h->m[M_KEY_GRADIENT + part - KEY], all_keys(h).end, 0);

  Range queries = range_of(e, h->axes.queries), whole_blocks = queries;
  int64_t size = axis_size(e->kernel, h->axes.queries);
  LLVMValueRef boundary = ir_index(h->ir, size - size % h->blocks->queries);
  if (h->blocks->last_queries)
    whole_blocks.end = index_min(h->ir, queries.end, boundary);
  emit_query_blocks(h, whole_blocks, h->blocks->queries / h->lanes);
  if (h->blocks->last_queries)
    emit_query_blocks(h, (Range){index_max(h->ir, queries.begin, boundary), queries.end},
                      h->blocks->last_queries / h->lanes);

  for (int part = KEY; is_gradient && part <= VALUE; part++)
    if (needs_part(e->kernel, part))
      unpack_rows(e, h->m[M_KEY_GRADIENT + part - KEY], part, rows_like(h, part));
}

void emit_attention_kernel(Emitter *e) {
  const KernelConfig *config = config_of(e->kernel);
  Head head = {.e = e,
               .ir = e->ir,
               .axes = attention_axes(e->kernel),
               .blocks = config->attention,
               .lanes = e->processor->lanes,
               .ahead = begin_prefetch_list(e)};
  for (int m = 0; m < MATRIX_COUNT; m++)
    head.m[m] =
        (Matrix){ir_offset_bytes(e->ir, thread_of(e)->workspace, head.blocks->offsets[m]), head.blocks->columns[m]};
  restrict_to_thread(e, config->split_axis == head.axes.queries ? head.blocks->queries : 1);
  Point start = origin(e);
  emit_loop_nest(e, &start, (LoopNest){head.axes.stack, NONE, 1, emit_head, &head});
}
