#include "target/nvptx/warp_tiles.h"

#include "codegen/arithmetic.h"
#include "codegen/attention.h"
#include "codegen/halves.h"

enum { ROW_THREADS = 4 }; // that share a row of a fragment

static const Gpu *gpu_at(const Worker *w) { return gpu_of(w->e->processor); }
static LLVMValueRef lane_of(const Worker *w) { return index_modulo(w->e->ir, w->thread, WARP); }

static LLVMValueRef element_address(Ir *ir, SharedTile tile, LLVMValueRef row, LLVMValueRef column) {
  LLVMValueRef offset = index_add(ir, index_times(ir, row, tile.pitch), column);
  return LLVMBuildGEP2(ir->builder, ir_memory_type(ir, tile.type), tile.start, &offset, 1, "");
}

SharedTile rows_of_warp(const Worker *w, SharedTile tile) {
  Ir *ir = w->e->ir;
  tile.start =
      element_address(ir, tile, index_times(ir, index_over(ir, w->thread, WARP), FRAGMENT_TERMS), ir_index(ir, 0));
  tile.rows = FRAGMENT_TERMS;
  return tile;
}

// Copies

// Moves the point, and returns whether the tensor has such an element.
static LLVMValueRef move_within(Emitter *e, const TensorTile *tensor, Point *point, LLVMValueRef row,
                                LLVMValueRef column) {
  point->index[tensor->row_axis] = index_add(e->ir, index_at(e, &tensor->corner, tensor->row_axis), row);
  point->index[tensor->column_axis] = column;
  LLVMValueRef has_row =
      index_less(e->ir, point->index[tensor->row_axis], size_now(e, e->kernel->axes[tensor->row_axis]));
  int64_t width = axis_size(e->kernel, tensor->column_axis);
  return both(e->ir, has_row, width % FRAGMENT_TERMS ? index_below(e->ir, column, width) : NULL);
}

static int count_piece_lanes(const Kernel *kernel, const Access *access, int axis, int lanes) {
  while (lanes > 1 && !(divides_axis(kernel, axis, lanes) && is_aligned_along(kernel, access, axis, lanes)))
    lanes /= 2;
  return lanes;
}

static void copy_through_registers(Emitter *e, const Point *point, const Access *from, LLVMValueRef exists, Type type,
                                   LLVMValueRef to) {
  Ir *ir = e->ir;
  LLVMValueRef piece = ir_zeroed_local(ir, ir_vector(ir_memory_type(ir, type), point->lanes));
  Branch inside = begin_if(ir, exists);
  LLVMBuildStore(ir->builder, (type == TYPE_F32 ? emit_load : load_as_stored)(e, point, from, NULL), piece);
  end_if(ir, inside);
  LLVMSetAlignment(LLVMBuildStore(ir->builder, ir_read_local(ir, piece), to),
                   (unsigned)(point->lanes * type_bytes(type)));
}

void begin_tile_copy(const Worker *w, const Access *access, TensorTile from, SharedTile to) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  int lanes = count_piece_lanes(e->kernel, access, from.column_axis, PIECE_BYTES / type_bytes(to.type)),
      bytes = lanes * type_bytes(to.type);
  int in_row = to.width / lanes;
  Loop pieces = begin_loop(ir, w->thread, ir_index(ir, (int64_t)to.rows * in_row), BLOCK_THREADS);
  LLVMValueRef row = index_over(ir, pieces.index, in_row);
  LLVMValueRef column = index_times(ir, index_modulo(ir, pieces.index, in_row), lanes);
  Point point = with_lanes(e, &from.corner, (Strip){from.column_axis, lanes, false}), first = origin(e);
  LLVMValueRef exists = move_within(e, &from, &point, row, column), target = element_address(ir, to, row, column);
  if (gpu_at(w)->capability >= AMPERE && access->buffer->type == to.type && bytes >= LEAST_ASYNC_BYTES) {
    LLVMValueRef source = address_of(e, &point, access);
    source = choose(ir, exists, source, address_of(e, &first, access));
    copy_async(ir, target, source, choose(ir, exists, ir_i32(ir, bytes), ir_i32(ir, 0)), bytes);
  } else {
    copy_through_registers(e, &point, access, exists, to.type, target);
  }
  end_loop(ir, &pieces);
}

void wait_for_tiles(const Worker *w) {
  if (gpu_at(w)->capability >= AMPERE)
    wait_for_copies(w->e->ir);
  wait_for_block(w->e->ir);
}

// Fragments

