// A thread's register tile of a product, and its epilogue.
#include "codegen/elementwise.h"
#include "target/nvptx/forms.h"

enum { MAX_PRELOADED = 48 }; // registers

void clear_sums(Ir *ir, Tile *tile) {
  for (int row = 0; row < tile->rows; row++)
    for (int column = 0; column < tile->columns; column++)
      tile->sums[row][column] = ir_zeroed_local(ir, ir->f32);
}

void add_term(Ir *ir, const Tile *tile, int row, int column, LLVMValueRef left, LLVMValueRef right) {
  LLVMValueRef sum = tile->sums[row][column];
  LLVMBuildStore(ir->builder, emit_fma(ir, left, right, ir_read_local(ir, sum)), sum);
}

// A store might overwrite anything, so a later load cannot start until it is made. Loading for several results first
// pays for the wait only once.
static void preload(Emitter *e, Result *result) {
  Ir *ir = e->ir;
  LLVMValueRef *loads = NEW_ARRAY(e->arena, LLVMValueRef, e->kernel->values.count);
  LLVMBasicBlockRef before = LLVMGetInsertBlock(ir->builder);
  Branch exists = begin_if(ir, result->exists);
  FOR_EACH (value, e->kernel->values)
    if (value->kind == VALUE_LOAD && access_axes(value->access) && !is_product_operand(e->kernel, value->access))
      loads[value->id] = emit_value(e, &result->point, value);
  LLVMBasicBlockRef loaded = LLVMGetInsertBlock(ir->builder);
  end_if(ir, exists);
  for (int id = 0; loaded != before && id < e->kernel->values.count; id++)
    if (loads[id]) {
      LLVMValueRef *merged = &result->point.values[id];
      *merged = LLVMBuildPhi(ir->builder, LLVMTypeOf(loads[id]), "");
      LLVMAddIncoming(*merged, (LLVMValueRef[]){loads[id], LLVMConstNull(LLVMTypeOf(loads[id]))},
                      (LLVMBasicBlockRef[]){loaded, before}, 2);
    }
}

void run_epilogue(Emitter *e, Result *results, int count) {
  int loads = e->kernel->reads.count - 2;
  int at_once = (int)max_of(MAX_PRELOADED / max_of((int64_t)loads * e->lanes, 1), 1);
  for (int first = 0; first < count; first += at_once) {
    int end = (int)min_of(first + at_once, count);
    for (int i = first; loads && end - first > 1 && i < end; i++)
      preload(e, &results[i]);
    for (int i = first; i < end; i++) {
      Branch exists = begin_if(e->ir, results[i].exists);
      finish_level(e, &results[i].point, LEVEL_ELEMENT);
      end_if(e->ir, exists);
    }
  }
}

LLVMValueRef read_sums(Ir *ir, const Tile *tile, int row, int column, int lanes) {
  LLVMValueRef sums = ir_splat(ir, ir_read_local(ir, tile->sums[row][column]), lanes);
  for (int lane = 1; lane < lanes; lane++)
    sums = LLVMBuildInsertElement(ir->builder, sums, ir_read_local(ir, tile->sums[row][column + lane]),
                                  ir_i32(ir, lane), "");
  return sums;
}

// The whole thread group's sums for a few columns of one of `count` rows.
static LLVMValueRef reduce_rows(const Worker *w, const Tile *tile, int row, int count, int column, int lanes) {
  LLVMValueRef rows[MAX_STRIP];
  for (int i = 0; i < count; i++)
    rows[i] = read_sums(w->e->ir, tile, row + i, column, lanes);
  Reduction sum = {w->thread, w->mapping->threads, w->mapping->group, OP_ADD, TYPE_F32};
  return reduce_over_group(w->e->ir, sum, rows, count);
}

// The threads of a group run the epilogue for a row each.
void finish_tile(const Worker *w, const Tile *tile) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  int finishing = count_finishing_threads(w->mapping), lanes = (int)min_of(tile->columns, VECTOR_LANES);
  LLVMValueRef has_rows = finishing < w->mapping->group.parts ? index_below(ir, w->part, finishing) : NULL;
  Result *results = NEW_ARRAY(e->arena, Result, tile->rows * tile->columns);
  int count = 0;
  for (int row = 0; row < tile->rows; row += finishing)
    for (int column = 0; column < tile->columns; column += lanes) {
      LLVMValueRef sums = reduce_rows(w, tile, row, finishing, column, lanes);
      for (int lane = 0; lane < lanes; lane += e->lanes) {
        Result *result = &results[count++];
        result->point = with_lanes(e, &tile->corner, w->mapping->strips[STRIP_COLUMNS]);
        result->point.values[e->kernel->anchor->id] = take_lanes(ir, sums, e->lanes, lane, 1);
        LLVMValueRef my_row = index_plus(ir, index_modulo(ir, w->part, finishing), row);
        result->exists =
            both(ir, both(ir, tile->is_real, has_rows), tile->locate(w, tile, &result->point, my_row, column + lane));
      }
    }
  run_epilogue(e, results, count);
}
