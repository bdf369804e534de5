// Fused attention with an online softmax (FlashAttention-2). The scores of a tile never leave a warp's registers. By
// its role, a block computes for each tile that it streams:
//
//   forward           scores = query key^T;     softmax step;                   output += weights value
//   query's gradient  scores again;             d weights = upstream value^T;   d query += d scores key
//   the other two     scores^T = key query^T;   d weights^T = value upstream^T;
//                     d key += d scores^T query;   d value += weights^T upstream
#include "codegen/arithmetic.h"
#include "codegen/attention.h"
#include "codegen/maths.h"
#include "target/nvptx/attention_tiling.h"
#include "target/nvptx/warp_tiles.h"

#include <math.h>

typedef struct {
  const Worker *w;
  Emitter *e;
  Ir *ir;
  const AttentionTiling *tiling;
  AttentionRole role;
  AttentionAxes axes;
  Point matrix; // of the stack
  int row_axis, column_axis;
  LLVMValueRef block_row, warp_row, column;  // the first of the block's rows, of the warp's, and of the streamed tile
  SharedTile owned[2], streamed[2], staging; // those that are owned are the warp's rows
  WarpTile results[ATTENTION_PARTS];
  LLVMValueRef peak[2], sum[2], rounded_sum[2]; // locals of the forward kernel, for each of the thread's rows
} Block;

static LLVMValueRef size_of(const Block *b, int axis) { return size_now(b->e, b->e->kernel->axes[axis]); }
static LLVMValueRef row_of(const Block *b, int half) { return index_add(b->ir, b->warp_row, row_in_tile(b->w, half)); }
static LLVMValueRef column_of(const Block *b, int i) { return index_add(b->ir, b->column, column_in_tile(b->w, i)); }

// Tiles

static int operand_in(bool of_keys, int which) {
  static const int operands[2][2] = {{QUERY, UPSTREAM}, {KEY, VALUE}};
  return operands[of_keys][which];
}

static TensorTile tile_like(const Block *b, int operand, LLVMValueRef first_row) {
  TensorTile tile = {b->matrix, row_axis_of(b->axes, operand), column_axis_of(b->axes, operand)};
  tile.corner.index[tile.row_axis] = first_row;
  return tile;
}

static void fetch(const Block *b, int operand, LLVMValueRef first_row, SharedTile to) {
  begin_tile_copy(b->w, attention_operand(b->e->kernel, operand), tile_like(b, operand, first_row), to);
}

static SharedTile shared_tile(const Block *b, int which, int rows, LLVMValueRef offset) {
  const AttentionTiling *t = b->tiling;
  LLVMValueRef start = LLVMBuildGEP2(b->ir->builder, b->ir->i8, shared_memory(b->ir), &offset, 1, "");
  return (SharedTile){start, t->type, rows, t->pitch[which] - PIECE_BYTES / type_bytes(t->type), t->pitch[which]};
}

// Even and odd tiles take turns at the stages.
static SharedTile streamed_tile(const Block *b, int which, LLVMValueRef column) {
  const AttentionTiling *t = b->tiling;
  LLVMValueRef stage = index_modulo(b->ir, index_over(b->ir, column, t->columns), t->stages);
  return shared_tile(b, which, t->columns,
                     index_plus(b->ir, index_times(b->ir, stage, t->stage_bytes), t->streamed[which]));
}

static void fetch_streamed(const Block *b, LLVMValueRef column, LLVMValueRef end) {
  Branch exists = begin_if(b->ir, index_less(b->ir, column, end));
  for (int which = 0; which < 2; which++)
    fetch(b, operand_in(!b->role.owns_keys, which), column, streamed_tile(b, which, column));
  end_if(b->ir, exists);
}

static void fetch_owned(Block *b) {
  const AttentionTiling *t = b->tiling;
  for (int which = 0; which < (is_attention_gradient(b->e->kernel) ? 2 : 1); which++) {
    SharedTile tile = shared_tile(b, which, t->rows, ir_index(b->ir, t->owned[which]));
    fetch(b, operand_in(b->role.owns_keys, which), b->block_row, tile);
    b->owned[which] = rows_of_warp(b->w, tile);
  }
  LLVMValueRef weights = ir_offset_bytes(b->ir, shared_memory(b->ir), t->weights);
  b->staging = rows_of_warp(b->w, (SharedTile){weights, TYPE_F32, t->rows, t->columns, weights_pitch(t)});
}

// Scores

// A place past the end repeats the last one, and has no effect.
static Point point_of_score(const Block *b, int element) {
  Point point = moved(b->e, &b->matrix, NONE, 0);
  LLVMValueRef row = row_of(b, half_of(element)), column = column_of(b, element);
  point.index[b->row_axis] = index_min(b->ir, row, index_plus(b->ir, size_of(b, b->row_axis), -1));
  point.index[b->column_axis] = index_min(b->ir, column, index_plus(b->ir, size_of(b, b->column_axis), -1));
  return point;
}

