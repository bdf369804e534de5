// Asks for the lines that a product will need and that the processor cannot foresee. A tile's sum is long enough to
// hide their way from memory.
#include "target/cpu/forms.h"

bool is_far(const Emitter *e, const Access *access) {
  return access->buffer->space != SPACE_POSITION &&
         (access->buffer->bytes > cpu_of(e->processor)->cache_bytes / 8 || tactic_of(e->kernel)->is_treated_as_large);
}

void prefetch(Ir *ir, LLVMValueRef address, int64_t bytes_ahead, Locality locality) {
  enum { FOR_READING = 0, OF_DATA = 1 };
  LLVMValueRef arguments[] = {ir_offset_bytes(ir, address, bytes_ahead), ir_i32(ir, FOR_READING), ir_i32(ir, locality),
                              ir_i32(ir, OF_DATA)};
  ir_intrinsic(ir, "llvm.prefetch", 1, &ir->pointer, COUNT_OF(arguments), arguments);
}

static bool is_streamed(const Emitter *e, const Access *access, const Lookahead *ahead) {
  int axis = e->kernel->plan.vector_axis;
  return !is_product_operand(e->kernel, access) && axis != NONE && access->stride[axis] == 1 && is_far(e, access) &&
         !is_looked_ahead(ahead, access->buffer);
}

static bool is_read(const Kernel *kernel, const Buffer *buffer) {
  FOR_EACH (access, kernel->reads)
    if (access->buffer == buffer)
      return true;
  return false;
}

static void prefetch_tile(Emitter *e, const Access *access, const Point *corner, int rows, int64_t length) {
  int bytes = type_bytes(access->buffer->type);
  for (int row = 0; row < rows; row++) {
    Point start = moved(e, corner, tactic_of(e->kernel)->tile.row_axis, row);
    for (int64_t at = 0; at < length * bytes; at += LINE_BYTES)
      prefetch(e->ir, address_of(e, &start, access), at, INTO_L1);
  }
}

void prefetch_for_epilogue(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead) {
  FOR_EACH (access, e->kernel->reads)
    if (is_streamed(e, access, ahead))
      prefetch_tile(e, access, corner, rows, length);
  FOR_EACH (access, e->kernel->writes)
    if (is_streamed(e, access, ahead) && !is_read(e->kernel, access->buffer))
      prefetch_tile(e, access, corner, rows, length);
}

// The operand that is broadcast, if it is read where it lies and is large; or NULL.
static const Access *far_row_operand(const Emitter *e) {
  const Kernel *kernel = e->kernel;
  int row_axis = tactic_of(kernel)->tile.row_axis;
  for (int side = LEFT; side <= RIGHT && row_axis != NONE; side++) {
    const Access *access = kernel->anchor->operands[side]->access;
    if (!tactic_of(kernel)->panels[side] && access->stride[row_axis] && is_far(e, access))
      return access;
  }
  return NULL;
}

void prefetch_across_rows(Emitter *e, const Point *term) {
  const Tile *tile = &tactic_of(e->kernel)->tile;
  const Access *access = far_row_operand(e);
  if (access && access->stride[tile->row_axis] == 1 && axis_size(e->kernel, tile->row_axis) > tile->rows &&
      !tactic_of(e->kernel)->defers_epilogue)
    prefetch(e->ir, address_of(e, term, access),
             (int64_t)(tile->rows - 1) * type_bytes(access->buffer->type) + LINE_BYTES, INTO_L2);
}