WarpTile zeroed_tile(const Worker *w, int columns) {
  WarpTile tile = {columns / SIDE * FRAGMENT_SUMS, NULL};
  tile.locals = NEW_ARRAY(w->e->arena, LLVMValueRef, tile.count);
  for (int i = 0; i < tile.count; i++)
    tile.locals[i] = ir_zeroed_local(w->e->ir, w->e->ir->f32);
  return tile;
}

LLVMValueRef row_in_tile(const Worker *w, int half) {
  return index_plus(w->e->ir, index_over(w->e->ir, lane_of(w), ROW_THREADS), (int64_t)half * SIDE);
}

LLVMValueRef column_in_tile(const Worker *w, int element) {
  Ir *ir = w->e->ir;
  return index_plus(ir, index_times(ir, index_modulo(ir, w->thread, ROW_THREADS), 2),
                    element / FRAGMENT_SUMS * SIDE + element % 2);
}

LLVMValueRef reduce_along_row(Ir *ir, Combine *combine, LLVMValueRef value) {
  for (int distance = 1; distance < ROW_THREADS; distance *= 2)
    value = combine(ir, value, swap_with_lane(ir, value, distance));
  return value;
}

static LLVMValueRef pack_elements(const Worker *w, WarpTile tile, int first, Type type) {
  LLVMValueRef low = get_element(w->e->ir, tile, first);
  return pack_pair(w->e->ir, gpu_at(w), type, low, get_element(w->e->ir, tile, first + 1));
}

WarpTile round_elements(const Worker *w, WarpTile tile, Type type) {
  Ir *ir = w->e->ir;
  WarpTile rounded = zeroed_tile(w, tile.count / FRAGMENT_SUMS * SIDE);
  for (int i = 0; i < tile.count; i += 2) {
    LLVMValueRef pair = pack_elements(w, tile, i, type);
    set_element(ir, rounded, i, half_from_bits(ir, type, convert(ir, LLVMTrunc, pair, ir->i16)));
    set_element(ir, rounded, i + 1,
                half_from_bits(ir, type, convert(ir, LLVMTrunc, shift_right(ir, pair, 16), ir->i16)));
  }
  return rounded;
}

void store_warp_tile(const Worker *w, WarpTile from, int part, TensorTile to) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  int lanes = divides_axis(e->kernel, to.column_axis, 2) ? 2 : 1;
  for (int i = 0; i < from.count; i += lanes) {
    Point point = with_lanes(e, &to.corner, (Strip){to.column_axis, lanes, false});
    LLVMValueRef row = row_in_tile(w, half_of(i)), value = ir_splat(ir, get_element(ir, from, i), lanes);
    if (lanes > 1)
      value = LLVMBuildInsertElement(ir->builder, value, get_element(ir, from, i + 1), ir_i32(ir, 1), "");
    Branch inside = begin_if(ir, move_within(e, &to, &point, row, column_in_tile(w, i)));
    store_part(e, &point, part, value);
    end_if(ir, inside);
  }
}

// Products on tensor cores

// Four matrices of the 16 x 16 at that place: first down and then across, or else the other way round.
static void load_square(const Worker *w, SharedTile tile, int row, int column, bool goes_down, bool transposes,
                        LLVMValueRef *matrices) {
  Ir *ir = w->e->ir;
  LLVMValueRef fast = index_modulo(ir, index_over(ir, lane_of(w), SIDE), 2),
               slow = index_over(ir, lane_of(w), 2L * SIDE);
  LLVMValueRef down = index_add(ir, index_times(ir, goes_down ? fast : slow, SIDE), index_modulo(ir, w->thread, SIDE));
  LLVMValueRef across = index_times(ir, goes_down ? slow : fast, SIDE);
  LLVMValueRef mine = element_address(ir, tile, down, across);
  load_matrices(ir, ir_offset_bytes(ir, mine, ((int64_t)row * tile.pitch + column) * type_bytes(tile.type)), transposes,
                matrices);
}

// To the two fragments that start at this column.
static void multiply_square(const Worker *w, Type type, const LLVMValueRef *a, const LLVMValueRef *b, WarpTile sums,
                            int column) {
  for (ptrdiff_t i = 0; i < 2; i++)
    multiply_on_tensor_cores(w->e->ir, gpu_at(w), type, a, b + 2 * i,
                             sums.locals + (column / SIDE + i) * FRAGMENT_SUMS);
}

static void multiply_rows_on_tensor_cores(const Worker *w, WarpTile sums, SharedTile a, SharedTile b) {
  for (int term = 0; term < a.width; term += FRAGMENT_TERMS) {
    LLVMValueRef left[MATRICES], right[MATRICES];
    load_square(w, a, 0, term, true, false, left);
    for (int row = 0; row < b.rows; row += FRAGMENT_TERMS) {
      load_square(w, b, row, term, false, false, right);
      multiply_square(w, a.type, left, right, sums, row);
    }
  }
}

