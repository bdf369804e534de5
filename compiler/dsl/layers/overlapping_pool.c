// Both directions read in place, by a gather that joins the reduction after it:
//
//   y[o]  = max over the taps t of x[place(o, t)]
//   dx[i] = sum over the windows o that cover i of dy[o], if i won there
#include "dsl/layers/overlapping_pool.h"

#include <string.h>

// For a dynamic axis, whose end each call moves.
static Node *compute_tap_places(const Node *x, Axis axis) {
  Graph *graph = current_graph();
  if (axis.padding > 0) // so that no window has only padding
    checked_output(x, add_dims(axis.in, fixed_dim(1 - axis.dilation)));
  Shape taps = {2, {axis.out, fixed_dim(axis.kernel)}};
  Node *step = integer(axis.dilation), *start = build_index_along(graph, &taps, 0);
  start = multiply(start, integer(axis.stride));
  start = subtract(start, integer(axis.padding));
  Node *first = combine(OP_QUOTIENT, subtract(integer(axis.dilation - 1), start), step);
  Node *last = subtract(build_size(graph, axis.in), start);
  last = combine(OP_QUOTIENT, subtract(last, integer(1)), step);
  Node *tap = combine(OP_MIN, combine(OP_MAX, build_index_along(graph, &taps, 1), first), last);
  return reshape(add(start, multiply(tap, step)), &(Shape){1, {scale_dim(axis.out, axis.kernel)}});
}

Node *tap_places(const Node *x, Axis axis) {
  int64_t count = checked_size(axis.out.size * axis.kernel, "the number of taps in all the windows");
  if (is_dynamic(axis.in))
    return compute_tap_places(x, axis);
  int32_t *places = new_table(count);
  for (int64_t window = 0; window < axis.out.size; window++) {
    int64_t start = window * axis.stride - axis.padding;
    int64_t first = start < 0 ? (axis.dilation - 1 - start) / axis.dilation : 0;
    if (start + first * axis.dilation >= axis.in.size)
      REJECT("with a dilation of %" PRId64 ", a window has only padding and nothing of %s", axis.dilation, text_of(x));
    int64_t last = (axis.in.size - 1 - start) / axis.dilation;
    for (int64_t tap = 0; tap < axis.kernel; tap++)
      places[window * axis.kernel + tap] = (int32_t)(start + min_of(max_of(tap, first), last) * axis.dilation);
  }
  return vector_of(places, count);
}

// The taps that meet one element are a multiple of `period` apart. A dynamic axis tries every window in reach.
static int64_t most_covering_windows(Axis axis) {
  if (is_dynamic(axis.in))
    return (axis.kernel - 1) * axis.dilation / axis.stride + 1;
  int64_t period = 1;
  while (period * axis.dilation % axis.stride)
    period++;
  return min_of(divide_up(axis.kernel, period), axis.out.size);
}

// The gradient tries that many windows for every element, which may be far more than the taps that there are.
bool can_pool_in_place(const Node *x, const Pool *pool) {
  enum { MAX_TRIES_PER_TAP = 4 };
  double tries = (double)element_count(&x->shape), taps = tries;
  for (int a = 0; a < pool->axis_count; a++) {
    Axis axis = pool->axes[a];
    tries *= (double)most_covering_windows(axis);
    taps *= (double)(axis.out.size * axis.kernel) / (double)axis.in.size;
  }
  return tries <= fmin(MAX_TRIES_PER_TAP * taps, MAX_ELEMENTS);
}

// Some may not cover the element, which does no harm, as it cannot have won there.
static Node *compute_windows_in_reach(Axis axis, int64_t most) {
  Graph *graph = current_graph();
  Shape shape = {2, {axis.in, fixed_dim(most)}};
  Node *last =
      combine(OP_QUOTIENT, add(build_index_along(graph, &shape, 0), integer(axis.padding)), integer(axis.stride));
  Node *window = subtract(last, build_index_along(graph, &shape, 1));
  return choose(combine(OP_LT, window, build_size(graph, axis.out)), window, integer(-1));
}

// For each element, the windows that cover it, and otherwise negative numbers: [elements, the most windows].
static Node *covering_windows(Axis axis) {
  int64_t most = most_covering_windows(axis);
  if (is_dynamic(axis.in))
    return compute_windows_in_reach(axis, most);
  int32_t *windows = new_table(axis.in.size * most);
  for (int64_t place = 0; place < axis.in.size; place++) {
    int64_t count = 0;
    for (int64_t tap = 0; tap < axis.kernel; tap++) {
      int64_t start = place + axis.padding - tap * axis.dilation;
      if (start >= 0 && start % axis.stride == 0 && start / axis.stride < axis.out.size)
        windows[place * most + count++] = (int32_t)(start / axis.stride);
    }
    while (count < most)
      windows[place * most + count++] = -1;
  }
  return reshape(vector_of(windows, axis.in.size * most), &(Shape){2, {axis.in, fixed_dim(most)}});
}

