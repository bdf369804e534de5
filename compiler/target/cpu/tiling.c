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
#include "target/cpu/windows.h"

#include <math.h>
#include <stdlib.h>

enum {
  MAX_TILE_VECTORS = 6,              // in a row of a tile
  MIN_TERMS_FOR_WAYS = 4 * MAX_WAYS, // a shorter sum would not repay adding up the copies of the accumulators
  MAX_ROWS_BY_LANE = 8,              // the addresses of more would outrun the offsets of Arm's loads, and spill
  BROADCAST_REGISTERS = 1,           // besides the accumulators and a row of the vector operand
  PAIRING_REGISTERS = 2,             // for the two rows that are zipped into bf16 pairs
  SLIDING_REGISTERS = 2,             // for masks, and for the loads that LLVM moves up
  TILE_CYCLES = 12,                  // to enter and leave a tile's loops
  RUN_CYCLES = 4,                    // the same for the loops inside one tap
  NEW_MASK_CYCLES = 3,               // to work out a mask that changes with each strip
  UNSHARED_LOAD_FACTOR = 2,          // a vector that no other tile reads comes from L2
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

// A tile that runs along the batch of a convolution is wasted on a short one.
static const double BATCH_TILE_PENALTY = 1.05;

// A slide's multiply-adds to one accumulator come close together, so it takes more accumulators to hide them. A
// sum over taps alone is short enough to overlap with the next tile's.
static const double SLIDING_LATENCY_FACTOR = 1.4;

// What a tile's cost depends on.
typedef struct {
  const Kernel *kernel;
  Plan plan;
  double terms;          // steps of the sum, for each tile
  double runs;           // the taps among which they are divided, or 0
  double inside;         // the fraction of the last window's terms that fall inside the image
  double load_cycles[2]; // of each operand
  int64_t column_count;  // along the whole vector axis
  bool streams;          // the vector operand does not fit in L1
  bool is_large;         // nor does some operand
  int split_axis;
  int fmas_in_flight;
  int factors_in_load; // of a broadcast operand
} CostInputs;

static bool varies_along(const Kernel *kernel, int side, int axis) {
  return has_bit(operand_axes(kernel, kernel->anchor->operands[side]->access), axis);
}

// False until the strides are known.
static bool is_contiguous_along(const Kernel *kernel, int side, int axis) {
  return axis != NONE && product_operand(kernel, side)->stride[axis] == 1;
}

static int count_columns(const CostInputs *sum, int side, const Tile *tile) {
  return varies_along(sum->kernel, side, sum->plan.vector_axis) ? tile->columns : 1;
}

// One step of a tile's innermost loop.
typedef struct {
  double terms, arithmetic;
  double loads[2]; // of each operand, for each of its columns
} TileStep;

static TileStep plain_step(const CostInputs *sum, const Tile *tile) {
  TileStep step = {.terms = 1, .arithmetic = tile->rows * tile->columns};
  for (int side = LEFT; side <= RIGHT; side++) {
    int rows = varies_along(sum->kernel, side, tile->row_axis) ? tile->rows : 1;
    int shared = varies_along(sum->kernel, side, sum->plan.vector_axis) ? 1 : sum->factors_in_load;
    int whole_loads = rows / shared + rows % shared;
    step.loads[side] = is_contiguous_along(sum->kernel, side, tile->row_axis) ? whole_loads : (double)rows / shared;
  }
  return step;
}

// Terms in the padding take their time too, unless the tile is as wide as the image. So do the masks.
static TileStep sliding_step(const CostInputs *sum, const Tile *tile) {
  const DerivedAxis *window = last_window(sum->kernel);
  int image = windowed_side(sum->kernel, window);
  double divisor = (double)window->divisor, pairs = tile->rows * tile->terms / divisor;
  double span = (double)((tile->rows - 1) * window->kept_scale + (tile->terms - 1) * llabs(window->summed_scale) + 1);
  TileStep step = {.terms = tile->terms / divisor, .arithmetic = pairs * tile->columns};
  step.loads[image] = fmin(pairs, span / divisor);
  step.loads[!image] = tile->terms;
  if (tile->rows < axis_size(sum->kernel, window->kept) || tile->terms < axis_size(sum->kernel, window->summed)) {
    double masks = fmin(step.loads[image], 2 * (double)llabs(window->offset) / divisor);
    step.arithmetic += masks * (count_columns(sum, image, tile) + (sums_pixels(sum->kernel) ? NEW_MASK_CYCLES : 0));
    step.terms *= sum->inside;
  }
  return step;
}

// As a depthwise convolution does.
static bool sums_only_taps(const Kernel *kernel) {
  return !sums_pixels(kernel) && !(inner_axes(kernel) & ~window_axes(kernel));
}

static double cycles_of_one_tile(const CostInputs *sum, Tile tile) {
  if (!tile.rows || !tile.columns)
    return 0;
  TileStep step = (tile.terms ? sliding_step : plain_step)(sum, &tile);
  double loads = 0, terms = fmax(tile.terms, 1);
  for (int side = LEFT; side <= RIGHT; side++) {
    bool is_unshared = varies_along(sum->kernel, side, tile.row_axis) &&
                       varies_along(sum->kernel, side, sum->plan.vector_axis) && sum->is_large;
    loads += step.loads[side] * count_columns(sum, side, &tile) * sum->load_cycles[side] *
             (is_unshared ? UNSHARED_LOAD_FACTOR : 1);
  }
  double shuffles = paired_axes(sum->plan) ? terms * tile.columns : 0; // they compete with the multiply-adds
  double latency = step.terms * sum->fmas_in_flight / tile.ways *
                   (tile.terms && !sums_only_taps(sum->kernel) ? SLIDING_LATENCY_FACTOR : 1);
  double cycles = fmax(fmax(step.arithmetic + shuffles, loads), latency) + LOAD_CYCLES * loads +
                  (sum->streams && sum->factors_in_load == 1 ? STREAMED_LOAD_CYCLES * terms * tile.columns : 0);
  return (sum->terms * cycles + sum->runs * RUN_CYCLES) / step.terms + TILE_CYCLES +
         (tile.ways - 1) * tile.rows * tile.columns;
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

// A sliding tile has so much code that it gets no second one.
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

enum { MAX_TILES = MAX_TILE_VECTORS * MAX_TILE_ROWS * (MAX_AXES + MAX_SLIDE_TERMS) };

typedef struct {
  int count;
  Tile tiles[MAX_TILES];
  double costs[MAX_TILES];
} Candidates;

// `registers` are those left for the accumulators.
static void add_tile(const CostInputs *sum, Tile tile, int registers, Candidates *candidates) {
  int accumulators = tile.rows * tile.columns;
  tile.ways = 1;
  while (tile.ways * accumulators < sum->fmas_in_flight && tile.ways < MAX_WAYS && sum->terms >= MIN_TERMS_FOR_WAYS &&
         2 * tile.ways * accumulators <= registers)
    tile.ways *= 2;
  tile.cycles =
      cycles_of_tiling(sum, tile) * overhang_of_tile(sum, tile) * (1 + IMBALANCE_WEIGHT * (imbalance(sum, tile) - 1));
  int long_axis = tile.row_axis == NONE && tile.columns > 1 ? sum->plan.vector_axis : tile.row_axis;
  if ((sum->kernel->derived_count || sum->kernel->strip.axis) && !tile.terms && long_axis != NONE &&
      is_dynamic(sum->kernel->axes[long_axis]))
    tile.cycles *= BATCH_TILE_PENALTY;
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
                    .factors_in_load =
                        cpu_of(processor)->multiplies_by_lane && !paired_axes(plan) ? processor->lanes : 1,
                    .terms = count_vectors(processor, kernel, inner_axes(kernel), plan.operand_axis),
                    .column_count = takes_dot_products(plan) ? results : divide_up(results, processor->lanes)};
  for (int i = 0; i < kernel->derived_count; i++) {
    const DerivedAxis *window = &kernel->derived[i];
    double terms = (double)axis_size(kernel, window->summed), pairs = terms * (double)axis_size(kernel, window->kept);
    double share = fmax((double)count_window_terms(kernel, window), 1) / pairs;
    sum.terms *= share;
    sum.inside = fmin(share * (double)window->divisor, 1);
    sum.runs =
        (i ? sum.runs : 1) * (window->tap == window->summed || window != last_window(kernel) ? terms * share : 1);
  }
  if (paired_axes(plan))
    sum.terms *=
        (double)divide_up(count_points(kernel, paired_axes(plan)), 2) / (double)count_points(kernel, paired_axes(plan));
  for (int side = LEFT; side <= RIGHT; side++) {
    const Buffer *buffer = kernel->anchor->operands[side]->access->buffer;
    sum.load_cycles[side] = operand_cycles(processor, kernel, plan, side);
    sum.is_large |= element_count(&buffer->shape) * type_bytes(buffer->type) > core_of(processor)->l1_bytes;
  }
  sum.streams =
      sum.terms * (double)sum.column_count * processor->lanes * type_bytes(TYPE_F32) > core_of(processor)->l1_bytes;
  return sum;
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

// Tiles and strips must start at multiples of the window's divisor, so that the same rows meet the same terms in all.
static bool keeps_phase(const Kernel *kernel, int axis, int count, int64_t scale) {
  return count == axis_size(kernel, axis) || count * scale % last_window(kernel)->divisor == 0;
}

// A strip is the whole of a short axis, or else divides summed_step. A weight's gradient waits for its
// accumulators, so more of them are worth loading its factors again.
static void add_sliding_tiles(const CostInputs *sum, int columns, int registers, Candidates *candidates) {
  const Kernel *kernel = sum->kernel;
  const DerivedAxis *window = last_window(kernel);
  int64_t size = axis_size(kernel, window->summed);
  Tile tile = {.row_axis = window->kept, .columns = columns};
  registers -= sum->factors_in_load > 1 ? SLIDING_REGISTERS : 0; // LLVM moves more loads up for Arm
  int factors = count_columns(sum, !windowed_side(kernel, window), &tile);
  for (tile.terms = 1; tile.terms <= min_of(size, MAX_SLIDE_TERMS); tile.terms++) {
    int spare = registers - SLIDING_REGISTERS, beside_factors = spare - tile.terms * factors;
    int most_rows = (int)min_of(beside_factors / columns, MAX_TILE_ROWS);
    if ((tile.terms == size || MAX_SLIDE_TERMS % tile.terms == 0) &&
        keeps_phase(kernel, window->summed, tile.terms, window->summed_scale))
      for (tile.rows = 2; tile.rows <= min_of(most_rows, axis_size(kernel, window->kept)); tile.rows++)
        if (keeps_phase(kernel, window->kept, tile.rows, window->kept_scale))
          add_tile(sum, tile, sums_pixels(kernel) ? spare : beside_factors, candidates);
  }
}

// Beside the usual one, for the vectors whose lanes are broadcast: one for each row, unless they run along the rows.
static int count_lane_registers(const CostInputs *sum, int row_axis, int rows) {
  if (sum->factors_in_load == 1)
    return 0;
  bool runs_along =
      is_contiguous_along(sum->kernel, LEFT, row_axis) || is_contiguous_along(sum->kernel, RIGHT, row_axis);
  return runs_along ? (int)divide_up(rows, sum->factors_in_load) : rows;
}

static void list_tiles(const Processor *processor, const Kernel *kernel, Plan plan, int split_axis,
                       Candidates *candidates) {
  CostInputs sum = gather_cost_inputs(processor, kernel, plan);
  sum.split_axis = split_axis;
  candidates->count = 0;
  if (takes_dot_products(plan)) {
    add_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = (int)min_of(sum.column_count, processor->lanes)},
             cpu_of(processor)->registers - BROADCAST_REGISTERS, candidates);
    candidates->tiles[0].cycles += DOT_CYCLES * (double)count_points(kernel, outer_axes(kernel));
    return;
  }
  Bits row_axes = outer_axes(kernel) & ~window_axes(kernel) & ~bit(plan.vector_axis) & ~kernel->strip.axis;
  if (transposed_axes(plan))
    row_axes &= ~access_axes(transposed_operand(kernel, plan));
  for (int columns = 1; columns <= min_of(sum.column_count, MAX_TILE_VECTORS); columns++) {
    if (kernel->strip.channels % ((int64_t)columns * processor->lanes))
      continue;
    int registers = cpu_of(processor)->registers - BROADCAST_REGISTERS - (paired_axes(plan) ? PAIRING_REGISTERS : 0);
    add_tile(&sum, (Tile){.row_axis = NONE, .rows = 1, .columns = columns}, registers, candidates);
    int most_rows =
        (int)min_of((registers - columns) / columns, sum.factors_in_load > 1 ? MAX_ROWS_BY_LANE : MAX_TILE_ROWS);
    if (kernel->derived_count)
      add_sliding_tiles(&sum, columns, registers, candidates);
    FOR_EACH_BIT (axis, row_axes)
      for (int rows = 2; rows <= min_of(most_rows, kernel->axes[axis].size); rows++) {
        int left = registers - columns - count_lane_registers(&sum, axis, rows);
        if (rows * columns <= left)
          add_tile(&sum, (Tile){.row_axis = axis, .rows = rows, .columns = columns}, left, candidates);
      }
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