// Whether a causal mask lets the query see the key, where one is a row and the other a column; or NULL.
static LLVMValueRef is_seen(const Block *b, LLVMValueRef row, LLVMValueRef column) {
  if (!attention_of(b->e->kernel)->is_causal)
    return NULL;
  return compare_integers(b->ir, b->role.owns_keys ? LLVMIntSLE : LLVMIntSGE, row, column);
}

// Of the corner of the warp's tile that is hidden first, or else last.
static LLVMValueRef is_corner_seen(const Block *b, bool is_hidden_first) {
  bool has_last_row = b->role.owns_keys == is_hidden_first;
  LLVMValueRef row = index_plus(b->ir, b->warp_row, has_last_row ? WARP_ROWS - 1 : 0);
  return is_seen(b, row, index_plus(b->ir, b->column, has_last_row ? 0 : b->tiling->columns - 1));
}

// Most tiles lie off the diagonal and inside the tensor, and skip this.
static void hide_edges(const Block *b, WarpTile scores) {
  Ir *ir = b->ir;
  LLVMValueRef end = size_of(b, b->column_axis);
  bool is_ragged = !divides_axis(b->e->kernel, b->column_axis, b->tiling->columns);
  LLVMValueRef is_whole = is_corner_seen(b, true);
  is_whole =
      both(ir, is_whole, is_ragged ? index_less(ir, index_plus(ir, b->column, b->tiling->columns - 1), end) : NULL);
  if (!is_whole)
    return;
  Branch edge = begin_if(ir, LLVMBuildNot(ir->builder, is_whole, ""));
  for (int i = 0; i < scores.count; i++) {
    LLVMValueRef column = column_of(b, i), is_visible = is_seen(b, row_of(b, half_of(i)), column);
    is_visible = both(ir, is_visible, is_ragged ? index_less(ir, column, end) : NULL);
    set_element(ir, scores, i, hide_unless(ir, is_visible, get_element(ir, scores, i)));
  }
  end_if(ir, edge);
}

static WarpTile compute_scores(const Block *b) {
  WarpTile scores = multiply_rows(b->w, b->owned[0], b->streamed[0]);
  for (int i = 0; i < scores.count; i++) {
    Point point = point_of_score(b, i);
    LLVMValueRef score = multiply(b->ir, get_element(b->ir, scores, i), attention_scale(b->e));
    set_element(b->ir, scores, i, score_operand(b->e->kernel, MASK) ? apply_mask(b->e, &point, score) : score);
  }
  hide_edges(b, scores);
  return scores;
}

// exp(score - peak). Weights that will be rounded to 16 bits need no more than the hardware's approximation.
static LLVMValueRef exponential(const Block *b, LLVMValueRef score, LLVMValueRef peak) {
  LLVMValueRef x = subtract(b->ir, score, peak);
  if (b->tiling->type == TYPE_F32)
    return emit_exp(b->ir, x);
  x = multiply(b->ir, x, real(x, M_LOG2E));
  return ir_assembly(b->ir, b->ir->f32, "ex2.approx.ftz.f32 $0, $1;", "=f,f", ASSEMBLY_PURE, 1, &x);
}

static LLVMValueRef times_factor(const Block *b, Point *point, LLVMValueRef x) {
  const Value *factors = score_operand(b->e->kernel, FACTORS);
  return factors ? multiply(b->ir, x, emit_value(b->e, point, factors)) : x;
}

// Forward

static void begin_softmax(Block *b) {
  for (int half = 0; half < 2; half++) {
    b->peak[half] = ir_local(b->ir, b->ir->f32);
    LLVMBuildStore(b->ir->builder, LLVMConstReal(b->ir->f32, -INFINITY), b->peak[half]);
    b->sum[half] = ir_zeroed_local(b->ir, b->ir->f32);
    b->rounded_sum[half] = ir_zeroed_local(b->ir, b->ir->f32);
  }
  b->results[PART_OUTPUT] = zeroed_tile(b->w, shared_tile(b, 1, 0, ir_index(b->ir, 0)).width);
}

static void scale_local(Ir *ir, LLVMValueRef local, LLVMValueRef factor) {
  LLVMBuildStore(ir->builder, multiply(ir, ir_read_local(ir, local), factor), local);
}

static void scale_row(Ir *ir, WarpTile tile, int half, LLVMValueRef factor) {
  for (int i = 0; i < tile.count; i++)
    if (half_of(i) == half)
      scale_local(ir, tile.locals[i], factor);
}

