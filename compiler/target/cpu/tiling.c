// Register tiling (unroll-and-jam): chooses how many results a product accumulates at once, BLIS's MR by NR.
//
//   before:  for m, n:  for k:  c[m, n] += a[m, k] * b[k, n]             2 loads for each multiply-add
//   after:   for m by 6, n by 2 vectors:
//              for k:  c[m : 6, n : 2] += a[m : 6, k] * b[k, n : 2]      8 loads for 12
//
// Every shape that fits in the registers is a candidate. A step of the sum costs whichever is most: its multiply-adds,
// its loads, or the latency of one accumulator.
#include "target/cpu/tiling.h"

#include "target/cpu/cost.h"

#include <math.h>

enum {
  MAX_TILE_VECTORS = 6,              // in a row of a tile
  MIN_TERMS_FOR_WAYS = 4 * MAX_WAYS, // a shorter sum would not repay adding up the copies of the accumulators
  BROADCAST_REGISTERS = 1,           // besides the accumulators and a row of the vector operand
  PAIRING_REGISTERS = 2,             // for the two rows that are zipped into bf16 pairs
  TILE_CYCLES = 12,                  // to enter and leave a tile's loops
  DOT_CYCLES = 3,                    // to reduce a vector to a scalar, where a vector's worth are reduced together
  SCATTERED_PAIR_CYCLES = 5,         // to load a bf16 pair whose halves are not adjacent
  HALF_LOAD_FACTOR = 2,              // a narrow operand takes a conversion, or a second load and a shuffle
};

// -tune does not try a tile that seems this much slower than the best.
static const double HOPELESS_TILE_RATIO = 1.5;

// How much of an uneven split between threads counts against a tile. Speed on one thread matters more.
static const double IMBALANCE_WEIGHT = 0.3;

// What a load adds even while the arithmetic is the limit, and what more if it is a vector from L2.
static const double LOAD_CYCLES = 0.2, STREAMED_LOAD_CYCLES = 0.4;

// A tile whose rows are pixels needs separate code for each way in which it can overhang the image's edge.
static const double PIXEL_TILE_PENALTY = 1.2;

// What a tile's cost depends on.
typedef struct {
  const Kernel *kernel;
  Plan plan;
  double terms;          // steps of the sum, for each tile
  double load_cycles[2]; // of each operand
  int64_t column_count;  // along the whole vector axis
  bool streams;          // the vector operand does not fit in L1
  int split_axis;
  int fmas_in_flight;
} CostInputs;

static int count_loads(const CostInputs *sum, int side, const Tile *tile) {
  Bits axes = operand_axes(sum->kernel, sum->kernel->anchor->operands[side]->access);
  return (has_bit(axes, tile->row_axis) ? tile->rows : 1) * (has_bit(axes, sum->plan.vector_axis) ? tile->columns : 1);
}

static double cycles_of_one_tile(const CostInputs *sum, Tile tile) {
  if (!tile.rows || !tile.columns)
    return 0;
  double loads =
      count_loads(sum, LEFT, &tile) * sum->load_cycles[LEFT] + count_loads(sum, RIGHT, &tile) * sum->load_cycles[RIGHT];
  int shuffles = paired_axes(sum->plan) ? tile.columns : 0; // they compete with the multiply-adds
  int arithmetic = tile.rows * tile.columns + shuffles;
  double step = fmax(fmax(arithmetic, loads), (double)sum->fmas_in_flight / tile.ways) + LOAD_CYCLES * loads +
                (sum->streams ? STREAMED_LOAD_CYCLES * tile.columns : 0);
  return sum->terms * step + TILE_CYCLES + (tile.ways - 1) * tile.rows * tile.columns;
}