// Two fragments of sums lie in a warp's registers just as one fragment of a left factor does.
static void add_weighted_on_tensor_cores(const Worker *w, WarpTile sums, WarpTile a, SharedTile b) {
  for (int term = 0; term < b.rows; term += FRAGMENT_TERMS) {
    LLVMValueRef left[MATRICES], right[MATRICES];
    for (int i = 0; i < MATRICES; i++)
      left[i] = pack_elements(w, a, term / SIDE * FRAGMENT_SUMS + 2 * i, b.type);
    for (int column = 0; column < b.width; column += FRAGMENT_TERMS) {
      load_square(w, b, term, column, true, true, right);
      multiply_square(w, b.type, left, right, sums, column);
    }
  }
}

// Products with multiply-adds

static LLVMValueRef load_floats(Ir *ir, SharedTile tile, LLVMValueRef row, LLVMValueRef column, int lanes) {
  LLVMValueRef load =
      LLVMBuildLoad2(ir->builder, ir_vector(ir->f32, lanes), element_address(ir, tile, row, column), "");
  LLVMSetAlignment(load, (unsigned)lanes * sizeof(float));
  return load;
}

static void add_term_to(Ir *ir, WarpTile sums, int element, LLVMValueRef left, LLVMValueRef right) {
  set_element(ir, sums, element, multiply_add(ir, left, right, get_element(ir, sums, element)));
}

static void load_own_rows(const Worker *w, SharedTile a, LLVMValueRef term, LLVMValueRef left[2]) {
  for (int half = 0; half < 2; half++)
    left[half] = load_floats(w->e->ir, a, row_in_tile(w, half), term, VECTOR_LANES);
}

static void multiply_rows_of_floats(const Worker *w, WarpTile sums, SharedTile a, SharedTile b) {
  Ir *ir = w->e->ir;
  Loop terms = begin_loop(ir, ir_index(ir, 0), ir_index(ir, a.width), VECTOR_LANES);
  LLVMValueRef left[2];
  load_own_rows(w, a, terms.index, left);
  for (int i = 0; i < sums.count; i++) {
    LLVMValueRef right = load_floats(ir, b, column_in_tile(w, i), terms.index, VECTOR_LANES);
    for (int lane = 0; lane < VECTOR_LANES; lane++) {
      LLVMValueRef factor = take_lanes(ir, left[half_of(i)], 1, lane, 1);
      add_term_to(ir, sums, i, factor, take_lanes(ir, right, 1, lane, 1));
    }
  }
  end_loop(ir, &terms);
}

static void add_weighted_floats(const Worker *w, WarpTile sums, WarpTile a, SharedTile b, SharedTile staging) {
  Ir *ir = w->e->ir;
  wait_for_warp(ir); // for those who still read the last weights
  for (int i = 0; i < a.count; i++) {
    LLVMValueRef row = row_in_tile(w, half_of(i)), address = element_address(ir, staging, row, column_in_tile(w, i));
    LLVMBuildStore(ir->builder, get_element(ir, a, i), address);
  }
  wait_for_warp(ir);
  Loop terms = begin_loop(ir, ir_index(ir, 0), ir_index(ir, b.rows), VECTOR_LANES);
  LLVMValueRef left[2];
  load_own_rows(w, staging, terms.index, left);
  for (int lane = 0; lane < VECTOR_LANES; lane++)
    for (int i = 0; i < sums.count; i++) {
      LLVMValueRef row = index_plus(ir, terms.index, lane),
                   right = load_floats(ir, b, row, column_in_tile(w, i - i % 2), 2);
      LLVMValueRef factor = take_lanes(ir, left[half_of(i)], 1, lane, 1);
      add_term_to(ir, sums, i, factor, take_lanes(ir, right, 1, i % 2, 1));
    }
  end_loop(ir, &terms);
}

WarpTile multiply_rows(const Worker *w, SharedTile a, SharedTile b) {
  WarpTile sums = zeroed_tile(w, b.rows);
  (a.type == TYPE_F32 ? multiply_rows_of_floats : multiply_rows_on_tensor_cores)(w, sums, a, b);
  return sums;
}

void add_weighted_rows(const Worker *w, WarpTile sums, WarpTile a, SharedTile b, SharedTile staging) {
  if (b.type == TYPE_F32)
    add_weighted_floats(w, sums, a, b, staging);
  else
    add_weighted_on_tensor_cores(w, sums, a, b);
}