// Each thread adds up its own elements of a row, and the threads meet only at the end.
static void add_to_sums(Ir *ir, WarpTile weights, const LLVMValueRef sums[2]) {
  for (int i = 0; i < weights.count; i++) {
    LLVMValueRef sum = ir_read_local(ir, sums[half_of(i)]);
    LLVMBuildStore(ir->builder, add(ir, sum, get_element(ir, weights, i)), sums[half_of(i)]);
  }
}

// Gives what to subtract from the row's scores.
static LLVMValueRef raise_row_peak(const Block *b, WarpTile scores, int half) {
  Ir *ir = b->ir;
  LLVMValueRef old = ir_read_local(ir, b->peak[half]), peak = old;
  for (int i = 0; i < scores.count; i++)
    peak = half_of(i) == half ? raise_peak(ir, peak, get_element(ir, scores, i)) : peak;
  peak = reduce_along_row(ir, raise_peak, peak);
  LLVMBuildStore(ir->builder, peak, b->peak[half]);
  LLVMValueRef shift = finite_peak(ir, peak), correction = exponential(b, old, shift);
  scale_local(ir, b->sum[half], correction);
  scale_local(ir, b->rounded_sum[half], correction);
  scale_row(ir, b->results[PART_OUTPUT], half, correction);
  return shift;
}

// The output is divided by the sum of the weights as they were rounded, so that an offset that all values share passes
// through it unchanged. The gradient subtracts that offset again, and would otherwise be left with its rounding error.
static void attend_to_tile(const Block *b) {
  Ir *ir = b->ir;
  WarpTile weights = compute_scores(b);
  LLVMValueRef shifts[2];
  for (int half = 0; half < 2; half++)
    shifts[half] = raise_row_peak(b, weights, half);
  for (int i = 0; i < weights.count; i++)
    set_element(ir, weights, i, exponential(b, get_element(ir, weights, i), shifts[half_of(i)]));
  add_to_sums(ir, weights, b->sum);
  WarpTile rounded = weights;
  if (is_half(b->tiling->type))
    rounded = round_elements(b->w, weights, b->tiling->type);
  add_to_sums(ir, rounded, b->rounded_sum);
  for (int i = 0; i < weights.count; i++) {
    Point point = point_of_score(b, i);
    set_element(ir, weights, i, times_factor(b, &point, get_element(ir, weights, i)));
  }
  add_weighted_rows(b->w, b->results[PART_OUTPUT], weights, b->streamed[1], b->staging);
}

static void finish_softmax(const Block *b, int half) {
  Ir *ir = b->ir;
  LLVMValueRef statistics[ATTENTION_PARTS] = {[PART_PEAK] = finite_peak(ir, ir_read_local(ir, b->peak[half]))};
  statistics[PART_INVERSE_SUM] = invert_sum(ir, reduce_along_row(ir, add, ir_read_local(ir, b->sum[half])));
  scale_row(ir, b->results[PART_OUTPUT], half,
            invert_sum(ir, reduce_along_row(ir, add, ir_read_local(ir, b->rounded_sum[half]))));
  Point point = b->matrix;
  point.index[b->row_axis] = row_of(b, half);
  LLVMValueRef is_first = index_below(ir, column_in_tile(b->w, 0), 1);
  Branch stores = begin_if(ir, both(ir, is_first, index_less(ir, point.index[b->row_axis], size_of(b, b->row_axis))));
  FOR_EACH_BIT (part, b->role.parts & ~bit(PART_OUTPUT))
    store_part(b->e, &point, part, statistics[part]);
  end_if(ir, stores);
}

// The gradient

static void reverse_tile(const Block *b) {
  Emitter *e = b->e;
  Ir *ir = b->ir;
  bool needs_gradient = b->role.parts != bit(VALUE);
  WarpTile weights = compute_scores(b), gradient = {0};
  if (needs_gradient)
    gradient = multiply_rows(b->w, b->owned[1], b->streamed[1]);
  for (int i = 0; i < weights.count; i++) {
    Point point = point_of_score(b, i);
    LLVMValueRef peak = emit_value(e, &point, e->kernel->anchor->operands[PEAK]);
    LLVMValueRef weight = exponential(b, get_element(ir, weights, i), peak);
    weight = multiply(ir, weight, emit_value(e, &point, e->kernel->anchor->operands[INVERSE_SUM]));
    set_element(ir, weights, i, times_factor(b, &point, weight));
    if (!needs_gradient)
      continue;
    LLVMValueRef delta = emit_value(e, &point, e->kernel->anchor->operands[DELTA]);
    set_element(ir, gradient, i,
                product_gradient(e, weight, times_factor(b, &point, get_element(ir, gradient, i)), delta));
  }
  FOR_EACH_BIT (part, b->role.parts)
    add_weighted_rows(b->w, b->results[part], part == VALUE ? weights : gradient, b->streamed[part == VALUE],
                      b->staging);
}