// A table of two dimensions for each axis, all broadcast to one shape: the leading dimensions, the tables' first ones,
// and then their second ones, which are `listed`.
typedef struct {
  Shape shape;
  Bits listed;
  Node *tables[MAX_AXES];
} Neighbours;

static void broadcast_tables(const Node *x, const Pool *pool, Neighbours *neighbours) {
  int first = pool->first_dim, count = pool->axis_count;
  neighbours->shape = x->shape;
  neighbours->shape.rank = first + 2 * count;
  neighbours->listed = bits_below(neighbours->shape.rank) & ~all_dims(x);
  for (int a = 0; a < count; a++) {
    neighbours->shape.dims[first + a] = neighbours->tables[a]->shape.dims[0];
    neighbours->shape.dims[first + count + a] = neighbours->tables[a]->shape.dims[1];
  }
  check_element_count(&neighbours->shape);
  for (int a = 0; a < count; a++) {
    int8_t source_dim[MAX_RANK];
    memset(source_dim, NONE, sizeof source_dim);
    source_dim[first + a] = 0;
    source_dim[first + count + a] = 1;
    neighbours->tables[a] = build_arrange(current_graph(), neighbours->tables[a], &neighbours->shape, source_dim);
  }
}

// The row-major index in an image like that one.
static Node *flat_index(const Neighbours *neighbours, const Pool *pool, const Node *image) {
  Node *index = neighbours->tables[0];
  for (int a = 1; a < pool->axis_count; a++)
    index = add(multiply(index, build_size(current_graph(), image->shape.dims[pool->first_dim + a])),
                neighbours->tables[a]);
  return index;
}

static Shape flat_shape(const Node *image, const Pool *pool) {
  Shape shape = image->shape;
  for (; shape.rank > pool->first_dim + 1; shape.rank--)
    shape.dims[shape.rank - 2] = multiply_dims(shape.dims[shape.rank - 2], shape.dims[shape.rank - 1]);
  return shape;
}

static const int8_t *index_dims(const Pool *pool) {
  static const int8_t dims[][MAX_RANK] = {[1] = {0, NONE}, [2] = {0, 1, NONE}};
  return dims[pool->first_dim];
}

static Node *gather_pixels(Node *image, const Pool *pool, Node *index) {
  Shape flat = flat_shape(image, pool);
  return build_gather(current_graph(), reshape(image, &flat), index, index_dims(pool));
}

// Sends each element to the windows that it won. Only its gradient is computed, which is a gather.
static Node *differential(Node *x, const Pool *pool, Node *winners) {
  Neighbours windows;
  for (int a = 0; a < pool->axis_count; a++)
    windows.tables[a] = covering_windows(pool->axes[a]);
  broadcast_tables(x, pool, &windows);
  Node *index = flat_index(&windows, pool, winners);
  Node *place = index_within(&windows.shape, all_dims(x) & ~bits_below(pool->first_dim));
  for (int a = 0; a < pool->axis_count; a++)
    place = choose(combine(OP_LT, windows.tables[a], integer(0)), integer(-1), place);
  Node *wins = combine(OP_EQ, gather_pixels(winners, pool, index), place);
  Node *sent = choose(wins, spread(x, index, windows.listed), real(0));
  Shape flat = flat_shape(winners, pool);
  return reshape(build_scatter_add(current_graph(), sent, index, &flat, index_dims(pool)), &winners->shape);
}

Node *overlapping_max_pool(Node *x, const Pool *pool) {
  Neighbours taps;
  for (int a = 0; a < pool->axis_count; a++) {
    Axis axis = pool->axes[a];
    taps.tables[a] = reshape(tap_places(x, axis), &(Shape){2, {axis.out, fixed_dim(axis.kernel)}});
  }
  broadcast_tables(x, pool, &taps);
  Node *places = flat_index(&taps, pool, x), *patches = gather_pixels(x, pool, places);
  Node *maximum = reduce(OP_REDUCE_MAX, patches, taps.listed);
  Node *wins = either(combine(OP_EQ, patches, spread(maximum, patches, taps.listed)), is_nan(patches));
  Node *winners = reduce(OP_REDUCE_MIN, choose(wins, places, integer(INT32_MAX)), taps.listed);
  return with_differential(maximum, differential(x, pool, winners));
}
