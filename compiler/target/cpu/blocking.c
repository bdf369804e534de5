// Cache blocking, after Goto and BLIS: cuts a product into blocks that stay in L2, and decides which operands to pack.
//
//   before:  for m, n, k:  c[m, n] += a[m, k] * b[k, n]
//   after:   for each block of k (KC):
//              for each block of n (NC):  pack b[KC, NC]
//                for each block of m (MC):  pack a[MC, KC]
//                  for each register tile:  microkernel
//
// Here b is the "vector operand", which is loaded as vectors, and a is the "row operand", which is broadcast.
//
// Unlike in BLIS, packing is optional. It pays where many tiles reuse an operand that has to be converted or
// transposed, or whose long strides miss the TLB and use few of the cache's sets. If a is not packed, b's block is the
// one that stays in L2, since each row of tiles rereads it. If a is packed, its block stays, and a much larger block of
// b streams past it. Each is then packed only about once.
#include "target/cpu/blocking.h"

#include "target/cpu/loop_order.h"
#include "target/cpu/windows.h"

enum {
  // Addresses that are a multiple of this many cache lines apart compete for the same few sets.
  ROW_CONFLICT_LINES = 16,
  TILE_CONFLICT_LINES = 8,

  // The length of a block of the sum.
  LONGEST_SUM = 4096,       // terms in one lane; the error of a running sum grows with its length
  CONVOLUTION_TERMS = 1024, // the image has to stay in cache for all the taps
  SPARSE_READ_FACTOR = 2,   // by which that shrinks where each term touches more cache lines
  MIN_NEARBY_PIXELS = 64,   // in a block for L1; fewer would not repay its running sums
  BLOCK_SIDE = 96,          // the least width of a block in L2: the operand that streams past is reused so often

  STREAMED_BLOCKS = 24, // the size of a block that streams, as a multiple of one that stays in L2

  // Packing pays if at least this many tiles read each element,
  REUSE_TO_CONVERT = 3,
  REUSE_TO_PACK_VECTORS = 12,
  REUSE_TO_PACK_ROWS = 7,
  REUSE_TO_TRANSPOSE = 16,
  REUSE_TO_PACK_SHORT_ROWS = 4,
  MIN_PACKED_TERMS = 128, // of those; fewer lines stay in L1
  MIN_ROW_BLOCKS = 4,     // with fewer, packing the rows does not repay the large panel of the other operand
  // and, for f32, if the operand is scattered or large.
  SCATTERED_VECTOR_BYTES = 32 * 1024, // from a tile's first term to its last
  SCATTERED_ROW_BYTES = 512 * 1024,   // the same
  SCATTERED_PITCH_TILES = 2,          // from one term to the next, in tile widths
  L2S_TO_TRANSPOSE = 2,               // the operand's size, in L2 caches
};

// The fraction of L2 for a block. The rest is left to the next one, and to the data that streams through.
static const double BLOCK_BUDGET = 0.375;

// The same for each image of a depthwise weight gradient. The next block of both is prefetched meanwhile.
static const double IMAGE_BUDGET = 0.125;

static int64_t l2_budget(const Processor *processor, double fraction) {
  return (int64_t)(fraction * core_of(processor)->l2_bytes);
}

int64_t padded_pitch(const Processor *processor, Type type, int64_t elements) {
  int64_t bytes = type_bytes(type), line_bytes = core_of(processor)->line_bytes;
  return elements * bytes % (ROW_CONFLICT_LINES * line_bytes) == 0 ? elements + line_bytes / bytes : elements;
}

typedef struct {
  const Processor *processor;
  Arena *arena;
  const Kernel *kernel;
  KernelConfig *config;
  int64_t width; // of a tile along the vector axis
} Blocking;

static const Access *operand(const Blocking *b, int side) { return b->kernel->anchor->operands[side]->access; }

