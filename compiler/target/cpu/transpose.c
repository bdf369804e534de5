// Loads a square as vectors along one axis, shuffles them, and stores them as vectors along the other.
#include "target/cpu/transpose.h"

#include "target/cpu/loops.h"
#include "target/cpu/shuffles.h"

// Contiguous rows of 2 or NARROW elements are moved many at a time, by one wide load or store and a zip or unzip.
enum { NARROW = 4 };

static bool is_short(int64_t stride, int lanes_in_use, int lanes) {
  return (stride == 2 || stride == NARROW) && lanes_in_use == lanes && lanes > stride;
}

static void read_narrow_rows(Emitter *e, Square *square, int stride) {
  Ir *ir = e->ir;
  LLVMTypeRef type = ir_vector(ir_memory_type(ir, square->from->buffer->type), square->down * stride);
  LLVMValueRef rows = LLVMBuildLoad2(ir->builder, type, address_of(e, &square->corner, square->from), "");
  LLVMSetAlignment(rows, 1);
  for (int i = 0; i < square->across; i++)
    square->lines[i] = take_lanes(ir, rows, square->down, i, stride);
}

static void write_narrow_rows(Emitter *e, Square *square, LLVMValueRef *rows, int stride) {
  for (int i = square->down; i < stride; i++)
    rows[i] = rows[0]; // padding
  LLVMValueRef dense = zip_vectors(e->ir, rows, stride);
  LLVMSetAlignment(LLVMBuildStore(e->ir->builder, dense, address_of(e, &square->corner, square->to)), 1);
}

static void read_rows(Emitter *e, const Square *square, LLVMValueRef *rows) {
  for (int i = 0; i < square->down; i++) {
    Point row = moved(e, &square->corner, square->down_axis, i);
    row = vector_at(e, &row, square->across_axis, 0, square->across);
    rows[i] = emit_load(e, &row, square->from, NULL);
  }
}

static void transpose_rows(Emitter *e, Square *square, const LLVMValueRef *rows) {
  int down_lanes = axis_lanes(e, square->down_axis), lanes = (int)max_of(down_lanes, ir_lanes(rows[0]));
  for (int i = 0; i < lanes; i++)
    square->lines[i] =
        i < square->down ? take_lanes(e->ir, rows[i], lanes, 0, 1) : LLVMGetUndef(LLVMTypeOf(square->lines[0]));
  transpose_vectors(e, square->lines, lanes);
  for (int i = 0; i < square->across; i++)
    square->lines[i] = take_lanes(e->ir, square->lines[i], down_lanes, 0, 1);
}

void transpose_square(Emitter *e, Square *square) {
  bool is_plain = ir_type(e->ir, square->from->buffer->type) == ir_memory_type(e->ir, square->from->buffer->type);
  int64_t from_stride = square->from->stride[square->down_axis], to_stride = square->to->stride[square->across_axis];
  LLVMValueRef rows[MAX_LANES] = {0};
  bool may_read_whole_rows = // the windows of a convolution are rows that overlap
      is_internal(square->from->buffer) ? square->across <= from_stride : square->across == from_stride;
  if (is_plain && may_read_whole_rows && is_short(from_stride, square->down, axis_lanes(e, square->down_axis))) {
    read_narrow_rows(e, square, (int)from_stride);
  } else {
    read_rows(e, square, rows);
    if (is_plain && is_short(to_stride, square->across, axis_lanes(e, square->across_axis)) &&
        to_stride == max_of(square->down, square->to->room)) {
      write_narrow_rows(e, square, rows, (int)to_stride);
      return;
    }
    transpose_rows(e, square, rows);
  }
  for (int i = 0; i < square->across; i++) {
    Point line = moved(e, &square->corner, square->across_axis, i);
    line = vector_at(e, &line, square->down_axis, 0, square->down);
    emit_store(e, &line, square->to, NULL, square->lines[i]);
  }
}
