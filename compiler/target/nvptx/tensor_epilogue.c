// The epilogue of a product on tensor cores, through shared memory. mma leaves each thread pairs of columns from many
// rows. The block exchanges them, so that a thread has a whole vector and a warp stores whole lines:
//
//   for each pass:  every warp writes some rows of its sums to shared memory
//                   for each vector of those rows: add up the thread group's parts, run the epilogue, and store
//
// The second is a loop, so a large tile takes no more code than a small one.
#include "codegen/arithmetic.h"
#include "target/nvptx/swizzle.h"
#include "target/nvptx/tensor_cores.h"
#include "target/nvptx/tensor_product.h"

// A pass's lines go by the part, by the warp, and then by the row.
typedef struct {
  const Worker *w;
  const SharedPanel *rows, *columns;
  const Tile *tile;
  int passes;
  int warp_rows; // in all passes
  int lines;     // of each part, in a pass
} Exchange;

static LLVMValueRef sum_pointer(const Exchange *x, Place mine, int line, int element) {
  Ir *ir = x->w->e->ir;
  Swizzle swizzle = {sizeof(float), panel_extent(x->columns->panel) * (int)sizeof(float), 2 * PIECE_BYTES,
                     .swaps_halves = x->w->e->lanes > VECTOR_LANES};
  Place further = {ir_index(ir, line), ir_index(ir, element)};
  return swizzled_pointer(ir, swizzle, shared_address(ir, shared_memory(ir)), mine, further);
}

static void leave_sums(const Exchange *x, int pass) {
  Ir *ir = x->w->e->ir;
  LLVMValueRef lane = index_modulo(ir, x->w->thread, WARP);
  LLVMValueRef first_line =
      index_add(ir, index_times(ir, x->w->part, x->lines), index_over(ir, x->rows->mine, x->passes));
  Place mine = {index_add(ir, first_line, index_over(ir, lane, WARP / SIDE)),
                index_add(ir, x->columns->mine, index_times(ir, index_modulo(ir, lane, WARP / SIDE), 2))};
  int rows = x->tile->rows / x->passes;
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < x->tile->columns; column += 2) {
      LLVMValueRef pair = read_sums(ir, x->tile, pass * rows + row, column, 2);
      LLVMSetAlignment(LLVMBuildStore(ir->builder, pair, sum_pointer(x, mine, row * SIDE, column / 2 * SIDE)),
                       2 * sizeof(float));
    }
}

static LLVMValueRef load_sums(const Exchange *x, Place place, int line, int element, int lanes) {
  Ir *ir = x->w->e->ir;
  if (lanes > VECTOR_LANES)
    return shuffle_lanes(ir, load_sums(x, place, line, 0, VECTOR_LANES),
                         load_sums(x, place, line, VECTOR_LANES, VECTOR_LANES), (int[]){0, 1, 2, 3, 4, 5, 6, 7}, lanes);
  LLVMValueRef sums = LLVMBuildLoad2(ir->builder, ir_vector(ir->f32, lanes), sum_pointer(x, place, line, element), "");
  LLVMSetAlignment(sums, lanes * sizeof(float));
  return sums;
}

static Result locate_result(const Exchange *x, LLVMValueRef pass, Place place, int lanes) {
  Emitter *e = x->w->e;
  Ir *ir = e->ir;
  Strip strip = {x->w->mapping->strips[STRIP_COLUMNS].axis, lanes, false};
  Result result = {.point = with_lanes(e, &x->tile->corner, strip), .exists = x->tile->is_real};
  LLVMValueRef sums = load_sums(x, place, 0, 0, lanes);
  for (int part = 1; part < x->w->mapping->group.parts; part++)
    sums = add(ir, sums, load_sums(x, place, part * x->lines, 0, lanes));
  result.point.values[e->kernel->anchor->id] = sums;

  int height = x->warp_rows / x->passes;
  LLVMValueRef row = index_add(ir, index_times(ir, index_over(ir, place.line, height), x->warp_rows),
                               index_add(ir, index_times(ir, pass, height), index_modulo(ir, place.line, height)));
  LLVMValueRef has_row = place_in_span(e, &result.point, x->rows->panel, index_add(ir, x->rows->start, row));
  LLVMValueRef has_column =
      place_in_span(e, &result.point, x->columns->panel, index_add(ir, x->columns->start, place.element));
  result.exists = both(ir, result.exists, both(ir, has_row, has_column));
  return result;
}