// The first three lengths are those that -tune tries. The rest let the random tests block even a small axis, of length
// `whole`.
static int64_t choose_length(const Blocking *b, Decision decision, int64_t best, int64_t whole) {
  const int64_t lengths[] = {best, 2 * best, best / 2, 1, whole / 4, whole / 2, whole * 3 / 4};
  return lengths[choose_in_order(b->processor->chooser, decision, COUNT_OF(lengths))];
}

static int64_t count_block_terms(const Blocking *b) {
  return count_block_points(b->kernel, b->config, inner_axes(b->kernel));
}

// Cuts an axis into equal blocks of about `most`, each a multiple of `step`.
static void block_axis(const Blocking *b, int axis, int64_t most, int64_t step) {
  int64_t size = block_length(b->kernel, b->config, axis), steps = divide_up(size, step);
  int64_t length = divide_up(steps, divide_up(steps, max_of(most / step, 1))) * step;
  if (length < size)
    b->config->block[axis] = length;
}

// Dot products touch more cache lines for each term. So does a sum with a stride over the image.
static int64_t most_convolution_terms(const Kernel *kernel) {
  int64_t spread = 1;
  for (int i = 0; i < kernel->derived_count; i++)
    spread *= kernel->derived[i].tap == kernel->derived[i].kept && kernel->derived[i].summed_scale > 1
                  ? SPARSE_READ_FACTOR
                  : 1;
  return CONVOLUTION_TERMS / (takes_dot_products(kernel->plan) ? SPARSE_READ_FACTOR : spread);
}

// As in a depthwise convolution.
static bool both_follow_vectors(const Blocking *b) {
  int axis = b->kernel->plan.vector_axis;
  return axis != NONE && operand(b, LEFT)->stride[axis] && operand(b, RIGHT)->stride[axis];
}

// A weight's gradient reads the same pixels for each tap and tile. Returns how many of both images fit in L1.
static int64_t count_nearby_pixels(const Blocking *b) {
  int64_t bytes = 0;
  for (int side = LEFT; side <= RIGHT; side++) {
    Bits channels = access_axes(operand(b, side)) & outer_axes(b->kernel) & ~window_axes(b->kernel);
    bytes += count_points(b->kernel, channels) * type_bytes(operand(b, side)->buffer->type);
  }
  return core_of(b->processor)->l1_bytes / bytes;
}

// Blocks the summed axes, innermost first. If no other tile rereads the operand, only accuracy limits a block.
static void block_the_sum(const Blocking *b) {
  const Kernel *kernel = b->kernel;
  int64_t terms = count_block_terms(b), results = count_points(kernel, outer_axes(kernel));
  int64_t most = l2_budget(b->processor, BLOCK_BUDGET) / (max_of(b->width, BLOCK_SIDE) * type_bytes(TYPE_F32));
  if (has_few_registers(b->processor) && 2 * terms <= 3 * most) // narrower blocks cost less than running sums
    most = max_of(most, terms);
  if (kernel->derived_count)
    most = min_of(most, most_convolution_terms(kernel));
  if (sums_pixels(kernel) && both_follow_vectors(b))
    most = min_of(most, l2_budget(b->processor, IMAGE_BUDGET) /
                            (axis_size(kernel, kernel->plan.vector_axis) * type_bytes(TYPE_F32)));
  else if (sums_pixels(kernel) && has_few_registers(b->processor) && count_nearby_pixels(b) >= MIN_NEARBY_PIXELS)
    most = min_of(most, count_nearby_pixels(b));
  bool is_reread = transposed_axes(kernel->plan) || results > b->width * b->config->tile.rows;
  if (!is_reread)
    most = LONGEST_SUM * (takes_dot_products(kernel->plan) ? (int64_t)b->processor->lanes : 1);
  int64_t room = choose_length(b, is_reread ? knob_decision(KNOB_BLOCKS, b->config->product) : UNTUNED, most, terms);
  if (terms <= room)
    return;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  for (int i = count - 1; i >= 0; i--) {
    bool is_in_strip = kernel->derived_count && has_bit(summed_inside_windows(kernel), order[i]);
    int64_t strip = is_in_strip ? min_of(axis_size(kernel, last_window(kernel)->summed), MAX_SLIDE_TERMS) : 1;
    block_axis(b, order[i], room / strip, summed_step(b->processor, kernel, order[i]));
    room = max_of(room / block_length(kernel, b->config, order[i]), 1);
  }
}

