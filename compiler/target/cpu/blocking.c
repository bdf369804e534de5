// Cuts a product into blocks whose operands stay in the second-level cache, and decides which operands to pack.
//
// The vector operand's block is read again for each row of tiles, so that is the one that must fit. Packing copies a
// block into the order in which it is read. It pays where many tiles reuse an operand that needs converting, or that
// lies scattered, and so misses the TLB and fills few of the cache's sets. If the other operand is packed too, its
// block is the one that stays, and the vector operand streams past it from a larger block: each is then packed only
// about once.
#include "target/cpu/tactics.h"

enum {
  TILE_CONFLICT_BYTES = 512,
  LONGEST_SUM = 4096,       // in one lane; the error of a running sum grows with its length
  CONVOLUTION_TERMS = 1024, // in a block; the image has to stay in cache for all the taps
  STREAMED_BLOCKS = 24,     // the size of a block that streams, in those that stay
  // In tiles that read each element.
  REUSE_TO_CONVERT = 3,
  REUSE_TO_PACK_VECTORS = 12,
  REUSE_TO_PACK_ROWS = 7,
  REUSE_TO_TURN = 16,
  // How far apart a tile's first and last terms must lie.
  SCATTERED_VECTOR_BYTES = 32 * 1024,
  SCATTERED_ROW_BYTES = 512 * 1024,
};

// Of the cache: the most for one tile's vector operand, and for a block. The rest is for what streams through.
static int64_t tile_budget(const Processor *processor) { return cpu_of(processor)->cache_bytes / 4; }
static int64_t block_budget(const Processor *processor) { return cpu_of(processor)->cache_bytes * 3 / 8; }

typedef struct {
  const Processor *processor;
  Arena *arena;
  const Kernel *kernel;
  Tactic *tactic;
  int64_t width; // of a tile along the vector axis
} Blocking;

static const Access *operand(const Blocking *b, int side) { return b->kernel->anchor->operands[side]->access; }

// After the lengths that -tune tries come some that cut even `whole`, which a small product would otherwise never be.
static int64_t choose_length(const Blocking *b, Decision decision, int64_t best, int64_t whole) {
  const int64_t lengths[] = {best, 2 * best, best / 2, 1, whole / 4, whole / 2, whole * 3 / 4};
  return lengths[choose_in_order(b->processor->chooser, decision, COUNT_OF(lengths))];
}

static int64_t count_block_terms(const Blocking *b) {
  return count_block_points(b->kernel, b->tactic, inner_axes(b->kernel));
}

// Into equal blocks of about `most`, each a multiple of `step`.
static void cut(const Blocking *b, int axis, int64_t most, int64_t step) {
  int64_t size = block_length(b->kernel, b->tactic, axis), steps = divide_up(size, step);
  int64_t length = divide_up(steps, divide_up(steps, max_of(most / step, 1))) * step;
  if (length < size)
    b->tactic->block[axis] = length;
}

// A tile of dot products reads many more lines for each term. So does a sum that strides over an image.
static int64_t most_convolution_terms(const Kernel *kernel) {
  int64_t spread = 1;
  for (int i = 0; i < kernel->derived_count; i++)
    spread *= kernel->derived[i].tap == kernel->derived[i].kept && kernel->derived[i].summed_scale > 1 ? 2 : 1;
  return CONVOLUTION_TERMS / (takes_dot_products(kernel->plan) ? 2 : spread);
}

static void cut_the_sum(const Blocking *b) {
  const Kernel *kernel = b->kernel;
  int64_t terms = count_block_terms(b), results = count_points(kernel, outer_axes(kernel));
  int64_t most = tile_budget(b->processor) / (max_of(b->width, 2L * b->processor->lanes) * type_bytes(TYPE_F32));
  if (kernel->derived_count)
    most = min_of(most, most_convolution_terms(kernel));
  bool is_reread = turned_axes(kernel->plan) || results > b->width * b->tactic->tile.rows;
  if (!is_reread)
    most = LONGEST_SUM * (takes_dot_products(kernel->plan) ? (int64_t)b->processor->lanes : 1);
  int64_t room = choose_length(b, is_reread ? knob_decision(KNOB_BLOCKS, b->tactic->product) : UNTUNED, most, terms);
  if (terms <= room)
    return;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  for (int i = count - 1; i >= 0; i--) {
    cut(b, order[i], room, summed_step(b->processor, kernel, order[i]));
    room = max_of(room / block_length(kernel, b->tactic, order[i]), 1);
  }
}

// How many tiles read each element of the operand that is cut along `axis`.
static int64_t count_reuse(const Blocking *b, const Access *access, int axis) {
  const Kernel *kernel = b->kernel;
  int vector_axis = kernel->plan.vector_axis;
  if (axis != vector_axis)
    return divide_up(axis_size(kernel, vector_axis), b->width);
  return count_points(kernel, outer_axes(kernel) & ~access_axes(access)) / b->tactic->tile.rows;
}

