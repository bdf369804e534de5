// Chooses tiles by a cost model. A cycle here is the time of one vector multiply-add; the figures only have to rank
// plans and tiles.
#include "target/cpu/tactics.h"

#include <math.h>

enum {
  FMA_IN_FLIGHT = 8, // two units, four cycles deep
  MAX_TILE_VECTORS = 6,
  TILE_CYCLES = 12, // entering and leaving its loops
  DOT_CYCLES = 3,   // reducing a vector to a scalar, where a vector's worth are reduced together
};

// -tune does not try a tile that seems this much slower than the best.
static const double HOPELESS_TILE_RATIO = 1.5;

// One thread's speed counts for more than an even split between two.
static const double IMBALANCE_WEIGHT = 0.3;

// What a load adds even while the arithmetic is the limit, and what more if it is a vector from the second-level cache.
static const double LOAD_CYCLES = 0.2, STREAMED_LOAD_CYCLES = 0.4;
static const double PIXEL_TILE_PENALTY = 1.2;

static double access_cycles(const Target *target, const Kernel *kernel, const Access *access, int axis) {
  bool scattered = axis != NONE && access->dim[axis] != NONE && contiguous_dim(access, axis) == NONE;
  if (access->buffer->space == SPACE_POSITION || !(scattered || picks_along(kernel, access, axis)))
    return 1;
  return 2.0 * lanes_for(target, axis_size(kernel, axis));
}

double level_cycles(const Target *target, const Kernel *kernel, Plan plan, Level level) {
  double cycles = 0;
  FOR_EACH (value, kernel->values) {
    if ((value->kind == VALUE_REDUCE ? value->from : value->level) != level)
      continue;
    if (!value->access)
      cycles += op_cost(value->node->op);
    else if (!is_product_operand(kernel, value->access) && (access_axes(value->access) || value->kind == VALUE_GATHER))
      cycles += access_cycles(target, kernel, value->access, plan.vector_axis);
  }
  FOR_EACH (store, kernel->stores)
    if (store.level == level)
      cycles += access_cycles(target, kernel, store.access, plan.vector_axis);
  return cycles;
}

double count_vectors(const Target *target, const Kernel *kernel, Bits axes, int vector_axis) {
  int64_t along = has_bit(axes, vector_axis) ? divide_up(kernel->axes[vector_axis].size, target->lanes) : 1;
  return (double)(along * count_points(kernel, axes & ~bit(vector_axis)));
}

// Products

// What a tile's cost depends on.
typedef struct {
  const Kernel *kernel;
  Plan plan;
  double terms;          // steps of the sum, for each tile
  double load_cycles[2]; // of each operand
  int64_t column_count;  // along the whole vector axis
  bool streams;          // the vector operand comes from beyond the first-level cache
  int split_axis;
  uint64_t *caprice;
  Bits barred_columns, barred_rows, barred_row_axes;
} Sum;

static int count_loads(const Sum *sum, int side, const Tile *tile) {
  Bits axes = operand_axes(sum->kernel, sum->kernel->anchor->operands[side]->access);
  return (has_bit(axes, tile->row_axis) ? tile->rows : 1) * (has_bit(axes, sum->plan.vector_axis) ? tile->columns : 1);
}

static double cycles_of_one_tile(const Sum *sum, Tile tile) {
  if (!tile.rows || !tile.columns)
    return 0;
  double loads =
      count_loads(sum, LEFT, &tile) * sum->load_cycles[LEFT] + count_loads(sum, RIGHT, &tile) * sum->load_cycles[RIGHT];
  int arithmetic = tile.rows * tile.columns + (sum->plan.paired ? tile.columns : 0); // a shuffle takes a turn too
  double step = fmax(fmax(arithmetic, loads), (double)FMA_IN_FLIGHT / tile.ways) + LOAD_CYCLES * loads +
                (sum->streams ? STREAMED_LOAD_CYCLES * tile.columns : 0);
  return sum->terms * step + TILE_CYCLES + (tile.ways - 1) * tile.rows * tile.columns;
}