// How many tiles read each element of the operand that is cut along `axis`.
static int64_t count_reuse(const Blocking *b, const Access *access, int axis) {
  const Kernel *kernel = b->kernel;
  int vector_axis = kernel->plan.vector_axis;
  if (axis != vector_axis)
    return divide_up(axis_size(kernel, vector_axis), b->width);
  return count_points(kernel, outer_axes(kernel) & ~access_axes(access)) / b->config->tile.rows;
}

// If packing along `axis` has to transpose the operand: the summed axis along which it is contiguous. Otherwise NONE.
static int transposed_axis(const Blocking *b, const Access *access, int axis) {
  FOR_EACH_BIT (summed, inner_axes(b->kernel))
    if (access->stride[summed] == 1 && access->stride[axis] != 1)
      return summed;
  return NONE;
}

static bool can_pack(const Blocking *b, const Access *access, int axis, int other_axis) {
  const Kernel *kernel = b->kernel;
  if (axis == NONE || takes_dot_products(kernel->plan) || paired_axes(kernel->plan) ||
      has_bit(access_axes(access), other_axis) || (access_axes(access) & derived_axes(kernel)))
    return false;
  int transposed = transposed_axis(b, access, axis);
  if (transposed == NONE)
    return access->stride[axis] == 1;
  return access->stride[axis] && !kernel->derived_count && !b->config->split_k_length &&
         b->config->block[transposed] % b->processor->lanes == 0;
}

// Each term then reads a few elements of another cache line, in less time than L2 takes to deliver it.
static bool has_short_rows(const Blocking *b, const Access *access, int axis) {
  return axis != b->kernel->plan.vector_axis && access->stride[axis] == 1 && has_few_registers(b->processor);
}

static bool packing_pays(const Blocking *b, const Access *access, int axis) {
  const Kernel *kernel = b->kernel;
  int64_t reuse = count_reuse(b, access, axis), bytes = type_bytes(access->buffer->type);
  if (cpu_of(b->processor)->system->has_flash) // it has no RAM to spare
    return false;
  if (kernel->derived_count && both_follow_vectors(b) && !is_narrow(access->buffer->type))
    return false;
  if (has_short_rows(b, access, axis) && reuse >= REUSE_TO_PACK_SHORT_ROWS && count_block_terms(b) >= MIN_PACKED_TERMS)
    return true;
  if (axis != kernel->plan.vector_axis && !is_narrow(access->buffer->type) &&
      axis_size(kernel, axis) * count_block_terms(b) * bytes < MIN_ROW_BLOCKS * l2_budget(b->processor, BLOCK_BUDGET))
    return false;
  if (transposed_axis(b, access, axis) != NONE)
    return reuse >= REUSE_TO_TRANSPOSE &&
           (is_narrow(access->buffer->type) || count_points(kernel, inner_axes(kernel) | bit(axis)) * bytes >
                                                   L2S_TO_TRANSPOSE * core_of(b->processor)->l2_bytes);
  if (is_narrow(access->buffer->type) && reuse >= REUSE_TO_CONVERT)
    return true;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  int64_t pitch = count ? access->stride[order[count - 1]] * bytes : 0, span = pitch * count_block_terms(b);
  if (axis != kernel->plan.vector_axis)
    return reuse >= REUSE_TO_PACK_ROWS && span > SCATTERED_ROW_BYTES;
  return reuse >= REUSE_TO_PACK_VECTORS && span > SCATTERED_VECTOR_BYTES &&
         pitch > SCATTERED_PITCH_TILES * b->width * bytes;
}

