// A product's fused epilogue: the elementwise work on each tile of finished sums. It can be software-pipelined:
//
//   before:  for each tile t:  sum(t);  epilogue(t)
//   after:   for each tile t:  for each row r:  epilogue(row r of t - 1);  piece r of sum(t)
//            epilogue(the last tile)
#include "target/cpu/epilogue.h"

#include "target/cpu/cost.h"
#include "target/cpu/interleaving.h"
#include "target/cpu/loops.h"

enum { MAX_UNROLLED_CYCLES = 160 }; // of a whole tile's epilogue

static Point result_at(Emitter *e, const Point *corner, int row, int column, int64_t length) {
  int axis = e->kernel->plan.vector_axis;
  int64_t along = (int64_t)column * axis_lanes(e, axis);
  Point start = moved(e, corner, config_of(e->kernel)->tile.row_axis, row);
  Point point = vector_at(e, &start, axis, along, length - along);
  point.copy = column;
  return point;
}

// A loop over the rows of a spilled tile

static SpilledTile create_spill(Emitter *e, int rows, int64_t length) {
  SpilledTile spill = {.columns = (int)divide_up(length, e->lanes), .length = length};
  spill.vectors =
      ir_local(e->ir, LLVMArrayType2(ir_vector(e->ir->f32, e->lanes), (uint64_t)rows * (uint64_t)spill.columns));
  return spill;
}

static LLVMValueRef spilled_sum(Emitter *e, const SpilledTile *spill, LLVMValueRef row, int column) {
  LLVMValueRef index = index_plus(e->ir, index_times(e->ir, row, spill->columns), column);
  return LLVMBuildGEP2(e->ir->builder, ir_vector(e->ir->f32, e->lanes), spill->vectors, &index, 1, "");
}

// Returns the number of rows that are inside this call's batch.
static LLVMValueRef spill_results(Emitter *e, const SpilledTile *spill, const TileSums *results) {
  Ir *ir = e->ir;
  int axis = config_of(e->kernel)->tile.row_axis;
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++)
      LLVMBuildStore(ir->builder, results->vectors[row][column], spilled_sum(e, spill, ir_index(ir, row), column));
  LLVMValueRef rows = ir_index(ir, results->rows);
  if (!is_dynamic(e->kernel->axes[axis]))
    return rows;
  return index_min(ir, rows,
                   LLVMBuildSub(ir->builder, size_now(e, e->kernel->axes[axis]), results->corner.index[axis], ""));
}

// `rows` of them from that one on, with `interleaved` vectors at a time.
static void finish_spilled_row(Emitter *e, const SpilledTile *spill, const Point *corner, LLVMValueRef row, int rows,
                               int interleaved) {
  Ir *ir = e->ir;
  int axis = config_of(e->kernel)->tile.row_axis;
  Point start = *corner, points[MAX_TILE_COLUMNS];
  start.index[axis] = index_add(ir, corner->index[axis], row);
  for (int first = 0; first < rows * spill->columns; first += interleaved) {
    int count = (int)min_of(interleaved, rows * spill->columns - first);
    for (int i = 0; i < count; i++) {
      points[i] = result_at(e, &start, (first + i) / spill->columns, (first + i) % spill->columns, spill->length);
      points[i].values[e->kernel->anchor->id] =
          LLVMBuildLoad2(ir->builder, ir_vector(ir->f32, e->lanes), spilled_sum(e, spill, row, first + i), "");
    }
    finish_interleaved(e, points, count, LEVEL_ELEMENT);
  }
}

static void finish_spilled_rows(Emitter *e, const SpilledTile *spill, const Point *corner, LLVMValueRef rows,
                                int step) {
  Loop loop = begin_loop(e->ir, ir_index(e->ir, 0), rows, step);
  finish_spilled_row(e, spill, corner, loop.index, step, step * spill->columns);
  end_loop(e->ir, &loop);
}

// The pipelined epilogue

SpilledTile begin_pipelined_epilogue(Emitter *e) {
  const Tile *tile = &config_of(e->kernel)->tile;
  int64_t length = min_of(tile_width(e->processor, e->kernel, tile), axis_size(e->kernel, e->vector_axis));
  SpilledTile pending = create_spill(e, tile->rows, length);
  pending.rows = ir_zeroed_local(e->ir, e->ir->index);
  pending.first_row = ir_zeroed_local(e->ir, e->ir->index);
  pending.first_column = ir_zeroed_local(e->ir, e->ir->index);
  return pending;
}