// Both

// Under a causal mask, queries see the keys up to their own, and keys are seen by the queries from their own on.
static void stream_tiles(Block *b, LLVMValueRef warp_has_rows) {
  Ir *ir = b->ir;
  const AttentionTiling *t = b->tiling;
  LLVMValueRef first = ir_index(ir, 0), end = size_of(b, b->column_axis);
  if (attention_of(b->e->kernel)->is_causal && b->role.owns_keys)
    first = index_times(ir, index_over(ir, b->block_row, t->columns), t->columns);
  else if (attention_of(b->e->kernel)->is_causal)
    end = index_min(ir, end, index_plus(ir, b->block_row, t->rows));
  fetch_streamed(b, first, end);
  wait_for_tiles(b->w);

  Loop tiles = begin_loop(ir, first, end, t->columns);
  b->column = tiles.index;
  LLVMValueRef next = index_plus(ir, b->column, t->columns);
  if (t->stages > 1)
    fetch_streamed(b, next, end);
  for (int which = 0; which < 2; which++)
    b->streamed[which] = streamed_tile(b, which, b->column);
  Branch works = begin_if(ir, both(ir, warp_has_rows, is_corner_seen(b, false)));
  (is_attention_gradient(b->e->kernel) ? reverse_tile : attend_to_tile)(b);
  end_if(ir, works);
  if (t->stages == 1) {
    wait_for_block(ir);
    fetch_streamed(b, next, end);
  }
  wait_for_tiles(b->w);
  end_loop(ir, &tiles);
}

// The blocks that have the most tiles to stream come first.
static void emit_role(Block *b, LLVMValueRef number) {
  Emitter *e = b->e;
  Ir *ir = b->ir;
  const Numbering *stack = &b->w->mapping->items;
  bool is_gradient = is_attention_gradient(e->kernel);
  b->row_axis = b->role.owns_keys ? b->axes.keys : b->axes.queries;
  b->column_axis = b->role.owns_keys ? b->axes.queries : b->axes.keys;
  LLVMValueRef tile = index_modulo(ir, number, b->role.tiles);
  b->block_row =
      index_times(ir, b->role.owns_keys ? tile : subtract(ir, ir_index(ir, b->role.tiles - 1), tile), b->tiling->rows);
  LLVMValueRef within = index_times(ir, index_over(ir, b->w->thread, WARP), WARP_ROWS);
  b->warp_row = index_add(ir, b->block_row, within);
  b->matrix = origin(e);
  LLVMValueRef is_real = place(e, &b->matrix, stack, index_over(ir, number, b->role.tiles), stack->total);
  Branch real = begin_if(ir, both(ir, is_real, index_less(ir, b->block_row, size_of(b, b->row_axis))));
  LLVMValueRef warp_has_rows = index_below(ir, within, b->tiling->rows);
  warp_has_rows = both(ir, warp_has_rows, index_less(ir, b->warp_row, size_of(b, b->row_axis)));

  fetch_owned(b);
  FOR_EACH_BIT (part, is_gradient ? b->role.parts : 0)
    b->results[part] = zeroed_tile(b->w, b->owned[part == VALUE].width);
  if (!is_gradient)
    begin_softmax(b);
  stream_tiles(b, warp_has_rows);

  Branch stores = begin_if(ir, warp_has_rows);
  for (int half = 0; !is_gradient && half < 2; half++)
    finish_softmax(b, half);
  FOR_EACH_BIT (part, b->role.parts & (is_gradient ? ~0U : bit(PART_OUTPUT)))
    store_warp_tile(b->w, b->results[part], part, tile_like(b, is_gradient ? part : UPSTREAM, b->warp_row));
  end_if(ir, stores);
  end_if(ir, real);
}

void emit_gpu_attention(const Worker *w) {
  Ir *ir = w->e->ir;
  const AttentionTiling *tiling = w->mapping->attention;
  int64_t first = 0;
  for (int r = 0; r < tiling->role_count; r++) {
    Block block = {
        .w = w, .e = w->e, .ir = ir, .tiling = tiling, .role = tiling->roles[r], .axes = attention_axes(w->e->kernel)};
    int64_t blocks = w->mapping->items.total * block.role.tiles;
    LLVMValueRef number = index_plus(ir, w->block, -first);
    Branch mine = begin_if(ir, compare_integers(ir, LLVMIntULT, number, ir_index(ir, blocks)));
    emit_role(&block, number);
    end_if(ir, mine);
    first += blocks;
  }
}