// The summed axis along which an operand must be turned to be packed along `axis`, or NONE.
static int turned_axis(const Blocking *b, const Access *access, int axis) {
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
  int turned = turned_axis(b, access, axis);
  if (turned == NONE)
    return access->stride[axis] == 1;
  return access->stride[axis] && !kernel->derived_count && !b->tactic->slice_length &&
         b->tactic->block[turned] % b->processor->lanes == 0;
}

static bool packing_pays(const Blocking *b, const Access *access, int axis) {
  const Kernel *kernel = b->kernel;
  int64_t reuse = count_reuse(b, access, axis), bytes = type_bytes(access->buffer->type);
  if (turned_axis(b, access, axis) != NONE)
    return reuse >= REUSE_TO_TURN &&
           (is_half(access->buffer->type) ||
            count_points(kernel, inner_axes(kernel) | bit(axis)) * bytes > 2 * cpu_of(b->processor)->cache_bytes);
  if (is_half(access->buffer->type) && reuse >= REUSE_TO_CONVERT)
    return true;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  int64_t pitch = count ? access->stride[order[count - 1]] * bytes : 0, span = pitch * count_block_terms(b);
  if (axis != kernel->plan.vector_axis)
    return reuse >= REUSE_TO_PACK_ROWS && span > SCATTERED_ROW_BYTES;
  return reuse >= REUSE_TO_PACK_VECTORS && span > SCATTERED_VECTOR_BYTES && pitch > 2 * b->width * bytes;
}

static bool should_pack(const Blocking *b, const Access *access, int axis, int other_axis) {
  const Kernel *kernel = b->kernel;
  if (is_turned(kernel->plan, access))
    return axis == kernel->plan.vector_axis;
  if (!can_pack(b, access, axis, other_axis))
    return false;
  Knob knob = axis == kernel->plan.vector_axis ? KNOB_PACK_VECTORS : KNOB_PACK_ROWS;
  return choose_whether(b->processor->chooser, knob_decision(knob, b->tactic->product), packing_pays(b, access, axis));
}

static Panel *add_panel(const Blocking *b, const Access *source, int axis, int64_t width) {
  const Kernel *kernel = b->kernel;
  Panel *panel = NEW(b->arena, Panel);
  *panel = (Panel){.axis = axis,
                   .turned = turned_axis(b, source, axis),
                   .width = width,
                   .terms = 1,
                   .offset = b->tactic->workspace_bytes,
                   .access = still_access()};
  panel->access.stride[axis] = 1;
  if (axis == kernel->plan.vector_axis)
    panel->access.room = round_up(axis_size(kernel, axis), width);
  int order[MAX_AXES];
  for (int i = order_summed_axes(kernel, order) - 1; i >= 0; i--) {
    panel->access.stride[order[i]] = panel->terms * width;
    panel->terms *= block_length(kernel, b->tactic, order[i]);
  }
  // Packing writes to all the tiles in turn, so they must not start in one set of the cache.
  if (panel->terms * width * type_bytes(TYPE_F32) % TILE_CONFLICT_BYTES == 0)
    panel->terms += divide_up(LINE_BYTES, width * type_bytes(TYPE_F32));
  int64_t bytes = round_up(block_length(kernel, b->tactic, axis), width) * panel->terms * type_bytes(TYPE_F32);
  panel->access.buffer = NEW(b->arena, Buffer);
  *panel->access.buffer = (Buffer){.name = "panel", .space = SPACE_SCRATCH, .type = TYPE_F32, .bytes = bytes};
  b->tactic->workspace_bytes += footprint(panel->access.buffer);
  return panel;
}

void choose_blocks(const Processor *processor, Arena *arena, const Kernel *kernel, Tactic *tactic) {
  Blocking b = {processor, arena, kernel, tactic, tile_width(processor, kernel, &tactic->tile)};
  int row_axis = tactic->tile.row_axis, vector_axis = kernel->plan.vector_axis;
  cut_the_sum(&b);
  int axes[2];
  for (int side = LEFT; side <= RIGHT; side++) {
    const Access *access = operand(&b, side);
    axes[side] = should_pack(&b, access, vector_axis, row_axis)   ? vector_axis
                 : should_pack(&b, access, row_axis, vector_axis) ? row_axis
                                                                  : NONE;
    tactic->goes_down_columns |= axes[side] != NONE && axes[side] == row_axis;
  }
  int64_t fitting = block_budget(processor) / (count_block_terms(&b) * type_bytes(TYPE_F32));
  fitting = choose_length(&b, knob_decision(KNOB_BLOCKS, tactic->product), fitting, axis_size(kernel, vector_axis));
  if (tactic->goes_down_columns)
    cut(&b, row_axis, fitting, tactic->tile.rows);
  cut(&b, vector_axis, tactic->goes_down_columns ? STREAMED_BLOCKS * fitting : fitting, b.width);
  for (int side = LEFT; side <= RIGHT; side++)
    if (axes[side] != NONE)
      tactic->panels[side] =
          add_panel(&b, operand(&b, side), axes[side], axes[side] == vector_axis ? b.width : tactic->tile.rows);
}