static bool should_pack(const Blocking *b, const Access *access, int axis, int other_axis) {
  const Kernel *kernel = b->kernel;
  if (is_transposed_operand(kernel->plan, access))
    return axis == kernel->plan.vector_axis;
  if (b->config->stream.weight || !can_pack(b, access, axis, other_axis))
    return false;
  Knob knob = axis == kernel->plan.vector_axis ? KNOB_PACK_VECTORS : KNOB_PACK_ROWS;
  return choose_whether(b->processor->chooser, knob_decision(knob, b->config->product), packing_pays(b, access, axis));
}

static Panel *add_panel(const Blocking *b, const Access *source, int axis, int64_t width) {
  const Kernel *kernel = b->kernel;
  Panel *panel = NEW(b->arena, Panel);
  *panel = (Panel){.axis = axis,
                   .transposed_axis = transposed_axis(b, source, axis),
                   .width = width,
                   .terms = 1,
                   .offset = b->config->workspace_bytes,
                   .access = still_access()};
  panel->access.stride[axis] = 1;
  if (axis == kernel->plan.vector_axis)
    panel->access.room = round_up(axis_size(kernel, axis), width);
  int order[MAX_AXES];
  for (int i = order_summed_axes(kernel, order) - 1; i >= 0; i--) {
    panel->access.stride[order[i]] = panel->terms * width;
    panel->terms *= block_length(kernel, b->config, order[i]);
  }
  // Packing writes to all the tiles in turn. Pad each by a cache line if they would all start in the same set.
  int64_t line_bytes = core_of(b->processor)->line_bytes;
  if (panel->terms * width * type_bytes(TYPE_F32) % (TILE_CONFLICT_LINES * line_bytes) == 0)
    panel->terms += divide_up(line_bytes, width * type_bytes(TYPE_F32));
  int64_t bytes = round_up(block_length(kernel, b->config, axis), width) * panel->terms * type_bytes(TYPE_F32);
  panel->access.buffer = NEW(b->arena, Buffer);
  *panel->access.buffer = (Buffer){.name = "panel", .space = SPACE_SCRATCH, .type = TYPE_F32, .bytes = bytes};
  b->config->workspace_bytes += footprint(panel->access.buffer);
  return panel;
}

void choose_blocks(const Processor *processor, Arena *arena, const Kernel *kernel, KernelConfig *config) {
  Blocking b = {processor, arena, kernel, config, tile_width(processor, kernel, &config->tile)};
  int row_axis = config->tile.row_axis, vector_axis = kernel->plan.vector_axis;
  block_the_sum(&b);
  int axes[2];
  for (int side = LEFT; side <= RIGHT; side++) {
    const Access *access = operand(&b, side);
    axes[side] = should_pack(&b, access, vector_axis, row_axis)   ? vector_axis
                 : should_pack(&b, access, row_axis, vector_axis) ? row_axis
                                                                  : NONE;
    config->goes_down_columns |= axes[side] != NONE && axes[side] == row_axis;
  }
  int64_t fitting = l2_budget(processor, BLOCK_BUDGET) / (count_block_terms(&b) * type_bytes(TYPE_F32));
  fitting = choose_length(&b, knob_decision(KNOB_BLOCKS, config->product), fitting, axis_size(kernel, vector_axis));
  if (config->goes_down_columns)
    block_axis(&b, row_axis, fitting, config->tile.rows);
  int64_t most = config->goes_down_columns ? STREAMED_BLOCKS * fitting : fitting, strip = kernel->strip.channels;
  if (strip) // equal blocks of the band's strip
    most = round_up(divide_up(strip, divide_up(strip, max_of(most, b.width))), b.width);
  block_axis(&b, vector_axis, most, b.width);
  for (int side = LEFT; side <= RIGHT; side++)
    if (axes[side] != NONE)
      config->panels[side] =
          add_panel(&b, operand(&b, side), axes[side], axes[side] == vector_axis ? b.width : config->tile.rows);
}
