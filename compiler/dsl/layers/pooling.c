// Max and average pooling. Windows that tile the input are a view of it, with a reduction over their taps.
#include "dsl/layers/overlapping_pool.h"

static Pool pool_of(Node *x, int axis_count, const nn_max_pool_options_ *options) {
  Pool pool = {.first_dim = first_axis_dim(x, axis_count), .axis_count = axis_count};
  for (int a = 0; a < axis_count; a++) {
    Axis *axis = &pool.axes[a];
    axis->in = x->shape.dims[pool.first_dim + a];
    axis->kernel = axis_option(&options->nn_kernel_, a, axis_count, 1, "the kernel size");
    axis->stride =
        has_numbers(&options->stride) ? axis_option(&options->stride, a, axis_count, 1, ".stride") : axis->kernel;
    axis->padding = axis_option(&options->padding, a, axis_count, 0, ".padding");
    axis->dilation = axis_option(&options->dilation, a, axis_count, 1, ".dilation");
    if (axis->padding > axis->kernel / 2)
      REJECT(".padding is %" PRId64 ", more than half the kernel size of %" PRId64, axis->padding, axis->kernel);
    axis->out = count_windows(x, *axis, options->ceil_mode);
  }
  return pool;
}

static bool tiles_input(Axis axis) {
  return axis.stride == axis.kernel && axis.dilation == 1 && axis.padding == 0 &&
         same_dim(axis.out, floor_divide_dim(axis.in, axis.kernel));
}

// Each axis becomes two dimensions, the windows and their taps. Sets *taps to the latter.
static Node *unfold(Node *x, const Pool *pool, Bits *taps) {
  Node *patches = x;
  Shape shape = x->shape;
  shape.rank = pool->first_dim;
  *taps = 0;
  for (int a = 0; a < pool->axis_count; a++) {
    Axis axis = pool->axes[a];
    int dim = pool->first_dim + a;
    patches = tiles_input(axis) ? build_narrow(current_graph(), patches, dim, 0, scale_dim(axis.out, axis.kernel))
                                : take(patches, dim, tap_places(x, axis));
    shape.dims[shape.rank++] = axis.out;
    *taps |= bit(shape.rank);
    shape.dims[shape.rank++] = fixed_dim(axis.kernel);
  }
  return reshape(patches, &shape);
}

static bool is_tiled(const Pool *pool) {
  for (int a = 0; a < pool->axis_count; a++)
    if (!tiles_input(pool->axes[a]))
      return false;
  return true;
}

// The gradient needs only the number of the tap that won.
static nn_tensor max_pool(nn_site_ site, nn_tensor input, int axis_count, const nn_max_pool_options_ *options) {
  begin_call(site);
  Node *x = node_of(input);
  Pool pool = pool_of(x, axis_count, options);
  if (!is_tiled(&pool) && can_pool_in_place(x, &pool))
    return end_call(overlapping_max_pool(x, &pool));
  Bits taps;
  Node *patches = unfold(x, &pool, &taps);
  return end_call(extreme_at(OP_REDUCE_MAX, patches, taps, first_maximum(patches, taps)));
}

// Windows that overlap or hang over the edge are a convolution with a kernel of ones.
static Node *window_sums(Node *x, const Pool *pool) {
  if (is_tiled(pool)) {
    Bits taps;
    Node *patches = unfold(x, pool, &taps);
    return reduce(OP_REDUCE_SUM, patches, taps);
  }
  Labelled tensors[3] = {0};
  Product product = {0};
  for (int d = 0; d < pool->first_dim; d++) {
    append(&tensors[LEFT], FIRST_FREE_LABEL + d, x->shape.dims[d]);
    append(&tensors[RESULT], FIRST_FREE_LABEL + d, x->shape.dims[d]);
  }
  for (int a = 0; a < pool->axis_count; a++)
    append_window(tensors, &product, pool->axes[a], false);
  check_element_count(&tensors[RIGHT].shape);
  return contract(x, build_number(current_graph(), TYPE_F32, &tensors[RIGHT].shape, 1), tensors, product);
}

// How many taps of each window count: those in the input, and perhaps its padding. A scalar if all of them do.
static Node *window_sizes(const Node *sums, int dim, Axis axis, bool counts_padding) {
  int64_t margin = counts_padding ? axis.padding : 0, low = axis.padding - margin;
  if (low == 0 &&
      same_dim(axis.out, floor_divide_dim(add_dims(axis.in, fixed_dim(2 * axis.padding - axis.kernel + axis.stride)),
                                          axis.stride)))
    return real((double)axis.kernel);
  Node *window = build_index_along(current_graph(), &sums->shape, dim);
  Node *start = multiply(window, number(TYPE_I32, (double)axis.stride));
  Node *end = add(start, number(TYPE_I32, (double)axis.kernel));
  start = combine(OP_MAX, start, number(TYPE_I32, (double)low));
  Node *high = build_size(current_graph(), add_dims(axis.in, fixed_dim(axis.padding + margin)));
  return to_float(subtract(combine(OP_MIN, end, high), start));
}

static nn_tensor average_pool(nn_site_ site, nn_tensor input, int axis_count, const nn_avg_pool_options_ *options) {
  begin_call(site);
  Node *x = node_of(input);
  nn_max_pool_options_ windows = {.nn_kernel_ = options->nn_kernel_,
                                  .stride = options->stride,
                                  .padding = options->padding,
                                  .dilation = {.values = {1}},
                                  .ceil_mode = options->ceil_mode};
  Pool pool = pool_of(x, axis_count, &windows);
  Node *sums = window_sums(x, &pool), *sizes = real(1);
  for (int a = 0; a < axis_count; a++)
    sizes = multiply(sizes, window_sizes(sums, pool.first_dim + a, pool.axes[a], options->count_include_pad));
  return end_call(multiply(sums, reciprocal(sizes)));
}

nn_tensor nn_max_pool1d_(nn_site_ site, nn_tensor x, nn_max_pool_options_ options) {
  return max_pool(site, x, 1, &options);
}

nn_tensor nn_max_pool2d_(nn_site_ site, nn_tensor x, nn_max_pool_options_ options) {
  return max_pool(site, x, 2, &options);
}

nn_tensor nn_max_pool3d_(nn_site_ site, nn_tensor x, nn_max_pool_options_ options) {
  return max_pool(site, x, 3, &options);
}

nn_tensor nn_avg_pool1d_(nn_site_ site, nn_tensor x, nn_avg_pool_options_ options) {
  return average_pool(site, x, 1, &options);
}

nn_tensor nn_avg_pool2d_(nn_site_ site, nn_tensor x, nn_avg_pool_options_ options) {
  return average_pool(site, x, 2, &options);
}

nn_tensor nn_avg_pool3d_(nn_site_ site, nn_tensor x, nn_avg_pool_options_ options) {
  return average_pool(site, x, 3, &options);
}
