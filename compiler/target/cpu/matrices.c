#include "target/cpu/matrices.h"

#include "codegen/arithmetic.h"
#include "codegen/attention.h"
#include "target/cpu/shuffles.h"

enum { MAX_TILE_VECTORS = 4, LAST_TILE_ROWS = 4, UNROLLED_TERMS = 4 };

static LLVMValueRef element_address(Emitter *e, Matrix matrix, LLVMValueRef row, LLVMValueRef column) {
  LLVMValueRef offset = index_add(e->ir, index_times(e->ir, row, matrix.columns), column);
  return LLVMBuildGEP2(e->ir->builder, e->ir->f32, matrix.start, &offset, 1, "");
}

Matrix from_row(Emitter *e, Matrix matrix, LLVMValueRef row) {
  return (Matrix){element_address(e, matrix, row, ir_index(e->ir, 0)), matrix.columns};
}

Matrix from_column(Emitter *e, Matrix matrix, LLVMValueRef column) {
  return (Matrix){element_address(e, matrix, ir_index(e->ir, 0), column), matrix.columns};
}

LLVMValueRef load_vector(Emitter *e, Matrix matrix, LLVMValueRef row, LLVMValueRef column, int lanes) {
  LLVMValueRef load =
      LLVMBuildLoad2(e->ir->builder, ir_vector(e->ir->f32, lanes), element_address(e, matrix, row, column), "");
  LLVMSetAlignment(load, sizeof(float));
  return load;
}

void store_vector(Emitter *e, Matrix matrix, LLVMValueRef row, LLVMValueRef column, LLVMValueRef vector) {
  LLVMSetAlignment(LLVMBuildStore(e->ir->builder, vector, element_address(e, matrix, row, column)), sizeof(float));
}

void fill_rows(Emitter *e, Matrix matrix, LLVMValueRef rows, double value) {
  Ir *ir = e->ir;
  int lanes = e->processor->lanes;
  Loop loop = begin_loop(ir, ir_index(ir, 0), index_times(ir, rows, matrix.columns), lanes);
  store_vector(e, matrix, ir_index(ir, 0), loop.index, ir_splat(ir, LLVMConstReal(ir->f32, value), lanes));
  end_loop(ir, &loop);
}

// Packing

// From the access, or without one to the part.
static void copy_rows(Emitter *e, TensorRows tensor, Matrix matrix, const Access *access, int part) {
  Ir *ir = e->ir;
  int lanes = axis_lanes(e, tensor.column_axis);
  int64_t columns = axis_size(e->kernel, tensor.column_axis);
  Loop rows = begin_loop(ir, tensor.rows.begin, tensor.rows.end, 1);
  LLVMValueRef row = subtract(ir, rows.index, tensor.rows.begin);
  for (int64_t column = 0; column < columns; column += lanes) {
    Point point = vector_at(e, tensor.point, tensor.column_axis, column, columns - column);
    point.index[tensor.row_axis] = rows.index;
    if (access)
      store_vector(e, matrix, row, ir_index(ir, column), ir_splat(ir, emit_load(e, &point, access, NULL), lanes));
    else
      store_part(e, &point, part, load_vector(e, matrix, row, ir_index(ir, column), lanes));
  }
  end_loop(ir, &rows);
}

void pack_rows(Emitter *e, const Access *access, TensorRows from, Matrix to) { copy_rows(e, from, to, access, NONE); }
void unpack_rows(Emitter *e, Matrix from, int part, TensorRows to) { copy_rows(e, to, from, NULL, part); }

void transpose_matrix(Emitter *e, Matrix from, Matrix to) {
  Ir *ir = e->ir;
  int lanes = e->processor->lanes;
  Loop rows = begin_loop(ir, ir_index(ir, 0), ir_index(ir, to.columns), lanes);
  Loop columns = begin_loop(ir, ir_index(ir, 0), ir_index(ir, from.columns), lanes);
  LLVMValueRef square[MAX_LANES];
  for (int i = 0; i < lanes; i++)
    square[i] = load_vector(e, from, index_plus(ir, rows.index, i), columns.index, lanes);
  transpose_vectors(e, square, lanes);
  for (int i = 0; i < lanes; i++)
    store_vector(e, to, index_plus(ir, columns.index, i), rows.index, square[i]);
  end_loop(ir, &columns);
  end_loop(ir, &rows);
}

// Products

typedef struct {
  LLVMValueRef row, column; // of its corner
  int rows, vectors;
  LLVMValueRef sums[MATRIX_TILE_ROWS][MAX_TILE_VECTORS];
} RegisterTile;

// A row's factor for one of several unrolled terms: as a lane of a vector, where a multiply-add can take that.
static LLVMValueRef load_factor(Emitter *e, const MatrixProduct *p, const RegisterTile *tile, int r, LLVMValueRef first,
                                int t, int terms) {
  Ir *ir = e->ir;
  int lanes = e->processor->lanes, lane = p->transposes_a ? r % lanes : t % lanes;
  bool is_lane = cpu_of(e->processor)->multiplies_by_lane &&
                 (p->transposes_a ? r - lane + lanes <= tile->rows : terms % lanes == 0);
  int back = is_lane ? lane : 0;
  LLVMValueRef row = index_plus(ir, tile->row, p->transposes_a ? r - back : r);
  LLVMValueRef term = index_plus(ir, first, p->transposes_a ? t : t - back);
  LLVMValueRef loaded =
      load_vector(e, p->a, p->transposes_a ? term : row, p->transposes_a ? row : term, is_lane ? lanes : 1);
  return is_lane ? take_lanes(ir, loaded, lanes, lane, 0) : loaded;
}