static Point pending_corner(Emitter *e, const SpilledTile *pending, const Point *start) {
  Point corner = *start;
  corner.index[config_of(e->kernel)->tile.row_axis] = ir_read_local(e->ir, pending->first_row);
  corner.index[e->vector_axis] = ir_read_local(e->ir, pending->first_column);
  return corner;
}

// A vector at a time, as the next tile's sums hold most of the registers.
void finish_pending_row(Emitter *e, const SpilledTile *pending, const Point *start, LLVMValueRef row) {
  Branch is_pending = begin_if(e->ir, index_less(e->ir, row, ir_read_local(e->ir, pending->rows)));
  Point corner = pending_corner(e, pending, start);
  finish_spilled_row(e, pending, &corner, row, 1, 1);
  end_if(e->ir, is_pending);
}

void end_pipelined_epilogue(Emitter *e, const SpilledTile *pending, const Point *start) {
  Point corner = pending_corner(e, pending, start);
  finish_spilled_rows(e, pending, &corner, ir_read_local(e->ir, pending->rows), 1);
}

// A narrower tile at the edge does not fit the pending tile's code, so it is finished at once.
void defer_results(Emitter *e, const SpilledTile *pending, TileSums *results) {
  LLVMBuilderRef builder = e->ir->builder;
  if (results->length != pending->length) {
    LLVMBuildStore(builder, ir_index(e->ir, 0), pending->rows);
    finish_results(e, results, (BlockPosition){0});
    return;
  }
  LLVMBuildStore(builder, spill_results(e, pending, results), pending->rows);
  LLVMBuildStore(builder, results->corner.index[config_of(e->kernel)->tile.row_axis], pending->first_row);
  LLVMBuildStore(builder, results->corner.index[e->vector_axis], pending->first_column);
}

// The immediate epilogue

// A narrow tile has too few vectors in a row to hide a long chain. A pair may end in an unused row.
static int count_interleaved_rows(const Kernel *kernel, const TileSums *results) {
  bool pays = 2 * results->columns <= MAX_WAYS && has_long_chain(kernel) && !is_cold_tile(kernel, results->rows);
  return pays && results->rows % 2 == 0 && !has_total(kernel) ? 2 : 1;
}

// A long epilogue is a loop over the tile's rows, which keeps the code small. So is one that must skip unused rows.
static void emit_epilogue(Emitter *e, const TileSums *results) {
  const Kernel *kernel = e->kernel;
  double cycles = level_cycles(e->processor, kernel, kernel->plan, LEVEL_ELEMENT) * results->rows * results->columns;
  if (results->rows > 1 && (cycles > MAX_UNROLLED_CYCLES || has_total(kernel) || is_cold_tile(kernel, results->rows))) {
    SpilledTile spill = create_spill(e, results->rows, results->length);
    finish_spilled_rows(e, &spill, &results->corner, spill_results(e, &spill, results),
                        count_interleaved_rows(kernel, results));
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
static void add_earlier_blocks(Emitter *e, TileSums *results, BlockPosition position) {
  Ir *ir = e->ir;
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++) {
      Point point = result_at(e, &results->corner, row, column, results->length);
      LLVMValueRef *sum = &results->vectors[row][column],
                   earlier = emit_load(e, &point, config_of(e->kernel)->partial, NULL);
      *sum = LLVMBuildSelect(ir->builder, position.is_first, *sum, LLVMBuildFAdd(ir->builder, *sum, earlier, ""), "");
    }
}

static void keep_for_later_blocks(Emitter *e, const TileSums *results) {
  for (int row = 0; row < results->rows; row++)
    for (int column = 0; column < results->columns; column++) {
      Point point = result_at(e, &results->corner, row, column, results->length);
      emit_store(e, &point, config_of(e->kernel)->partial, NULL, results->vectors[row][column]);
    }
}

void finish_results(Emitter *e, TileSums *results, BlockPosition position) {
  if (position.is_last) {
    add_earlier_blocks(e, results, position);
    Branch unfinished = begin_if(e->ir, LLVMBuildNot(e->ir->builder, position.is_last, ""));
    keep_for_later_blocks(e, results);
    end_if(e->ir, unfinished);
  }
  Branch finished = begin_if(e->ir, position.is_last);
  emit_epilogue(e, results);
  end_if(e->ir, finished);
}
