// Adaptive pooling. Output i covers the inputs from floor(i in / out) to below ceil((i + 1) in / out):
//
//   6 to 3:   [a b] [c d] [e f]        a view
//   5 to 3:   [a b] [b c d] [d e]      a gather, in which each window has as many taps as the widest
#include "dsl/layers/windows.h"

#include <assert.h>

// Each axis has become two dimensions: the windows, and their taps.
typedef struct {
  Node *patches;
  Bits taps;
  Node *sizes; // of the windows, to broadcast to the result
  bool is_tiled;
} Windows;

static Dim widest_window(Dim in, int64_t out) {
  if (is_dynamic(in))
    return floor_divide_dim(add_dims(in, fixed_dim(2 * out - 2)), out);
  int64_t widest = 1;
  for (int64_t i = 0; i < out; i++)
    widest = max_of(widest, ((i + 1) * in.size + out - 1) / out - i * in.size / out);
  return fixed_dim(widest);
}

// (i in + excess) / out, in i64, which holds the product.
static Node *window_edges(Node *in, int64_t out, Node *excess) {
  Node *scaled = add(multiply(cast(places_along(fixed_dim(out)), TYPE_I64), in), excess);
  return cast(combine(OP_QUOTIENT, scaled, number(TYPE_I64, (double)out)), TYPE_I32);
}

// A spare tap is 0 in a sum. Otherwise it repeats the window's last, which changes neither the maximum nor which
// element is the first to reach it. Gives the windows' sizes.
static Node *gather_windows(Windows *w, int dim, int64_t out, bool for_sum) {
  Graph *graph = current_graph();
  Shape taps = {2, {fixed_dim(out), widest_window(w->patches->shape.dims[dim], out)}};
  check_element_count(&taps);
  Node *in = cast(build_size(graph, w->patches->shape.dims[dim]), TYPE_I64);
  Node *start = window_edges(in, out, number(TYPE_I64, 0));
  Node *sizes = subtract(window_edges(in, out, add(in, number(TYPE_I64, (double)(out - 1)))), start);
  Node *tap = build_index_along(graph, &taps, 1), *last = spread_along(subtract(sizes, integer(1)), tap, 0);
  Node *place = combine(OP_MIN, tap, last);
  place = reshape(add(place, spread_along(start, tap, 0)), &(Shape){1, {scale_dim(taps.dims[1], out)}});
  Node *patches = unflatten(take(w->patches, dim, place), dim, taps.dims[0], taps.dims[1]);
  Node *is_own = spread(combine(OP_LE, tap, last), patches, all_dims(patches) & ~bit(dim) & ~bit(dim + 1));
  w->patches = for_sum ? choose(is_own, patches, real(0)) : patches;
  w->is_tiled = false;
  return sizes;
}

// From the last axis backward, so that those to come keep their numbers.
static Windows windows_of(Node *x, int axis_count, const nn_numbers_ *size, bool for_sum) {
  int first_dim = first_axis_dim(x, axis_count);
  assert(first_dim == 1 || first_dim == 2);
  Windows w = {.patches = x, .sizes = real(1), .is_tiled = true};
  for (int a = axis_count - 1; a >= 0; a--) {
    int dim = first_dim + a;
    Dim out = fixed_dim(axis_option(size, a, axis_count, 1, "the size")),
        kernel = missing_factor(x->shape.dims[dim], out);
    w.taps |= bit(first_dim + 2 * a + 1);
    Shape column = {axis_count - a, {out, fixed_dim(1), fixed_dim(1)}};
    Node *sizes = kernel.size ? build_size(current_graph(), kernel)
                              : reshape(gather_windows(&w, dim, out.size, for_sum), &column);
    w.sizes = multiply(w.sizes, to_float(sizes));
    w.patches = kernel.size ? unflatten(w.patches, dim, out, kernel) : w.patches;
  }
  return w;
}

static nn_tensor average_pool(nn_site_ site, nn_tensor input, int axis_count, const nn_numbers_ *size) {
  begin_call(site);
  Windows w = windows_of(node_of(input), axis_count, size, true);
  if (w.is_tiled)
    return end_call(mean_along(w.patches, w.taps));
  Node *sums = reduce(OP_REDUCE_SUM, w.patches, w.taps);
  return end_call(multiply(sums, reciprocal(w.sizes)));
}

static nn_tensor max_pool(nn_site_ site, nn_tensor input, int axis_count, const nn_numbers_ *size) {
  begin_call(site);
  Windows w = windows_of(node_of(input), axis_count, size, false);
  return end_call(extreme_at(OP_REDUCE_MAX, w.patches, w.taps, first_maximum(w.patches, w.taps)));
}

nn_tensor nn_adaptive_avg_pool1d_(nn_site_ site, nn_tensor x, nn_numbers_ size) {
  return average_pool(site, x, 1, &size);
}
nn_tensor nn_adaptive_avg_pool2d_(nn_site_ site, nn_tensor x, nn_numbers_ size) {
  return average_pool(site, x, 2, &size);
}
nn_tensor nn_adaptive_avg_pool3d_(nn_site_ site, nn_tensor x, nn_numbers_ size) {
  return average_pool(site, x, 3, &size);
}
nn_tensor nn_adaptive_max_pool1d_(nn_site_ site, nn_tensor x, nn_numbers_ size) { return max_pool(site, x, 1, &size); }
nn_tensor nn_adaptive_max_pool2d_(nn_site_ site, nn_tensor x, nn_numbers_ size) { return max_pool(site, x, 2, &size); }
nn_tensor nn_adaptive_max_pool3d_(nn_site_ site, nn_tensor x, nn_numbers_ size) { return max_pool(site, x, 3, &size); }
