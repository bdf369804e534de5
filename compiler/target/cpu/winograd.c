// Which convolutions can take Winograd's algorithm, at what cost, and in what blocks.
#include "target/cpu/winograd.h"

#include "target/cpu/blocking.h"
#include "target/cpu/matrices.h"
#include "target/cpu/parallel_split.h"
#include "target/cpu/windows.h"

#include <stdlib.h>

enum {
  BLOCK_CHANNELS = 64, // a patch is transformed again for each block of the other operand's
  MIN_PATCHES = 24,    // in a block, which all use each transformed weight
  MAX_PATCHES = 48,
  ENOUGH_BLOCKS = 8,      // of a weight's gradient, to keep threads busy without split-K
  SUM_OVERHEAD_TERMS = 2, // to start and store a sum over channels, which matters when they are few
  TRANSFORM_CYCLES = 96,  // for a vector of channels of one patch or filter, with its trip through L2
};

static const double L2_BUDGET = 0.625; // for the planes

// On the multiply-adds, for their loads, as in the cost of a direct tile.
static const double PRODUCT_OVERHEAD = 1.25;

static bool has_winograd_windows(const Kernel *kernel) {
  bool fits = kernel->derived_count == 2;
  for (const DerivedAxis *window = kernel->derived; fits && window < kernel->derived + 2; window++)
    fits = axis_size(kernel, window->tap) == FILTER_SIDE && window->divisor == 1 && window->kept_scale == 1 &&
           llabs(window->summed_scale) == 1 && (window->tap == window->kept) == sums_pixels(kernel) &&
           windowed_side(kernel, window) == windowed_side(kernel, last_window(kernel));
  return fits;
}

static bool follows(const Access *access, int axis) { return access->dim[axis] != NONE; }

// Each operand must be f32, with channels that the other lacks or, for the results, that are summed.
static bool find_axes(const Processor *processor, const Kernel *kernel, int vector_axis, Winograd *w) {
  w->vector_side = follows(product_operand(kernel, LEFT), vector_axis) ? LEFT : RIGHT;
  const Access *across = product_operand(kernel, w->vector_side), *down = product_operand(kernel, !w->vector_side);
  bool is_gradient = sums_pixels(kernel);
  w->channel_axis = w->batch_axis = NONE;
  FOR_EACH_BIT (axis, loop_axes(kernel) & ~window_axes(kernel) & ~bit(vector_axis)) {
    bool is_summed = has_bit(kernel->inner, axis);
    int *role = is_summed == is_gradient ? &w->batch_axis : &w->channel_axis;
    if (!is_summed && follows(across, axis))
      w->group_axes |= bit(axis);
    else if (*role == NONE)
      *role = axis;
    else
      return false;
  }
  return contiguous_dim(down, w->channel_axis) != NONE && contiguous_dim(across, vector_axis) != NONE &&
         !follows(down, vector_axis) && across->buffer->type == TYPE_F32 && down->buffer->type == TYPE_F32 &&
         (is_gradient || windowed_side(kernel, last_window(kernel)) != w->vector_side) &&
         !is_dynamic(kernel->axes[w->channel_axis]) && !is_dynamic(kernel->axes[vector_axis]) &&
         2 * min_of(axis_size(kernel, w->channel_axis), axis_size(kernel, vector_axis)) > processor->lanes;
}

static int64_t count_patches(const Kernel *kernel, const Winograd *w) {
  int64_t patches = axis_size(kernel, w->batch_axis);
  for (int i = 0; i < kernel->derived_count; i++)
    patches *= divide_up(axis_size(kernel, image_axis(&kernel->derived[i])), PATCH_SIDE);
  return patches;
}

int64_t count_winograd_terms(const Kernel *kernel, const Winograd *winograd) {
  Bits channels = winograd->group_axes | bit(winograd->channel_axis) | bit(kernel->plan.vector_axis);
  return PLANES * count_patches(kernel, winograd) * count_points(kernel, channels);
}

// Equal blocks of whole vectors.
static int64_t block_channels(const Processor *processor, int64_t channels, int64_t most) {
  return round_up(divide_up(channels, divide_up(channels, most)), processor->lanes);
}

static void size_blocks(const Processor *processor, const Kernel *kernel, int vector_axis, int64_t most, Winograd *w) {
  int64_t channels = axis_size(kernel, w->channel_axis);
  w->rows = block_channels(processor, channels, sums_pixels(kernel) ? most : channels);
  w->columns = block_channels(processor, axis_size(kernel, vector_axis), most);
}

