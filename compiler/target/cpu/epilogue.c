// What becomes of a tile's sums: they wait for the next block of the sum, or go through the kernel's elementwise work.
#include "target/cpu/forms.h"

enum { MAX_UNROLLED_CYCLES = 160 };

Point result_at(Emitter *e, const Point *corner, int row, int column, int64_t length) {
  int axis = e->kernel->plan.vector_axis;
  int64_t along = (int64_t)column * axis_lanes(e, axis);
  Point start = moved(e, corner, tactic_of(e->kernel)->tile.row_axis, row);
  Point point = vector_at(e, &start, axis, along, length - along);
  point.copy = column;
  return point;
}

// Row by row

static Backlog create_spill(Emitter *e, int rows, int64_t length) {
  Backlog spill = {.columns = (int)divide_up(length, e->lanes), .length = length};
  spill.vectors =
      ir_local(e->ir, LLVMArrayType2(ir_vector(e->ir->f32, e->lanes), (uint64_t)rows * (uint64_t)spill.columns));
  return spill;
}

static LLVMValueRef spilled_sum(Emitter *e, const Backlog *spill, LLVMValueRef row, int column) {
  LLVMValueRef index = index_plus(e->ir, index_times(e->ir, row, spill->columns), column);
  return LLVMBuildGEP2(e->ir->builder, ir_vector(e->ir->f32, e->lanes), spill->vectors, &index, 1, "");
}

// Gives the number of rows that are inside this call's batch.
static LLVMValueRef spill_results(Emitter *e, const Backlog *spill, const Results *results) {
  Ir *ir = e->ir;
  int axis = tactic_of(e->kernel)->tile.row_axis;
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++)
      LLVMBuildStore(ir->builder, results->vectors[row][column], spilled_sum(e, spill, ir_i64(ir, row), column));
  LLVMValueRef rows = ir_i64(ir, results->rows);
  if (!is_batch(e->kernel->axes[axis]))
    return rows;
  return index_min(ir, rows,
                   LLVMBuildSub(ir->builder, size_now(e, e->kernel->axes[axis]), results->corner.index[axis], ""));
}

static void finish_spilled_row(Emitter *e, const Backlog *spill, const Point *corner, LLVMValueRef row, int abreast) {
  Ir *ir = e->ir;
  int axis = tactic_of(e->kernel)->tile.row_axis;
  Point start = *corner, points[MAX_TILE_COLUMNS];
  start.index[axis] = index_add(ir, corner->index[axis], row);
  for (int first = 0; first < spill->columns; first += abreast) {
    int count = (int)min_of(abreast, spill->columns - first);
    for (int i = 0; i < count; i++) {
      points[i] = result_at(e, &start, 0, first + i, spill->length);
      points[i].values[e->kernel->anchor->id] =
          LLVMBuildLoad2(ir->builder, ir_vector(ir->f32, e->lanes), spilled_sum(e, spill, row, first + i), "");
    }
    finish_abreast(e, points, count, LEVEL_ELEMENT);
  }
}

static void finish_spilled_rows(Emitter *e, const Backlog *spill, const Point *corner, LLVMValueRef rows) {
  Loop loop = begin_loop(e->ir, ir_i64(e->ir, 0), rows, 1);
  finish_spilled_row(e, spill, corner, loop.index, spill->columns);
  end_loop(e->ir, &loop);
}

// The backlog

Backlog begin_backlog(Emitter *e) {
  const Tile *tile = &tactic_of(e->kernel)->tile;
  int64_t length = min_of(tile_width(e->processor, e->kernel, tile), axis_size(e->kernel, e->vector_axis));
  Backlog backlog = create_spill(e, tile->rows, length);
  backlog.rows = ir_zeroed_local(e->ir, e->ir->i64);
  backlog.first_row = ir_zeroed_local(e->ir, e->ir->i64);
  backlog.first_column = ir_zeroed_local(e->ir, e->ir->i64);
  return backlog;
}

