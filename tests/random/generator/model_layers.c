// The layers of the language, with random options.
#include "model.h"

#include "dsl/settings.h"

#include <math.h>

// Whether `x` ends in features, and would still fit with so many.
static bool can_have_features(Model *m, nn_tensor x, int64_t count) {
  if (!rank_of(x) || is_dynamic(last_dim_of(x)))
    return false;
  Shape result = *shape_at(x);
  result.dims[result.rank - 1] = fixed_dim(count);
  return fits(m->g, &result) && count * last_dim_of(x).size <= m->g->element_limit;
}

static nn_tensor linear_step(Model *m, nn_tensor x) {
  int64_t width = any_fixed_dim(m->g).size;
  if (!can_have_features(m, x, width))
    return x;
  const char *name = new_name(m);
  bool bias = !one_in(m->g, 4);
  if (one_in(m->g, 6))
    return nn_lora_linear(name, x, width, .rank = 1 + below(m->g, 8), .alpha = 3, .bias = bias);
  nn_tensor y = nn_linear(name, x, width, .bias = bias);
  return width == last_dim_of(x).size && one_in(m->g, 2) ? nn_linear(name, nn_tanh(y), width, .bias = bias) : y;
}

// Windows

// Whether `x` is a batch of channels, each a line, an image or a volume.
static bool has_channels(nn_tensor x) {
  Shape example = shape_without(shape_at(x), bit(0));
  return example.rank >= 2 && example.rank <= 4 && !is_dynamic(example.dims[0]) && !has_rows(&example);
}

// A window over one dynamic size raises its least value. Over several, it must fit them all at their least.
static int64_t least_of(nn_tensor x, int dim) {
  Dim size = shape_at(x)->dims[dim];
  return is_dynamic(size) && size.formula->op != SIZE_DYNAMIC ? least_size(size) : size.size;
}

typedef struct {
  nn_numbers_ kernel, stride, padding, output_padding, dilation;
  Shape result;
} Windows;

static void append(nn_numbers_ *numbers, int place, int64_t value) {
  numbers->values[place] = value;
  numbers->values[place + 1] = NN_ABSENT_;
  numbers->listed = true;
}

// Over the dimensions after the channels. False if they leave nothing.
static bool choose_windows(Generator *g, nn_tensor x, bool transposed, Windows *windows) {
  *windows = (Windows){.result = *shape_at(x)};
  bool is_usual = one_in(g, 3), is_square = one_in(g, 2);
  Sampler start = g->sampler;
  for (int d = 2; d < rank_of(x); d++) {
    if (is_square)
      g->sampler = start;
    int64_t kernel = is_usual ? 3 : ONE_OF(g, int, 1, 2, 3, 4, 5), stride = ONE_OF(g, int, 1, 1, 1, 2, 2, 3);
    int64_t padding = is_usual ? 1 : below(g, 3), dilation = is_usual ? 1 : ONE_OF(g, int, 1, 1, 2, 3);
    int64_t extra = transposed ? below(g, stride) : 0, reach = (kernel - 1) * dilation + 1 - 2 * padding;
    int64_t size = least_of(x, d), span = transposed ? (size - 1) * stride + reach + extra : size - reach + 1;
    int64_t more = shape_at(x)->dims[d].size - size;
    if (span < 1)
      return false;
    windows->result.dims[d] = fixed_dim(transposed ? span + stride * more : divide_up(span + more, stride));
    append(&windows->kernel, d - 2, kernel);
    append(&windows->stride, d - 2, stride);
    append(&windows->padding, d - 2, padding);
    append(&windows->output_padding, d - 2, extra);
    append(&windows->dilation, d - 2, dilation);
  }
  return true;
}

