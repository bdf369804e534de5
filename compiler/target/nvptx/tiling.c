#include "target/nvptx/tiling.h"

#include "codegen/emitter.h"

// The matrices

static const Buffer *factor(const Kernel *kernel, int side) { return kernel->anchor->operands[side]->access->buffer; }

// The narrowest type that holds both operands. An 8-bit weight fits in either 16-bit type.
static Type tensor_type(const Kernel *kernel) {
  for (int side = LEFT; side <= RIGHT; side++)
    if (factor(kernel, side)->type == TYPE_I8 && is_half(factor(kernel, !side)->type))
      return factor(kernel, !side)->type;
  return factor_type(kernel);
}

// The windows that an operand must check, and the axes that it changes along, through them too.
static Bits describe_operand(const Kernel *kernel, int side, Panel *panel) {
  panel->access = kernel->anchor->operands[side]->access;
  Bits axes = access_axes(panel->access), right = access_axes(kernel->anchor->operands[RIGHT]->access);
  for (int i = 0; i < kernel->derived_count; i++)
    if (has_bit(right, kernel->derived[i].axis) == (side == RIGHT)) {
      panel->windows |= bit(i);
      axes |= bit(kernel->derived[i].kept);
    }
  return axes & outer_axes(kernel);
}

// How far an operand moves from one number to the next.
static int64_t first_stride(const Kernel *kernel, const Panel *panel, const Numbering *numbering) {
  return numbering->count ? stride_along(kernel, panel->access, numbering->digits[0].axis) : INT64_MAX;
}

bool is_dense(const Kernel *kernel, const Mapping *mapping, const Panel *panel) {
  return first_stride(kernel, panel, panel->along_terms ? &mapping->terms : &panel->span) == 1;
}

// cp.async can stop short at the end of a line, but not go on to the next.
static void choose_loads(const Gpu *gpu, const Kernel *kernel, const Mapping *mapping, Panel *panel) {
  panel->along_terms = first_stride(kernel, panel, &mapping->terms) < first_stride(kernel, panel, &panel->span);
  const Numbering *along = panel->along_terms ? &mapping->terms : &panel->span;
  int axis = first_axis(along);
  panel->lanes = has_bit(window_axes(kernel), axis) ? 1 : PIECE_BYTES / element_bytes(mapping);
  for (; panel->lanes > 1; panel->lanes /= 2)
    if ((divides_axis(kernel, axis, panel->lanes) || (along->count == 1 && copies_async(gpu, mapping, panel))) &&
        is_aligned_along(kernel, panel->access, axis, panel->lanes))
      return;
}

// The columns are those of the operand that changes along the axis in which the results lie closest.
static Mapping describe_matrices(const Gpu *gpu, const Kernel *kernel, bool has_tensor_cores) {
  Panel sides[2] = {0};
  Bits axes[2] = {describe_operand(kernel, LEFT, &sides[LEFT]), describe_operand(kernel, RIGHT, &sides[RIGHT])};
  Bits apart = axes[LEFT] ^ axes[RIGHT];
  Numbering results = number_axes(kernel, apart);
  int columns = results.count && has_bit(axes[LEFT], results.digits[0].axis) ? LEFT : RIGHT;
  Mapping mapping = {.threads = BLOCK_THREADS,
                     .splits = 1,
                     .has_tensor_cores = has_tensor_cores,
                     .panel_type = has_tensor_cores ? tensor_type(kernel) : TYPE_F32,
                     .stages = 1,
                     .items = number_axes(kernel, outer_axes(kernel) & ~apart),
                     .terms = number_axes(kernel, inner_axes(kernel))};
  for (int which = PANEL_ROWS; which <= PANEL_COLUMNS; which++) {
    int side = which == PANEL_COLUMNS ? columns : !columns;
    mapping.panels[which] = sides[side];
    mapping.panels[which].span = number_axes(kernel, axes[side] & apart);
    choose_loads(gpu, kernel, &mapping, &mapping.panels[which]);
  }
  return mapping;
}

// The search

bool divide_block(Mapping *mapping) {
  const Panel *rows = &mapping->panels[PANEL_ROWS], *columns = &mapping->panels[PANEL_COLUMNS];
  int spacing = rows->threads * columns->threads;
  if (spacing < WARP || spacing > BLOCK_THREADS ||
      (rows->count * columns->count > VECTOR_LANES * VECTOR_LANES && spacing < BLOCK_THREADS))
    return false;
  mapping->group = (ThreadGroup){BLOCK_THREADS / spacing, spacing};
  mapping->blocks = (int)(mapping->items.total * count_tiles(rows) * count_tiles(columns));
  return true;
}

void try_splits(Candidates *candidates, const KernelCounts *counts, const Mapping *whole, TilingCycles *cycles) {
  int64_t rounds = divide_up(whole->terms.total, whole->depth), tiles = whole->blocks;
  int64_t most = counts->may_split ? rounds : 1;
  add_candidate(candidates, counts, whole, cycles(counts, whole));
  for (int64_t blocks = MAX_SPLIT_BLOCKS, tried = 0; blocks >= 2 * tiles; blocks /= 2) {
    int64_t waves = blocks / counts->gpu->multiprocessors,
            filling = waves ? waves * counts->gpu->multiprocessors : blocks;
    int64_t splits =
        divide_up(rounds, divide_up(rounds, min_of(max_of(filling / tiles, 2), most))); // none is left idle
    if (splits == 1 || splits == tried)
      continue;
    Mapping mapping = with_splits(counts->kernel, whole, (int)(tried = splits));
    mapping.blocks *= mapping.splits;
    Strip *columns = &mapping.strips[STRIP_COLUMNS]; // the partial sums are dense, and in f32
    while (columns->count > VECTOR_LANES || !divides_axis(counts->kernel, columns->axis, columns->count))
      columns->count /= 2;
    add_candidate(candidates, counts, &mapping, cycles(counts, &mapping));
  }
}

static bool suits_tensor_cores(const Gpu *gpu, const Kernel *kernel) {
  const Value *product = kernel->anchor;
  Type type = tensor_type(kernel);
  for (int side = LEFT; side <= RIGHT; side++)
    if (factor(kernel, side)->type != type && !factor(kernel, side)->is_frozen_weight)
      return false;
  return type == TYPE_F16 ||
         (gpu->capability >= AMPERE && (type == TYPE_BF16 || product->node->as.product.allows_tf32));
}

void add_tilings(Candidates *candidates, const KernelCounts *counts) {
  Mapping mapping = describe_matrices(counts->gpu, counts->kernel, suits_tensor_cores(counts->gpu, counts->kernel));
  (mapping.has_tensor_cores ? add_tensor_tilings : add_fma_tilings)(candidates, counts, mapping);
}
