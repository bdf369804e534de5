// Software prefetch of the cache lines around a tile, which hardware prefetchers cannot predict.
//
//   before:  sum the tile;  load w[tile], a cache miss;  update and store it
//   after:   prefetch w[tile];  sum the tile, which hides the miss;  load, update and store it
#include "target/cpu/tile_prefetch.h"

#include "target/cpu/prefetch.h"

static bool is_streamed(const Emitter *e, const Access *access, const Lookahead *ahead) {
  int axis = e->kernel->plan.vector_axis;
  return axis != NONE && access->stride[axis] == 1 && is_likely_uncached(e, access) &&
         !is_looked_ahead(ahead, access->buffer);
}

static void prefetch_tile(Emitter *e, const Access *access, const Point *corner, int rows, int64_t length) {
  int bytes = type_bytes(access->buffer->type);
  Point start = *corner;
  int row_axis = config_of(e->kernel)->tile.row_axis;
  Loop loop = begin_loop(e->ir, ir_index(e->ir, 0), ir_index(e->ir, rows), 1);
  if (rows > 1)
    start.index[row_axis] = index_add(e->ir, corner->index[row_axis], loop.index);
  for (int64_t at = 0; at < length * bytes; at += core_of(e->processor)->line_bytes)
    prefetch(e->ir, address_of(e, &start, access), at, INTO_L1);
  end_loop(e->ir, &loop);
}

void prefetch_for_epilogue(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead) {
  AccessList accesses = epilogue_accesses(e);
  FOR_EACH (access, accesses)
    if (is_streamed(e, access, ahead))
      prefetch_tile(e, access, corner, rows, length);
}

// The broadcast operand, if it is large and not packed. Otherwise NULL.
static const Access *uncached_row_operand(const Emitter *e) {
  const Kernel *kernel = e->kernel;
  int row_axis = config_of(kernel)->tile.row_axis;
  for (int side = LEFT; side <= RIGHT && row_axis != NONE; side++) {
    const Access *access = kernel->anchor->operands[side]->access;
    if (!config_of(kernel)->panels[side] && access->stride[row_axis] && is_likely_uncached(e, access))
      return access;
  }
  return NULL;
}

// A small tile's terms are too short to carry a prefetch each.
void prefetch_across_rows(Emitter *e, const Point *term) {
  const Tile *tile = &config_of(e->kernel)->tile;
  const Access *access = uncached_row_operand(e);
  if (access && access->stride[tile->row_axis] == 1 && axis_size(e->kernel, tile->row_axis) > tile->rows &&
      !config_of(e->kernel)->pipelines_epilogue && !has_few_registers(e->processor))
    prefetch(e->ir, address_of(e, term, access),
             (int64_t)(tile->rows - 1) * type_bytes(access->buffer->type) + core_of(e->processor)->line_bytes, INTO_L2);
}