// The form of a call for the rank of `x`.
#define BY_RANK(x, call, ...)                                                                                          \
  (rank_of(x) == 3 ? call##1d(__VA_ARGS__) : rank_of(x) == 4 ? call##2d(__VA_ARGS__) : call##3d(__VA_ARGS__))

static nn_tensor convolve_by_tensor(Model *m, nn_tensor x, const Windows *w, int64_t groups, bool transposed) {
  int64_t in = nn_size(x, 1), out = w->result.dims[1].size;
  Shape filters = {2, {fixed_dim(transposed ? in : out), fixed_dim((transposed ? out : in) / groups)}};
  for (; filters.rank < rank_of(x); filters.rank++)
    filters.dims[filters.rank] = fixed_dim(w->kernel.values[filters.rank - 2]);
  nn_tensor weight = nn_div(any_weight(m, &filters), sqrt((double)element_count(&filters) / (double)out));
  nn_tensor bias = optional_weight(m, fixed_dim(out));
#define OPTIONS .stride = w->stride, .padding = w->padding, .dilation = w->dilation, .groups = groups
  if (transposed)
    return BY_RANK(x, nn_functional_conv_transpose, x, weight, bias, .output_padding = w->output_padding, OPTIONS);
  return BY_RANK(x, nn_functional_conv, x, weight, bias, OPTIONS);
#undef OPTIONS
}

static nn_tensor convolution_step(Model *m, nn_tensor x) {
  Generator *g = m->g;
  bool transposed = one_in(g, 4), bias = one_in(g, 2);
  Windows w;
  if (!has_channels(x) || !choose_windows(g, x, transposed, &w))
    return x;
  int64_t groups = one_in(g, 4) ? any_divisor(g, nn_size(x, 1)) : 1, channels = round_up(any_fixed_dim(g).size, groups);
  w.result.dims[1] = fixed_dim(channels);
  if (!fits(g, &w.result) || 4 * channels * nn_size(x, 1) / groups > g->element_limit)
    return x;
  if (one_in(g, 3))
    return convolve_by_tensor(m, x, &w, groups, transposed);
  const char *name = new_name(m);
#define OPTIONS .stride = w.stride, .padding = w.padding, .dilation = w.dilation, .groups = groups, .bias = bias
  if (transposed)
    return BY_RANK(x, nn_conv_transpose, name, x, channels, w.kernel, .output_padding = w.output_padding, OPTIONS);
  return BY_RANK(x, nn_conv, name, x, channels, w.kernel, OPTIONS);
#undef OPTIONS
}

// Every window must hold an element. Half the time they are the usual ones, which do not overlap.
static bool choose_pools(Generator *g, nn_tensor x, bool may_dilate, Windows *windows) {
  *windows = (Windows){0};
  bool is_usual = one_in(g, 2);
  for (int d = 2; d < rank_of(x); d++) {
    int64_t kernel = is_usual ? 2 : 1 + below(g, 3), padding = is_usual ? 0 : below(g, kernel / 2 + 1);
    int64_t dilation = may_dilate && !is_usual && !padding && one_in(g, 3) ? 2 : 1;
    if ((kernel - 1) * dilation + 1 > least_of(x, d) + 2 * padding)
      return false;
    append(&windows->kernel, d - 2, kernel);
    append(&windows->stride, d - 2, is_usual ? kernel : 1 + below(g, 3));
    append(&windows->padding, d - 2, padding);
    append(&windows->dilation, d - 2, dilation);
  }
  return true;
}

static nn_tensor pooling_step(Model *m, nn_tensor x) {
  bool takes_most = !one_in(m->g, 3), rounds_up = one_in(m->g, 4), counts_padding = one_in(m->g, 2);
  Windows w;
  if (!has_channels(x) || !choose_pools(m->g, x, takes_most, &w))
    return x;
#define OPTIONS .stride = w.stride, .padding = w.padding, .ceil_mode = rounds_up
  if (takes_most)
    return BY_RANK(x, nn_max_pool, x, w.kernel, .dilation = w.dilation, OPTIONS);
  return BY_RANK(x, nn_avg_pool, x, w.kernel, .count_include_pad = counts_padding, OPTIONS);
#undef OPTIONS
}

static nn_tensor interpolation_step(Model *m, nn_tensor x) {
  if (!has_channels(x) || (rank_of(x) == 5 ? 8 : 4) * element_count(shape_at(x)) > m->g->element_limit)
    return x;
  if (is_dynamic(count_in_dims(shape_at(x), bits_below(rank_of(x)) & ~bit(0))))
    return nn_interpolate(x, .scale_factor = 2);
  bool is_linear = one_in(m->g, 2), aligns = is_linear && one_in(m->g, 2);
  const char *mode = is_linear ? (const char *[]){"linear", "bilinear", "trilinear"}[rank_of(x) - 3] : "nearest";
  if (one_in(m->g, 3))
    mode = !is_linear ? "nearest-exact" : rank_of(x) == 4 ? "bicubic" : mode;
  int64_t least = nn_size(x, 2);
  for (int d = 3; d < rank_of(x); d++)
    least = min_of(least, nn_size(x, d));
  if (one_in(m->g, 3))
    return nn_interpolate(x, .size = 1 + below(m->g, 2 * least), .mode = mode, .align_corners = aligns);
  return nn_interpolate(x, .scale_factor = ONE_OF(m->g, double, 2, 2, 1.5), .mode = mode, .align_corners = aligns);
}

// Images become volumes for one step, with some of their channels as the depth.
static nn_tensor volume_step(Model *m, nn_tensor x) {
  if (rank_of(x) != 4 || !has_channels(x) || is_dynamic(shape_at(x)->dims[2]) || is_dynamic(last_dim_of(x)))
    return x;
  int64_t depth = any_divisor(m->g, nn_size(x, 1));
  nn_tensor volume = nn_reshape(x, nn_dim_of(x, 0), -1, depth, nn_size(x, 2), nn_size(x, 3));
  ModelStep *step =
      ONE_OF(m->g, ModelStep *, convolution_step, convolution_step, convolution_step, pooling_step, interpolation_step);
  return nn_flatten(step(m, volume), 1, 2);
}

// Up, across and down again, as in a U-Net, by every kind of window at once. Features become 1 to 3 axes.
static nn_tensor hourglass_step(Model *m, nn_tensor x) {
  if (rank_of(x) != 2 || is_dynamic(last_dim_of(x)))
    return x;
  Shape shape = {3 + below(m->g, 3), {shape_at(x)->dims[0]}};
  int64_t channels = nn_size(x, 1);
  for (int d = 2; d < shape.rank; d++) {
    shape.dims[d] = fixed_dim(any_divisor(m->g, channels));
    channels /= shape.dims[d].size;
  }
  shape.dims[1] = fixed_dim(channels);
  Shape filters = {shape.rank, {shape.dims[1], shape.dims[1], fixed_dim(2), fixed_dim(2), fixed_dim(2)}};
  if (27 * max_of(element_count(&shape), channels * channels) > 4 * m->g->element_limit)
    return x;
  nn_tensor y = WITH_SHAPE(nn_reshape, &shape, x), tied = nn_div(any_weight(m, &filters), sqrt((double)channels));
  const char *up = new_name(m), *across = new_name(m);
  nn_tensor wide = BY_RANK(y, nn_conv_transpose, up, y, channels, 2, .stride = 2);
  wide = nn_add(wide, BY_RANK(y, nn_functional_conv_transpose, y, tied, .stride = 2));
  wide = BY_RANK(y, nn_conv, across, wide, channels, 3, .padding = 1);
  nn_tensor peaks = BY_RANK(y, nn_max_pool, wide, 2), means = BY_RANK(y, nn_avg_pool, wide, 2);
  y = BY_RANK(y, nn_functional_conv, wide, tied, .stride = 2);
  return nn_flatten(nn_add(y, nn_sub(peaks, means)), 1);
}

// Norms

static nn_tensor feature_norm_step(Model *m, nn_tensor x) {
  if (!rank_of(x) || is_dynamic(last_dim_of(x)))
    return x;
  nn_numbers_ sizes = {0};
  int count = rank_of(x) > 1 && !is_dynamic(shape_at(x)->dims[rank_of(x) - 2]) && one_in(m->g, 4) ? 2 : 1;
  for (int i = 0; i < count; i++)
    append(&sizes, i, nn_size(x, i - count));
  const char *name = new_name(m);
  bool is_affine = !one_in(m->g, 4);
  if (one_in(m->g, 3))
    return nn_rms_norm(name, x, .normalized_shape = sizes, .elementwise_affine = is_affine, .eps = 1e-3);
  return nn_layer_norm(name, x, .normalized_shape = sizes, .elementwise_affine = is_affine, .bias = !one_in(m->g, 4));
}

static nn_tensor batch_norm_step(Model *m, nn_tensor x) {
  if (m->loop_depth) // where no statistic can change
    return x;
  if (rank_of(x) < 2 || is_dynamic(shape_at(x)->dims[1]) || element_count(shape_at(x)) == nn_size(x, 1))
    return x;
  const char *name = new_name(m);
  bool is_affine = !one_in(m->g, 4), tracks = !one_in(m->g, 6);
  return nn_batch_norm(name, x, .training = m->training, .affine = is_affine, .track_running_stats = tracks);
}

static nn_tensor dropout_step(Model *m, nn_tensor x) {
  nn_tensor p = any_setting(m->g, 0.3);
  if (!is_number(p))
    return nn_dropout("dropout", x, p, .training = m->training);
  return nn_dropout("dropout", x, 0.3, .training = m->training);
}

// Sequences

static nn_tensor attend(Model *m, nn_tensor q, nn_tensor k, nn_tensor v) {
  Shape scores = {2, {shape_at(q)->dims[rank_of(q) - 2], shape_at(k)->dims[rank_of(k) - 2]}};
  int masking = below(m->g, 5);
  nn_tensor mask = masking < 2 ? new_input(m, NN_F32, &scores) : NN_NO_TENSOR_;
  if (masking == 0)
    mask = nn_ge(mask, nn_mean(mask, .dim = 1, .keepdim = true));
  nn_tensor dropped = one_in(m->g, 5) ? any_setting(m->g, 0.2) : (nn_tensor){0};
  if (!m->training)
    dropped = (nn_tensor){0};
  return nn_scaled_dot_product_attention(q, k, v, .attn_mask = mask, .is_causal = masking > 2, .dropout_p = dropped,
                                         .stream = "dropout");
}

// With heads, which one product makes, as in a transformer; or else over the last two dimensions as they are.
static nn_tensor attention_step(Model *m, nn_tensor x) {
  if (rank_of(x) < 2 || is_dynamic(last_dim_of(x)))
    return x;
  int64_t width = nn_size(x, -1), heads = any_divisor(m->g, width), length = shape_at(x)->dims[rank_of(x) - 2].size;
  if (element_count(shape_at(x)) / width * heads * length > m->g->element_limit)
    return x;
  if (rank_of(x) != 3 || !can_have_features(m, x, 3 * width)) {
    nn_tensor keys = tensor_like(m, shape_at(x));
    return attend(m, x, keys, one_in(m->g, 2) ? keys : x);
  }
  nn_tensor all = nn_linear(new_name(m), x, 3 * width), parts[3];
  for (int i = 0; i < COUNT_OF(parts); i++) {
    nn_tensor part = nn_narrow(all, 2, i * width, width);
    parts[i] = nn_transpose(nn_reshape(part, nn_dim_of(x, 0), nn_dim_of(x, 1), heads, width / heads), 1, 2);
  }
  return nn_add(x, nn_flatten(nn_transpose(attend(m, parts[0], parts[1], parts[2]), 1, 2), .start_dim = 2));
}

static nn_tensor recurrent_step(Model *m, nn_tensor x) {
  int64_t width = any_fixed_dim(m->g).size;
  if (rank_of(x) != 2 || !can_have_features(m, x, 4 * width) || 4 * width * width > m->g->element_limit)
    return x;
  Shape shape = {2, {shape_at(x)->dims[0], fixed_dim(width)}};
  nn_lstm_state state = {tensor_like(m, &shape), WITH_SHAPE(nn_zeros, &shape)};
  const char *name = new_name(m);
  bool is_lstm = one_in(m->g, 2), bias = one_in(m->g, 2);
  for (int turns = 1 + below(m->g, 2); turns > 0; turns--) {
    if (is_lstm)
      state = nn_lstm_cell(name, x, state.h, state.c, .bias = bias);
    else
      state.h = nn_gru_cell(name, x, state.h, .bias = bias);
  }
  return one_in(m->g, 2) ? nn_rnn_cell(new_name(m), x, state.h, .bias = bias, .nonlinearity = "relu") : state.h;
}

ModelStep *any_layer(Generator *g) {
  static const struct {
    ModelStep *step;
    Odds odds;
  } steps[] = {
      {linear_step, {6, 6}},          {convolution_step, {14, 16}}, {pooling_step, {8, 6}},
      {interpolation_step, {3, 2}},   {feature_norm_step, {3, 2}},  {batch_norm_step, {3, 4}},
      {dropout_step, {1, 1}},         {attention_step, {3, 3}},     {recurrent_step, {3, 1}},
      {volume_step, {8, 4}},          {hourglass_step, {6, 0}},     {functional_linear_step, {2, 1}},
      {functional_norm_step, {3, 2}}, {rotary_step, {2, 1}},        {grouped_attention_step, {3, 2}},
  };
  for (;;) {
    int i = below(g, COUNT_OF(steps));
    if (comes_up(g, steps[i].odds))
      return steps[i].step;
  }
}