// Where the columns end inside a vector, this is its start. Otherwise NULL.
static LLVMValueRef end_of_vectors(const Exchange *x) {
  Emitter *e = x->w->e;
  int axis = x->w->mapping->strips[STRIP_COLUMNS].axis;
  if (divides_axis(e->kernel, axis, e->lanes))
    return NULL;
  return index_times(e->ir, index_over(e->ir, size_now(e, e->kernel->axes[axis]), e->lanes), e->lanes);
}

static void finish_vectors(const Exchange *x, LLVMValueRef pass, LLVMValueRef end) {
  Emitter *e = x->w->e;
  Ir *ir = e->ir;
  int across = panel_extent(x->columns->panel) / e->lanes, down = BLOCK_THREADS / across;
  int copies = (int)max_of(min_of(x->w->mapping->unroll, x->lines / down), 1);
  Place first = {index_over(ir, x->w->thread, across),
                 index_times(ir, index_modulo(ir, x->w->thread, across), e->lanes)};
  Branch has_vectors =
      begin_if(ir, both(ir, down > x->lines ? index_below(ir, first.line, x->lines) : NULL,
                        end ? index_less(ir, index_add(ir, x->columns->start, first.element), end) : NULL));
  Loop lines = begin_loop(ir, ir_index(ir, 0), ir_index(ir, x->lines), (int64_t)copies * down);
  Result *results = NEW_ARRAY(e->arena, Result, copies);
  for (int copy = 0; copy < copies; copy++) {
    LLVMValueRef line = index_plus(ir, index_add(ir, lines.index, first.line), (int64_t)copy * down);
    results[copy] = locate_result(x, pass, (Place){line, first.element}, e->lanes);
  }
  run_epilogue(e, results, copies);
  end_loop(ir, &lines);
  end_if(ir, has_vectors);
}

// The columns after the last whole vector, one at a time.
static void finish_remainder(const Exchange *x, LLVMValueRef pass, LLVMValueRef end) {
  Emitter *e = x->w->e;
  Ir *ir = e->ir;
  LLVMValueRef first = subtract(ir, end, x->columns->start);
  Branch is_here = begin_if(ir, compare_integers(ir, LLVMIntULT, first, ir_index(ir, panel_extent(x->columns->panel))));
  Loop lines = begin_loop(ir, index_over(ir, x->w->thread, e->lanes), ir_index(ir, x->lines), BLOCK_THREADS / e->lanes);
  Place place = {lines.index, index_add(ir, first, index_modulo(ir, x->w->thread, e->lanes))};
  Result result = locate_result(x, pass, place, 1);
  run_epilogue(e, &result, 1);
  end_loop(ir, &lines);
  end_if(ir, is_here);
}

void finish_tensor_tile(const Worker *w, const SharedPanel operands[2], const Tile *tile) {
  Ir *ir = w->e->ir;
  int passes = count_exchange_passes(w->mapping);
  Exchange x = {.w = w,
                .rows = &operands[PANEL_ROWS],
                .columns = &operands[PANEL_COLUMNS],
                .tile = tile,
                .passes = passes,
                .warp_rows = tile->rows * SIDE,
                .lines = panel_extent(operands[PANEL_ROWS].panel) / passes};
  LLVMValueRef end = end_of_vectors(&x);
  Loop loop = begin_loop(ir, ir_index(ir, 0), ir_index(ir, passes), 1);
  wait_for_block(ir);
  for (int pass = 0; pass < passes; pass++) {
    Branch is_now = begin_if(ir, compare_integers(ir, LLVMIntEQ, loop.index, ir_index(ir, pass)));
    leave_sums(&x, pass);
    end_if(ir, is_now);
  }
  wait_for_block(ir);
  finish_vectors(&x, loop.index, end);
  if (end)
    finish_remainder(&x, loop.index, end);
  end_loop(ir, &loop);
  if (has_store_at(w->e->kernel, LEVEL_TOTAL)) // adding them up takes shared memory too
    wait_for_block(ir);
}