// Of the whole product, with the smaller edge tiles at the ends of the row and vector axes.
static double cycles_of_tiling(const CostInputs *sum, Tile tile) {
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

// A tile of pixels has code for each way to overhang the image, which a second tile would double.
int count_in_tail_tile(const Kernel *kernel, int axis, int count) {
  return is_often_short(kernel, axis) && !has_bit(window_axes(kernel), axis) ? count / 2 : 0;
}

static double overhang_of_tile(const CostInputs *sum, Tile tile) {
  int axis = sum->plan.vector_axis;
  int64_t rows = tile.rows - count_in_tail_tile(sum->kernel, tile.row_axis, tile.rows);
  int64_t columns = tile.columns - count_in_tail_tile(sum->kernel, axis, tile.columns);
  return overhang_factor(sum->kernel, tile.row_axis, rows) *
         overhang_factor(sum->kernel, axis, columns * divide_up(axis_size(sum->kernel, axis), sum->column_count));
}

// The busiest thread's work, relative to an even split.
static double imbalance(const CostInputs *sum, Tile tile) {
  if (sum->split_axis == NONE)
    return 1;
  if (sum->split_axis == sum->plan.vector_axis)
    return MODELLED_THREADS * largest_chunk(sum->column_count, tile.columns, MODELLED_THREADS);
  int step = sum->split_axis == tile.row_axis ? tile.rows : 1;
  return MODELLED_THREADS * largest_chunk(axis_size(sum->kernel, sum->split_axis), step, MODELLED_THREADS);
}

enum { MAX_TILES = MAX_TILE_VECTORS * MAX_TILE_ROWS * MAX_AXES };

typedef struct {
  int count;
  Tile tiles[MAX_TILES];
  double costs[MAX_TILES];
} Candidates;

static void add_tile(const CostInputs *sum, Tile tile, Candidates *candidates) {
  int accumulators = tile.rows * tile.columns;
  tile.ways = 1;
  while (tile.ways * accumulators < sum->fmas_in_flight && tile.ways < MAX_WAYS && sum->terms >= MIN_TERMS_FOR_WAYS)
    tile.ways *= 2;
  tile.cycles =
      cycles_of_tiling(sum, tile) * overhang_of_tile(sum, tile) * (1 + IMBALANCE_WEIGHT * (imbalance(sum, tile) - 1));
  if (has_bit(window_axes(sum->kernel), tile.row_axis))
    tile.cycles *= PIXEL_TILE_PENALTY;
  candidates->tiles[candidates->count] = tile;
  candidates->costs[candidates->count++] = tile.cycles;
}

// To load one vector of an operand. A transposed one is read from its packed panel.
static double operand_cycles(const Processor *processor, const Kernel *kernel, Plan plan, int side) {
  const Access *access = kernel->anchor->operands[side]->access;
  if (is_transposed_operand(plan, access))
    return 1;
  double cycles = access_cycles(processor, kernel, access, plan.operand_axis);
  int axis = operand_axis_of(plan, side);
  if (has_bit(paired_axes(plan), axis))
    return contiguous_dim(access, axis) == NONE ? SCATTERED_PAIR_CYCLES : 1;
  return is_narrow(access->buffer->type) ? HALF_LOAD_FACTOR * cycles : cycles;
}

static CostInputs gather_cost_inputs(const Processor *processor, const Kernel *kernel, Plan plan) {
  int64_t results = axis_size(kernel, plan.vector_axis);
  CostInputs sum = {.kernel = kernel,
                    .plan = plan,
                    .fmas_in_flight = core_of(processor)->fmas_in_flight,
                    .terms = count_vectors(processor, kernel, inner_axes(kernel), plan.operand_axis),
                    .column_count = takes_dot_products(plan) ? results : divide_up(results, processor->lanes)};
  for (int i = 0; i < kernel->derived_count; i++)
    sum.terms /= (double)kernel->derived[i].divisor;
  if (paired_axes(plan))
    sum.terms *=
        (double)divide_up(count_points(kernel, paired_axes(plan)), 2) / (double)count_points(kernel, paired_axes(plan));
  for (int side = LEFT; side <= RIGHT; side++)
    sum.load_cycles[side] = operand_cycles(processor, kernel, plan, side);
  sum.streams =
      sum.terms * (double)sum.column_count * processor->lanes * type_bytes(TYPE_F32) > core_of(processor)->l1_bytes;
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

const Access *transposed_operand(const Kernel *kernel, Plan plan) {
  for (int side = LEFT; side <= RIGHT; side++)
    if (is_transposed_operand(plan, kernel->anchor->operands[side]->access))
      return kernel->anchor->operands[side]->access;
  return NULL;
}

int64_t tile_width(const Processor *processor, const Kernel *kernel, const Tile *tile) {
  int64_t lanes = lanes_for(processor, axis_size(kernel, kernel->plan.vector_axis));
  return tile->columns * (takes_dot_products(kernel->plan) ? 1 : lanes);
}

static void list_tiles(const Processor *processor, const Kernel *kernel, Plan plan, int split_axis,
                       Candidates *candidates) {
  CostInputs sum = gather_cost_inputs(processor, kernel, plan);
  sum.split_axis = split_axis;
  candidates->count = 0;
  if (takes_dot_products(plan)) {
    add_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = (int)min_of(sum.column_count, processor->lanes)},
             candidates);
    candidates->tiles[0].cycles += DOT_CYCLES * (double)count_points(kernel, outer_axes(kernel));
    return;
  }
  Bits row_axes = outer_axes(kernel) & (~window_axes(kernel) | pixel_axis(kernel)) & ~bit(plan.vector_axis);
  if (transposed_axes(plan))
    row_axes &= ~access_axes(transposed_operand(kernel, plan));
  for (int columns = 1; columns <= min_of(sum.column_count, MAX_TILE_VECTORS); columns++) {
    add_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = columns}, candidates);
    int operand_registers = columns + BROADCAST_REGISTERS + (paired_axes(plan) ? PAIRING_REGISTERS : 0);
    int most_rows = (int)min_of((cpu_of(processor)->registers - operand_registers) / columns, MAX_TILE_ROWS);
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

// Groups the tiles by the width, height or row axis that the knob is about, and chooses among the best of each group.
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
    if (candidates.costs[other] > candidates.costs[chosen]) // -tune asks for another tile than the cheapest
      return candidates.tiles[other];
  }
  return candidates.tiles[chosen];
}
