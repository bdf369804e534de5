#include "target/nvptx/attention_tiling.h"

#include "target/nvptx/cost.h"

#include <math.h>

enum {
  MAX_ROWS = BLOCK_THREADS / WARP * WARP_ROWS,
  MAX_COLUMNS = 64,
  MAX_DRAWN_COLUMNS = 32, // the code for dropout is repeated for each of a thread's scores
  MAX_SUMS = 160,         // of a thread's 255 registers
  MAX_SUMS_IN_TWO = 64,   // of its 128, if two blocks share a multiprocessor
  SOFTMAX_CYCLES = 8,     // for a warp's 32 scores
  LOADED_BYTES_PER_CYCLE = 32,
};

static Type shared_type(const Gpu *gpu, const Kernel *kernel) {
  Type type = attention_of(kernel)->precision;
  bool fits = type == TYPE_F16 || (type == TYPE_BF16 && gpu->capability >= AMPERE);
  for (int operand = QUERY; operand <= VALUE; operand++)
    fits &= attention_operand(kernel, operand)->buffer->type == type;
  fits &= !is_attention_gradient(kernel) || attention_operand(kernel, UPSTREAM)->buffer->type == type;
  return fits ? type : TYPE_F32;
}

// Of the query or of the value, with the zeros that fill its last fragment.
static int padded_width(const Kernel *kernel, int which) {
  return (int)round_up(axis_size(kernel, attention_axes(kernel).width + which), FRAGMENT_TERMS);
}

// A warp's 16 rows give each thread half as many sums as they have columns.
static int count_sums(const Kernel *kernel, Bits parts, int columns) {
  if (!is_attention_gradient(kernel))
    return (padded_width(kernel, 1) + columns) / 2;
  int sums = columns;
  FOR_EACH_BIT (part, parts)
    sums += padded_width(kernel, part == VALUE) / 2;
  return sums;
}

static void add_role(const Kernel *kernel, AttentionTiling *tiling, Bits parts, bool owns_keys) {
  AttentionAxes axes = attention_axes(kernel);
  if (parts)
    tiling->roles[tiling->role_count++] = (AttentionRole){
        parts, owns_keys, divide_up(axis_size(kernel, owns_keys ? axes.keys : axes.queries), tiling->rows)};
}

static void assign_roles(const Kernel *kernel, AttentionTiling *tiling, bool parts_key_and_value) {
  Bits wanted = 0;
  for (int part = 0; part < ATTENTION_PARTS; part++)
    wanted |= needs_part(kernel, part) ? bit(part) : 0;
  if (!is_attention_gradient(kernel)) {
    add_role(kernel, tiling, wanted, false);
    return;
  }
  add_role(kernel, tiling, wanted & (parts_key_and_value ? bit(KEY) : ~bit(QUERY)), true);
  add_role(kernel, tiling, parts_key_and_value ? wanted & bit(VALUE) : 0, true);
  add_role(kernel, tiling, wanted & bit(QUERY), false);
}

// Each row is padded by 16 bytes, so that the 8 rows of an ldmatrix fall in different banks.
static void lay_out_tiles(const Kernel *kernel, AttentionTiling *t) {
  int64_t element = type_bytes(t->type);
  for (int which = 0; which < 2; which++) {
    t->pitch[which] = padded_width(kernel, which) + PIECE_BYTES / (int)element;
    t->owned[which] = t->bytes;
    t->bytes += which == 0 || is_attention_gradient(kernel) ? t->rows * element * t->pitch[which] : 0;
  }
  for (int which = 0; which < 2; which++) {
    t->streamed[which] = t->bytes + t->stage_bytes;
    t->stage_bytes += t->columns * element * t->pitch[which];
  }
  t->weights = t->bytes + t->stages * t->stage_bytes;
  t->bytes = t->weights + (t->type == TYPE_F32 ? t->rows * element * weights_pitch(t) : 0);
}

