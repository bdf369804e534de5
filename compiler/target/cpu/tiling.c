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

static double access_cycles(const Processor *processor, const Kernel *kernel, const Access *access, int axis) {
  bool scattered = axis != NONE && access->dim[axis] != NONE && contiguous_dim(access, axis) == NONE;
  if (access->buffer->space == SPACE_POSITION || !(scattered || picks_along(kernel, access, axis)))
    return 1;
  return 2.0 * lanes_for(processor, axis_size(kernel, axis));
}

double level_cycles(const Processor *processor, const Kernel *kernel, Plan plan, Level level) {
  double cycles = 0;
  FOR_EACH (value, kernel->values) {
    if ((value->kind == VALUE_REDUCE ? value->from : value->level) != level)
      continue;
    if (!value->access)
      cycles += op_cost(value->node->op);
    else if (!is_product_operand(kernel, value->access) && (access_axes(value->access) || value->kind == VALUE_GATHER))
      cycles += access_cycles(processor, kernel, value->access, plan.vector_axis);
  }
  FOR_EACH (store, kernel->stores)
    if (store.level == level)
      cycles += access_cycles(processor, kernel, store.access, plan.vector_axis);
  return cycles;
}

double count_vectors(const Processor *processor, const Kernel *kernel, Bits axes, int vector_axis) {
  int64_t along = has_bit(axes, vector_axis) ? divide_up(kernel->axes[vector_axis].size, processor->lanes) : 1;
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
  int arithmetic = tile.rows * tile.columns + (paired_axes(sum->plan) ? tile.columns : 0); // a shuffle takes a turn too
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

enum { MAX_TILES = MAX_TILE_VECTORS * MAX_TILE_ROWS * MAX_AXES };

typedef struct {
  int count;
  Tile tiles[MAX_TILES];
  double costs[MAX_TILES];
} Candidates;

static void add_tile(const Sum *sum, Tile tile, Candidates *candidates) {
  int accumulators = tile.rows * tile.columns;
  tile.ways = 1;
  while (tile.ways * accumulators < FMA_IN_FLIGHT && tile.ways < MAX_WAYS && sum->terms >= 4 * MAX_WAYS)
    tile.ways *= 2;
  tile.cycles = cycles_of_tiling(sum, tile) * (1 + IMBALANCE_WEIGHT * (imbalance(sum, tile) - 1));
  if (has_bit(window_axes(sum->kernel), tile.row_axis)) // each way to hang over the image's edge has code of its own
    tile.cycles *= PIXEL_TILE_PENALTY;
  candidates->tiles[candidates->count] = tile;
  candidates->costs[candidates->count++] = tile.cycles;
}

// A pair that lies together is one load. Any other 16-bit operand takes a conversion, or two loads and a shuffle.
static double operand_cycles(const Processor *processor, const Kernel *kernel, Plan plan, int side) {
  const Access *access = kernel->anchor->operands[side]->access;
  if (is_turned(plan, access))
    return 1;
  double cycles = access_cycles(processor, kernel, access, plan.operand_axis);
  int axis = operand_axis_of(plan, side);
  if (has_bit(paired_axes(plan), axis))
    return contiguous_dim(access, axis) == NONE ? 5 : 1;
  return is_half(access->buffer->type) ? 2 * cycles : cycles;
}

static Sum describe_sum(const Processor *processor, const Kernel *kernel, Plan plan) {
  int64_t results = axis_size(kernel, plan.vector_axis);
  Sum sum = {.kernel = kernel,
             .plan = plan,
             .terms = count_vectors(processor, kernel, inner_axes(kernel), plan.operand_axis),
             .column_count = takes_dot_products(plan) ? results : divide_up(results, processor->lanes)};
  for (int i = 0; i < kernel->derived_count; i++)
    sum.terms /= (double)kernel->derived[i].divisor;
  if (paired_axes(plan))
    sum.terms *=
        (double)divide_up(count_points(kernel, paired_axes(plan)), 2) / (double)count_points(kernel, paired_axes(plan));
  for (int side = LEFT; side <= RIGHT; side++)
    sum.load_cycles[side] = operand_cycles(processor, kernel, plan, side);
  sum.streams = sum.terms * (double)sum.column_count * processor->lanes * type_bytes(TYPE_F32) > L1_BYTES;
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

int64_t tile_width(const Processor *processor, const Kernel *kernel, const Tile *tile) {
  int64_t lanes = lanes_for(processor, axis_size(kernel, kernel->plan.vector_axis));
  return tile->columns * (takes_dot_products(kernel->plan) ? 1 : lanes);
}

static void list_tiles(const Processor *processor, const Kernel *kernel, Plan plan, int split_axis,
                       Candidates *candidates) {
  Sum sum = describe_sum(processor, kernel, plan);
  sum.split_axis = split_axis;
  candidates->count = 0;
  if (takes_dot_products(plan)) {
    add_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = (int)min_of(sum.column_count, processor->lanes)},
             candidates);
    candidates->tiles[0].cycles += DOT_CYCLES * (double)count_points(kernel, outer_axes(kernel));
    return;
  }
  Bits row_axes = outer_axes(kernel) & (~window_axes(kernel) | pixel_axis(kernel)) & ~bit(plan.vector_axis);
  if (turned_axes(plan))
    row_axes &= ~access_axes(turned_operand(kernel, plan));
  for (int columns = 1; columns <= min_of(sum.column_count, MAX_TILE_VECTORS); columns++) {
    add_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = columns}, candidates);
    int most_rows =
        (int)min_of((cpu_of(processor)->registers - columns - (paired_axes(plan) ? 3 : 1)) / columns, MAX_TILE_ROWS);
    FOR_EACH_BIT (axis, row_axes)
      for (int rows = 2; rows <= min_of(most_rows, kernel->axes[axis].size); rows++)
        add_tile(&sum, (Tile){.row_axis = axis, .rows = rows, .columns = columns}, candidates);
  }
}