int64_t winograd_width(const Processor *processor, const Kernel *kernel) {
  return block_channels(processor, axis_size(kernel, kernel->plan.vector_axis), BLOCK_CHANNELS);
}

bool find_winograd_plan(const Processor *processor, const Kernel *kernel, int vector_axis, Plan *plan) {
  Winograd w = {0};
  if (vector_axis == NONE || !has_winograd_windows(kernel) || !find_axes(processor, kernel, vector_axis, &w))
    return false;
  size_blocks(processor, kernel, vector_axis, BLOCK_CHANNELS, &w);
  int64_t rows = axis_size(kernel, w.channel_axis), columns = round_up(axis_size(kernel, vector_axis), w.columns);
  int64_t patches = count_patches(kernel, &w);
  int64_t transformed = patches * (rows * (columns / w.columns) + columns * divide_up(rows, w.rows)) + rows * columns;
  int64_t terms = patches * (rows + (sums_pixels(kernel) ? 0 : SUM_OVERHEAD_TERMS));
  double cycles = PRODUCT_OVERHEAD * (double)(PLANES * terms * columns) + TRANSFORM_CYCLES * (double)transformed;
  *plan = (Plan){.vector_axis = vector_axis,
                 .operand_axis = vector_axis,
                 .summed = bit(w.channel_axis),
                 .summed_sides = bit(!w.vector_side),
                 .method = PLAN_WINOGRAD,
                 .cost = cycles * (double)count_points(kernel, w.group_axes) / processor->lanes};
  return true;
}

// A transform writes to all the planes at once, so each starts in another set of the cache.
static Planes add_planes(const Processor *processor, Winograd *w, int64_t rows, int64_t columns) {
  int64_t line = core_of(processor)->line_bytes, bytes = round_up(rows, ROW_UNIT) * columns * type_bytes(TYPE_F32);
  Planes planes = {w->bytes, round_up(bytes, 2 * line) + line, columns};
  w->bytes += round_up(PLANES * planes.plane_bytes, BUFFER_ALIGNMENT);
  return planes;
}

static void lay_out_planes(const Processor *processor, const Kernel *kernel, Winograd *w, bool has_small_blocks) {
  bool is_gradient = sums_pixels(kernel);
  int64_t pitch = padded_pitch(processor, TYPE_F32, w->rows);
  int64_t room = (int64_t)(L2_BUDGET * core_of(processor)->l2_bytes) / PLANES / type_bytes(TYPE_F32);
  int64_t fitting = (room - w->rows * w->columns) / (w->rows + w->columns);
  w->patches =
      has_small_blocks ? 3 : min_of(max_of(fitting / MATRIX_TILE_ROWS * MATRIX_TILE_ROWS, MIN_PATCHES), MAX_PATCHES);
  w->bytes = prefetch_list_bytes(processor);
  w->a = add_planes(processor, w, w->patches, pitch);
  w->b = add_planes(processor, w, is_gradient ? w->patches : w->rows, w->columns);
  w->c = add_planes(processor, w, is_gradient ? w->rows : w->patches, w->columns);
}

Winograd choose_winograd(const Processor *processor, const Kernel *kernel) {
  Winograd w = {0};
  int vector_axis = kernel->plan.vector_axis;
  if (kernel->plan.method != PLAN_WINOGRAD || !find_axes(processor, kernel, vector_axis, &w))
    return (Winograd){0};
  bool has_small_blocks = choose_whether(processor->chooser, UNTUNED, false); // for the random tests
  size_blocks(processor, kernel, vector_axis, has_small_blocks ? processor->lanes : BLOCK_CHANNELS, &w);
  lay_out_planes(processor, kernel, &w, has_small_blocks);
  return w;
}

int winograd_split_axis(const Processor *processor, const Kernel *kernel, const Winograd *winograd) {
  int pixels = image_axis(&kernel->derived[0]), vector_axis = kernel->plan.vector_axis;
  int64_t blocks = divide_up(axis_size(kernel, winograd->channel_axis), winograd->rows) *
                   divide_up(axis_size(kernel, vector_axis), winograd->columns);
  bool splits_sum = sums_pixels(kernel) && axis_size(kernel, pixels) > 1 &&
                    choose_whether(processor->chooser, UNTUNED,
                                   blocks < ENOUGH_BLOCKS && count_fixed_parts(processor, kernel, pixels) > 1);
  return splits_sum ? pixels : vector_axis;
}