static Point backlog_corner(Emitter *e, const Backlog *backlog, const Point *start) {
  Point corner = *start;
  corner.index[tactic_of(e->kernel)->tile.row_axis] = ir_read_local(e->ir, backlog->first_row);
  corner.index[e->vector_axis] = ir_read_local(e->ir, backlog->first_column);
  return corner;
}

// A vector at a time, as the next tile's sums hold most of the registers.
void finish_backlog_row(Emitter *e, const Backlog *backlog, const Point *start, LLVMValueRef row) {
  Branch waiting = begin_if(e->ir, index_less(e->ir, row, ir_read_local(e->ir, backlog->rows)));
  Point corner = backlog_corner(e, backlog, start);
  finish_spilled_row(e, backlog, &corner, row, 1);
  end_if(e->ir, waiting);
}

void end_backlog(Emitter *e, const Backlog *backlog, const Point *start) {
  Point corner = backlog_corner(e, backlog, start);
  finish_spilled_rows(e, backlog, &corner, ir_read_local(e->ir, backlog->rows));
}

void defer_results(Emitter *e, const Backlog *backlog, Results *results) {
  LLVMBuilderRef builder = e->ir->builder;
  if (results->length != backlog->length) {
    LLVMBuildStore(builder, ir_i64(e->ir, 0), backlog->rows);
    finish_results(e, results, (Turn){0});
    return;
  }
  LLVMBuildStore(builder, spill_results(e, backlog, results), backlog->rows);
  LLVMBuildStore(builder, results->corner.index[tactic_of(e->kernel)->tile.row_axis], backlog->first_row);
  LLVMBuildStore(builder, results->corner.index[e->vector_axis], backlog->first_column);
}

// At once

// A long epilogue is a loop over the tile's rows, which keeps the code small. So is one that must skip unused rows.
static void emit_epilogue(Emitter *e, const Results *results) {
  const Kernel *kernel = e->kernel;
  double cycles = level_cycles(e->processor, kernel, kernel->plan, LEVEL_ELEMENT) * results->rows * results->columns;
  if (results->rows > 1 && (cycles > MAX_UNROLLED_CYCLES || has_total(kernel))) {
    Backlog spill = create_spill(e, results->rows, results->length);
    finish_spilled_rows(e, &spill, &results->corner, spill_results(e, &spill, results));
    return;
  }
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++) {
      Point point = result_at(e, &results->corner, row, column, results->length);
      point.values[kernel->anchor->id] = results->vectors[row][column];
      finish_level(e, &point, LEVEL_ELEMENT);
    }
}

// Each block's sum starts from zero and is added to the earlier ones', which loses less accuracy than one long sum.
static void add_earlier_blocks(Emitter *e, Results *results, Turn turn) {
  Ir *ir = e->ir;
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++) {
      Point point = result_at(e, &results->corner, row, column, results->length);
      LLVMValueRef *sum = &results->vectors[row][column],
                   earlier = emit_load(e, &point, tactic_of(e->kernel)->partial, NULL);
      *sum = LLVMBuildSelect(ir->builder, turn.is_first, *sum, LLVMBuildFAdd(ir->builder, *sum, earlier, ""), "");
    }
}

static void keep_for_later_blocks(Emitter *e, const Results *results) {
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++) {
      Point point = result_at(e, &results->corner, row, column, results->length);
      emit_store(e, &point, tactic_of(e->kernel)->partial, NULL, results->vectors[row][column]);
    }
}

void finish_results(Emitter *e, Results *results, Turn turn) {
  if (turn.is_last) {
    add_earlier_blocks(e, results, turn);
    Branch unfinished = begin_if(e->ir, LLVMBuildNot(e->ir->builder, turn.is_last, ""));
    keep_for_later_blocks(e, results);
    end_if(e->ir, unfinished);
  }
  Branch finished = begin_if(e->ir, turn.is_last);
  emit_epilogue(e, results);
  end_if(e->ir, finished);
}