// Over the row and vector axes, with the smaller tiles at their ends.
static double cycles_of_tiling(const Sum *sum, Tile tile) {
  int64_t row_count = axis_size(sum->kernel, tile.row_axis);
  int64_t down[2] = {row_count / tile.rows, 1}, across[2] = {sum->column_count / tile.columns, 1};
  double cycles = 0;
  for (int last_row = 0; last_row < 2; last_row++)
    for (int last_column = 0; last_column < 2; last_column++) {
      Tile part = tile;
      part.rows = last_row ? (int)(row_count % tile.rows) : tile.rows;
      part.columns = last_column ? (int)(sum->column_count % tile.columns) : tile.columns;
      double part_cycles = cycles_of_one_tile(sum, part);
      cycles +=
          (double)(down[last_row] * across[last_column]) * part_cycles + (part_cycles > 0); // less code wins a tie
    }
  Bits others = outer_axes(sum->kernel) & ~bit(tile.row_axis) & ~bit(sum->plan.vector_axis);
  return cycles * (double)count_points(sum->kernel, others);
}

double largest_share(int64_t size, int64_t step, int threads) {
  return (double)min_of(divide_up(divide_up(size, step), threads) * step, size) / (double)size;
}

// 1 if two threads get equal shares.
static double imbalance(const Sum *sum, Tile tile) {
  if (sum->split_axis == NONE)
    return 1;
  if (sum->split_axis == sum->plan.vector_axis)
    return 2 * largest_share(sum->column_count, tile.columns, 2);
  return 2 *
         largest_share(axis_size(sum->kernel, sum->split_axis), sum->split_axis == tile.row_axis ? tile.rows : 1, 2);
}

static void consider_tile(const Sum *sum, Tile tile, Tile *best) {
  if (has_bit(sum->barred_columns, tile.columns) || has_bit(sum->barred_rows, tile.rows) ||
      has_bit(sum->barred_row_axes, tile.row_axis))
    return;
  int accumulators = tile.rows * tile.columns;
  tile.ways = 1;
  while (tile.ways * accumulators < FMA_IN_FLIGHT && tile.ways < MAX_WAYS && sum->terms >= 4 * MAX_WAYS)
    tile.ways *= 2;
  tile.cycles = cycles_of_tiling(sum, tile) * (1 + IMBALANCE_WEIGHT * (imbalance(sum, tile) - 1));
  if (has_bit(window_axes(sum->kernel), tile.row_axis)) // each way to hang over the image's edge has code of its own
    tile.cycles *= PIXEL_TILE_PENALTY;
  if (sum->caprice)
    tile.cycles *= (double)(1 + whim(sum->caprice, 8));
  if (tile.cycles < best->cycles)
    *best = tile;
}

// A pair that lies together is one load. Any other 16-bit operand takes a conversion, or two loads and a shuffle.
static double operand_cycles(const Target *target, const Kernel *kernel, Plan plan, const Access *access) {
  if (is_turned(plan, access))
    return 1;
  double cycles = access_cycles(target, kernel, access, plan.operand_axis);
  int axis = operand_axis_of(plan, access);
  if (has_bit(plan.paired, axis))
    return contiguous_dim(access, axis) == NONE ? 5 : 1;
  return is_half(access->buffer->type) ? 2 * cycles : cycles;
}

static Sum describe_sum(const Target *target, const Kernel *kernel, Plan plan) {
  int64_t results = axis_size(kernel, plan.vector_axis);
  Sum sum = {.kernel = kernel,
             .plan = plan,
             .terms = count_vectors(target, kernel, inner_axes(kernel), plan.operand_axis),
             .column_count = takes_dot_products(plan) ? results : divide_up(results, target->lanes)};
  for (int i = 0; i < kernel->derived_count; i++)
    sum.terms /= (double)kernel->derived[i].divisor;
  if (plan.paired)
    sum.terms *= (double)divide_up(count_points(kernel, plan.paired), 2) / (double)count_points(kernel, plan.paired);
  for (int side = LEFT; side <= RIGHT; side++)
    sum.load_cycles[side] = operand_cycles(target, kernel, plan, kernel->anchor->operands[side]->access);
  sum.streams = sum.terms * (double)sum.column_count * target->lanes * type_bytes(TYPE_F32) > L1_BYTES;
  return sum;
}

