// Streaming: a matrix-vector product reads each weight once, so it waits for memory. It reads a band of the weight's
// lines side by side, and prefetches the same place in the next band.
//
//   w[n, k]:  for n by 16:  for k by lanes:  prefetch w[n + 16 : 16, k];   y[n : 16] += dot(x[k:], w[n : 16, k:])
//   w[k, n]:  for k by 32:  for n by tiles:  prefetch w[k + 32 : 32, n:];  y[n:] += x[k : 32] w[k : 32, n:]
//
// A tile that ran down a whole column of w[k, n] would touch a new page at each term, at a third of the speed. And
// hardware prefetchers follow one stream in each page. So short lines are prefetched several bands at a time, in an
// order that keeps the streams a page apart. With bands of 2 lines, taken 3 at a time:
//
//   lines read:        0 1   2  3   4  5
//   lines prefetched:  6 9   7 10   8 11
#include "target/cpu/streaming.h"

#include "target/cpu/loop_order.h"
#include "target/cpu/loops.h"
#include "target/cpu/prefetch.h"

enum {
  MAX_STREAMED_ROWS = 4, // with more, the arithmetic hides the memory
  BAND_TERMS = 32,
  PAGE_BYTES = 4096,
  MAX_BANDS = 8,
  UNCACHED_L2S = 2,           // the size of a routine's weights, in L2 caches
  AHEAD_IN_LINE_BYTES = 1024, // where a band is too large to wait in L2
};

static const double BAND_BUDGET = 0.25; // of L2

bool has_uncached_weights(const Processor *processor, const Routine *routine) {
  int64_t bytes = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    for (int side = LEFT; kernel->form == FORM_PRODUCT && side <= RIGHT; side++) {
      const Access *access = product_operand(kernel, side);
      if (access->buffer->space == SPACE_STATE)
        bytes += count_points(kernel, access_axes(access)) * type_bytes(access->buffer->type);
    }
  return bytes > (int64_t)UNCACHED_L2S * core_of(processor)->l2_bytes;
}

// The operand in the state that changes along the vector axis, or NULL.
static const Access *find_weight(const Kernel *kernel) {
  int axis = kernel->plan.vector_axis;
  for (int side = LEFT; axis != NONE && !kernel->derived_count && side <= RIGHT; side++)
    if (product_operand(kernel, side)->buffer->space == SPACE_STATE && product_operand(kernel, side)->stride[axis] &&
        !product_operand(kernel, !side)->stride[axis])
      return product_operand(kernel, side);
  return NULL;
}

static Bits row_axes(const Kernel *kernel, const Access *weight) {
  Bits axes = 0;
  FOR_EACH_BIT (axis, outer_axes(kernel))
    axes |= weight->stride[axis] ? 0 : bit(axis);
  return axes;
}

bool choose_streaming(const Processor *processor, const Kernel *kernel, KernelConfig *config) {
  const Access *weight = find_weight(kernel);
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  if (!weight || count != 1 || weight->stride[kernel->plan.operand_axis] != 1 || transposed_axes(kernel->plan) ||
      count_points(kernel, row_axes(kernel, weight)) > MAX_STREAMED_ROWS)
    return false;
  bool by_dots = takes_dot_products(kernel->plan);
  int64_t width = tile_width(processor, kernel, &config->tile), lines = by_dots ? width : BAND_TERMS;
  int axis = by_dots ? kernel->plan.vector_axis : order[0], bands = 1;
  int64_t pitch = weight->stride[axis] * type_bytes(weight->buffer->type);
  while (bands * pitch < PAGE_BYTES && bands < MAX_BANDS && 4 * lines * bands <= axis_size(kernel, axis))
    bands *= 2;
  bool fits = (double)(lines * pitch) <= BAND_BUDGET * core_of(processor)->l2_bytes;
  config->stream = (WeightStream){weight, fits ? axis : NONE, (int)lines, bands};
  if (!by_dots && axis_size(kernel, kernel->plan.vector_axis) > width && block_length(kernel, config, order[0]) > lines)
    config->block[order[0]] = lines;
  return true;
}

// From the point's line to the one that is prefetched with it. The last lines prefetch their own, which costs nothing.
static LLVMValueRef lines_ahead(Emitter *e, const Point *point, WeightStream stream) {
  Ir *ir = e->ir;
  int64_t together = (int64_t)stream.band * stream.bands;
  LLVMValueRef line = point->index[stream.axis] ? point->index[stream.axis] : ir_index(ir, 0);
  LLVMValueRef next = index_plus(ir, index_times(ir, index_over(ir, line, together), together), together);
  LLVMValueRef has_next = index_less(ir, next, size_now(e, e->kernel->axes[stream.axis]));
  LLVMValueRef ahead = LLVMBuildSelect(ir->builder, has_next, ir_index(ir, together), ir_index(ir, 0), "");
  LLVMValueRef band = index_modulo(ir, index_over(ir, line, stream.band), stream.bands);
  ahead = index_add(ir, ahead, index_times(ir, band, 1 - stream.band));
  if (takes_dot_products(e->kernel->plan)) // the index is that of a band's first line
    return ahead;
  return index_add(ir, ahead, index_times(ir, index_modulo(ir, line, stream.band), stream.bands - 1));
}

void prefetch_stream(Emitter *e, const Point *point, int column) {
  WeightStream stream = config_of(e->kernel)->stream;
  int64_t bytes = type_bytes(stream.weight->buffer->type);
  if (!takes_dot_products(e->kernel->plan) && column * bytes * point->lanes % core_of(e->processor)->line_bytes)
    return;
  if (stream.axis == NONE) {
    prefetch(e->ir, address_of(e, point, stream.weight), AHEAD_IN_LINE_BYTES, INTO_L2);
    return;
  }
  Point ahead = moved(e, point, stream.axis, point->shift[stream.axis] * (stream.bands - 1));
  LLVMValueRef lines = lines_ahead(e, point, stream);
  ahead.index[stream.axis] = point->index[stream.axis] ? index_add(e->ir, point->index[stream.axis], lines) : lines;
  prefetch(e->ir, address_of(e, &ahead, stream.weight), 0, INTO_L2);
}