static int most_sums(const Kernel *kernel, const AttentionTiling *t) {
  int64_t sums = 0;
  for (int r = 0; r < t->role_count; r++)
    sums = max_of(sums, count_sums(kernel, t->roles[r].parts, t->columns));
  return (int)sums;
}

static bool fits(const Gpu *gpu, const Kernel *kernel, const AttentionTiling *t) {
  return t->bytes <= gpu->shared_bytes && most_sums(kernel, t) <= MAX_SUMS &&
         (t->type == TYPE_F32 || t->columns >= FRAGMENT_TERMS) &&
         (!score_operand(kernel, FACTORS) || t->columns <= MAX_DRAWN_COLUMNS);
}

static double tiling_cycles(const Gpu *gpu, const Kernel *kernel, const AttentionTiling *t) {
  AttentionAxes axes = attention_axes(kernel);
  double cycles = 0, matrices = (double)count_points(kernel, axes.stack);
  for (const AttentionRole *role = t->roles; role < t->roles + t->role_count; role++) {
    double terms = (padded_width(kernel, 0) + padded_width(kernel, 1)) * (is_attention_gradient(kernel) ? 2 : 1);
    double warp = (double)t->columns * WARP_ROWS / WARP *
                  (terms / (t->type == TYPE_F32 ? 1 : tensor_core_speedup(gpu)) + SOFTMAX_CYCLES);
    double loading = (double)t->stage_bytes / LOADED_BYTES_PER_CYCLE + (t->stages == 1 ? gpu->global_latency : 0);
    double round =
        BARRIER_CYCLES + loading + warp * fmax((double)t->rows / WARP_ROWS / SCHEDULERS, LONE_WARP_CYCLES / 2.0);
    double rounds = (double)divide_up(axis_size(kernel, role->owns_keys ? axes.queries : axes.keys), t->columns);
    cycles += (gpu->global_latency + rounds * round) * fmax(matrices * (double)role->tiles / gpu->multiprocessors, 1);
  }
  return cycles;
}

Mapping map_attention(Arena *arena, const Processor *processor, const Kernel *kernel, int site) {
  const Gpu *gpu = gpu_of(processor);
  LIST(AttentionTiling) tilings = {0};
  LIST(double) costs = {0};
  LIST(Traits) traits = {0};
  for (int rows = MAX_ROWS; rows >= WARP_ROWS; rows /= 2)
    for (int columns = MAX_COLUMNS; columns >= FRAGMENT_TERMS / 2; columns /= 2)
      for (int way = 0; way < 4; way++) {
        AttentionTiling t = {.type = shared_type(gpu, kernel), .rows = rows, .columns = columns, .stages = 2 - way % 2};
        assign_roles(kernel, &t, way / 2);
        lay_out_tiles(kernel, &t);
        PUSH(arena, tilings, t);
        PUSH(arena, traits,
             (Traits){{[GPU_KNOB_BLOCKS] = size_trait(rows),
                       [GPU_KNOB_TILE] = size_trait(columns),
                       [GPU_KNOB_DEPTH] = (int8_t)way}});
        PUSH(arena, costs, fits(gpu, kernel, &t) ? tiling_cycles(gpu, kernel, &t) : INFINITY);
      }
  int chosen = choose_by_traits(processor->chooser, site, costs.count, costs.items, traits.items);
  const AttentionTiling *t = &tilings.items[chosen];
  Mapping mapping = {.threads = BLOCK_THREADS,
                     .group = {1, 1},
                     .splits = 1,
                     .items = number_axes(kernel, attention_axes(kernel).stack),
                     .has_tensor_cores = t->type != TYPE_F32,
                     .attention = t,
                     .needs_all_registers = most_sums(kernel, t) > MAX_SUMS_IN_TWO || t->type == TYPE_F32,
                     .cycles = costs.items[chosen]};
  for (int r = 0; r < t->role_count; r++)
    mapping.blocks += (int)(mapping.items.total * t->roles[r].tiles);
  return mapping;
}