static void add_outer_products(Emitter *e, const MatrixProduct *p, const RegisterTile *tile, Range range, int terms) {
  Ir *ir = e->ir;
  int lanes = e->processor->lanes;
  Loop loop = begin_loop(ir, range.begin, range.end, terms);
  for (int t = 0; t < terms; t++) {
    LLVMValueRef right[MAX_TILE_VECTORS] = {NULL};
    for (int v = 0; v < tile->vectors; v++)
      right[v] =
          load_vector(e, p->b, index_plus(ir, loop.index, t), index_plus(ir, tile->column, (int64_t)v * lanes), lanes);
    for (int r = 0; r < tile->rows; r++) {
      LLVMValueRef left = load_factor(e, p, tile, r, loop.index, t, terms);
      for (int v = 0; v < tile->vectors; v++)
        LLVMBuildStore(ir->builder, multiply_add(ir, left, right[v], ir_read_local(ir, tile->sums[r][v])),
                       tile->sums[r][v]);
    }
  }
  end_loop(ir, &loop);
}

static void store_tile(Emitter *e, const MatrixProduct *p, const RegisterTile *tile) {
  Ir *ir = e->ir;
  int lanes = e->processor->lanes;
  for (int r = 0; r < tile->rows; r++)
    for (int v = 0; v < tile->vectors; v++) {
      LLVMValueRef row = index_plus(ir, tile->row, r), column = index_plus(ir, tile->column, (int64_t)v * lanes);
      LLVMValueRef sum = ir_read_local(ir, tile->sums[r][v]), old = load_vector(e, p->c, row, column, lanes);
      sum = p->scale ? multiply(ir, sum, p->scale) : sum;
      if (p->mode == ACCUMULATE)
        sum = add(ir, old, sum);
      if (p->mode == RESCALE)
        sum = multiply_add(ir, old, load_vector(e, p->kept, ir_index(ir, 0), column, lanes), sum);
      store_vector(e, p->c, row, column, sum);
    }
}

static void multiply_rows(Emitter *e, const MatrixProduct *p, RegisterTile tile, Range range, PrefetchList ahead) {
  Ir *ir = e->ir;
  Loop rows = begin_loop(ir, range.begin, range.end, tile.rows);
  tile.row = rows.index;
  prefetch_listed(e, ahead, index_times(ir, p->depth, (int64_t)tile.rows * tile.vectors));
  for (int r = 0; r < tile.rows; r++)
    for (int v = 0; v < tile.vectors; v++)
      tile.sums[r][v] = ir_zeroed_local(ir, ir_vector(ir->f32, e->processor->lanes));
  int terms = cpu_of(e->processor)->multiplies_by_lane ? 2 * e->processor->lanes : UNROLLED_TERMS;
  LLVMValueRef whole = index_times(ir, index_over(ir, p->depth, terms), terms);
  add_outer_products(e, p, &tile, (Range){ir_index(ir, 0), whole}, terms);
  if (terms > 1)
    add_outer_products(e, p, &tile, (Range){whole, p->depth}, 1);
  store_tile(e, p, &tile);
  end_loop(ir, &rows);
}

// The sums take three quarters of the registers. The last rows go in tiles whose height divides ROW_UNIT, and
// so stay within the matrix's room.
static void multiply_columns(Emitter *e, const MatrixProduct *p, int64_t first, int64_t end, int vectors,
                             PrefetchList ahead) {
  Ir *ir = e->ir;
  int lanes = e->processor->lanes, sums = cpu_of(e->processor)->registers * 3 / 4;
  int rows = vectors * MATRIX_TILE_ROWS <= sums ? MATRIX_TILE_ROWS : MATRIX_TILE_ROWS / 2;
  if (cpu_of(e->processor)->multiplies_by_lane) // each row takes a register more
    rows = vectors < MAX_TILE_VECTORS ? MATRIX_TILE_ROWS / 2 : LAST_TILE_ROWS;
  Loop columns = begin_loop(ir, ir_index(ir, first * lanes), ir_index(ir, end * lanes), (int64_t)vectors * lanes);
  LLVMValueRef rest = index_times(ir, index_over(ir, p->rows, MATRIX_TILE_ROWS), MATRIX_TILE_ROWS);
  if (rows == LAST_TILE_ROWS)
    rest = ir_index(ir, 0);
  RegisterTile tile = {.column = columns.index, .rows = rows, .vectors = vectors};
  if (rows != LAST_TILE_ROWS)
    multiply_rows(e, p, tile, (Range){ir_index(ir, 0), rest}, ahead);
  tile.rows = LAST_TILE_ROWS;
  multiply_rows(e, p, tile, (Range){rest, p->rows}, ahead);
  end_loop(ir, &columns);
}

void multiply_matrices(Emitter *e, MatrixProduct product, PrefetchList ahead) {
  int widest = (int)min_of(cpu_of(e->processor)->registers / ROW_UNIT, MAX_TILE_VECTORS);
  int64_t vectors = product.c.columns / e->processor->lanes, whole = vectors / widest * widest;
  if (whole)
    multiply_columns(e, &product, 0, whole, widest, ahead);
  if (whole < vectors)
    multiply_columns(e, &product, whole, vectors, (int)(vectors - whole), ahead);
}