// Neighbouring pixels along the last window can be a tile's rows, if each takes the same taps.
static Bits pixel_axis(const Kernel *kernel) {
  enum { MAX_TAPS = 7 };
  const DerivedAxis *last = kernel->derived_count ? &kernel->derived[kernel->derived_count - 1] : NULL;
  return last && last->tap == last->summed && last->divisor == 1 && axis_size(kernel, last->tap) <= MAX_TAPS
             ? bit(last->kept)
             : 0;
}

const Access *turned_operand(const Kernel *kernel, Plan plan) {
  for (int side = LEFT; side <= RIGHT; side++)
    if (is_turned(plan, kernel->anchor->operands[side]->access))
      return kernel->anchor->operands[side]->access;
  return NULL;
}

int64_t tile_width(const Target *target, const Kernel *kernel, const Tile *tile) {
  int64_t lanes = lanes_for(target, axis_size(kernel, kernel->plan.vector_axis));
  return tile->columns * (takes_dot_products(kernel->plan) ? 1 : lanes);
}

static Tile best_tile(const Target *target, Sum sum) {
  const Kernel *kernel = sum.kernel;
  Plan plan = sum.plan;
  Tile best = {.cycles = INFINITY};
  if (takes_dot_products(plan)) {
    consider_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = (int)min_of(sum.column_count, target->lanes)},
                  &best);
    best.cycles += DOT_CYCLES * (double)count_points(kernel, outer_axes(kernel));
    return best;
  }
  Bits row_axes = outer_axes(kernel) & (~window_axes(kernel) | pixel_axis(kernel)) & ~bit(plan.vector_axis);
  if (plan.turned)
    row_axes &= ~access_axes(turned_operand(kernel, plan));
  for (int columns = 1; columns <= min_of(sum.column_count, MAX_TILE_VECTORS); columns++) {
    consider_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = columns}, &best);
    int most_rows = (int)min_of((target->registers - columns - (plan.paired ? 3 : 1)) / columns, MAX_TILE_ROWS);
    FOR_EACH_BIT (axis, row_axes)
      for (int rows = 2; rows <= min_of(most_rows, kernel->axes[axis].size); rows++)
        consider_tile(&sum, (Tile){.row_axis = axis, .rows = rows, .columns = columns}, &best);
  }
  return best;
}

Tile choose_tile(const Target *target, const Kernel *kernel, Plan plan, int split_axis, uint64_t *caprice) {
  Sum sum = describe_sum(target, kernel, plan);
  sum.split_axis = split_axis;
  sum.caprice = caprice;
  return best_tile(target, sum);
}

Tile tweak_tile(const Target *target, const Kernel *kernel, int split_axis, Tile tile, Tweak tweak) {
  Sum sum = describe_sum(target, kernel, kernel->plan);
  sum.split_axis = split_axis;
  sum.barred_rows = tweak.knobs[KNOB_HEIGHT] ? bit(tile.rows) : 0;
  sum.barred_row_axes = tweak.knobs[KNOB_ROW_AXIS] ? bit(tile.row_axis) : 0;
  Tile other = sum.barred_rows || sum.barred_row_axes ? best_tile(target, sum) : tile;
  for (int passed = 0; passed < tweak.knobs[KNOB_WIDTH] && isfinite(other.cycles); passed++) {
    sum.barred_columns |= bit(other.columns);
    other = best_tile(target, sum);
  }
  return other.cycles <= HOPELESS_TILE_RATIO * tile.cycles ? other : tile;
}