static int cheapest_of(const Candidates *candidates) {
  return choose_among(cost_model_chooser(), UNTUNED, candidates->count, candidates->costs);
}

Tile cheapest_tile(const Processor *processor, const Kernel *kernel, Plan plan, int split_axis) {
  Candidates candidates;
  list_tiles(processor, kernel, plan, split_axis, &candidates);
  return candidates.tiles[cheapest_of(&candidates)];
}

// Among the best tiles of each width, height or row axis.
static int choose_by_knob(Chooser *chooser, const Candidates *candidates, Knob knob, int product) {
  double costs[MAX_TILES], most = HOPELESS_TILE_RATIO * candidates->costs[cheapest_of(candidates)];
  int groups[MAX_TILES];
  for (int i = 0; i < candidates->count; i++) {
    const Tile *tile = &candidates->tiles[i];
    costs[i] = candidates->costs[i] <= most ? candidates->costs[i] : INFINITY;
    groups[i] = knob == KNOB_WIDTH ? tile->columns : knob == KNOB_HEIGHT ? tile->rows : tile->row_axis - NONE;
  }
  return choose_among_groups(chooser, knob_decision(knob, product), candidates->count, costs, groups);
}

Tile choose_tile(const Processor *processor, const Kernel *kernel, int split_axis, int product) {
  static const Knob knobs[] = {KNOB_WIDTH, KNOB_HEIGHT, KNOB_ROW_AXIS};
  Candidates candidates;
  list_tiles(processor, kernel, kernel->plan, split_axis, &candidates);
  int chosen = choose_among(processor->chooser, UNTUNED, candidates.count, candidates.costs);
  for (int i = 0; i < COUNT_OF(knobs); i++) {
    int other = choose_by_knob(processor->chooser, &candidates, knobs[i], product);
    if (candidates.costs[other] > candidates.costs[chosen]) // a knob has passed over the cheapest
      return candidates.tiles[other];
  }
  return candidates.tiles[chosen];
}
