// Convolutions and their transposes. Each is one product.
#include "dsl/layers/windows.h"
#include "dsl/precision.h"

static int64_t transposed_size(const Node *x, Axis axis, int64_t output_padding) {
  if (output_padding >= max_of(axis.stride, axis.dilation))
    REJECT(".output_padding is %" PRId64 ", but must be less than the stride or the dilation", output_padding);
  int64_t padded = checked_size((axis.in - 1) * axis.stride + reach_of(axis) + output_padding, "the output's size");
  if (padded <= 2 * axis.padding)
    REJECT("a padding of %" PRId64 " leaves nothing of the output for %s", axis.padding, text_of(x));
  return padded - 2 * axis.padding;
}

static Axis axis_of(const Node *x, const nn_conv_options_ *options, int a, int axis_count, bool transposed) {
  Axis axis = {.in = x->shape.dims[x->shape.rank - axis_count + a].size};
  axis.kernel = axis_option(&options->nn_kernel_, a, axis_count, 1, "the kernel size");
  axis.stride = axis_option(&options->stride, a, axis_count, 1, ".stride");
  axis.padding = axis_option(&options->padding, a, axis_count, 0, ".padding");
  axis.dilation = axis_option(&options->dilation, a, axis_count, 1, ".dilation");
  int64_t output_padding = axis_option(&options->output_padding, a, axis_count, 0, ".output_padding");
  if (output_padding && !transposed)
    REJECT(".output_padding is for nn_conv_transpose%dd", axis_count);
  axis.out = transposed ? transposed_size(x, axis, output_padding) : count_windows(x, axis, false);
  return axis;
}

static void check_groups(int64_t groups, int64_t in, int64_t out) {
  if (in % checked_size(groups, ".groups") != 0 || out % groups != 0)
    REJECT(".groups is %" PRId64 ", which must divide both %" PRId64 " input and %" PRId64 " output channels", groups,
           in, out);
}

enum { IMAGE = FIRST_FREE_LABEL, GROUP, CHANNEL_IN, CHANNEL_OUT };

// A transposed convolution has the same windows, with the input and the output in each other's place. Its weight has
// the input channels first.
static nn_tensor convolution(const char *name, Node *x, int64_t channels, const nn_conv_options_ *options,
                             int axis_count, bool transposed) {
  int64_t groups = options->groups, out = checked_size(channels, "the number of channels");
  int channel_dim = first_axis_dim(x, axis_count) - 1;
  int64_t in = x->shape.dims[channel_dim].size;
  check_groups(groups, in, out);
  Dim group_in = fixed_dim(in / groups), group_out = fixed_dim(out / groups);
  Labelled tensors[3] = {0};
  if (channel_dim > 0) {
    append(&tensors[LEFT], IMAGE, x->shape.dims[0]);
    append(&tensors[RESULT], IMAGE, x->shape.dims[0]);
  }
  for (int tensor = LEFT; tensor <= RESULT && groups > 1; tensor++)
    append(&tensors[tensor], GROUP, fixed_dim(groups));
  append(&tensors[LEFT], CHANNEL_IN, group_in);
  append(&tensors[RESULT], CHANNEL_OUT, group_out);
  append(&tensors[RIGHT], transposed ? CHANNEL_IN : CHANNEL_OUT, transposed ? group_in : group_out);
  append(&tensors[RIGHT], transposed ? CHANNEL_OUT : CHANNEL_IN, transposed ? group_out : group_in);

  Product product = {0};
  Shape filters = {2 + axis_count, {fixed_dim(transposed ? in : out), transposed ? group_out : group_in}};
  Shape result = x->shape;
  result.dims[channel_dim] = fixed_dim(out);
  for (int a = 0; a < axis_count; a++) {
    Axis axis = axis_of(x, options, a, axis_count, transposed);
    filters.dims[2 + a] = fixed_dim(axis.kernel);
    result.dims[channel_dim + 1 + a] = fixed_dim(axis.out);
    append_window(tensors, &product, axis, transposed);
  }

  check_element_count(&filters);
  int64_t fan_in = element_count(&filters) / filters.dims[0].size;
  Node *weight = as_factor(read_slot(random_parameter(name, "weight", &filters, fan_in)));
  Node *y = reshape(contract(as_factor(x), weight, tensors, product), &result);
  if (options->bias) {
    Node *bias = read_slot(random_parameter(name, "bias", &(Shape){1, {fixed_dim(out)}}, fan_in));
    y = add(y, spread(bias, y, all_dims(y) & ~bit(channel_dim)));
  }
  return end_call_as_is(as_activation(y));
}

nn_tensor nn_conv1d_(nn_site_ site, const char *name, nn_tensor x, int64_t channels, nn_conv_options_ options) {
  begin_call(site);
  return convolution(name, node_of(x), channels, &options, 1, false);
}

nn_tensor nn_conv2d_(nn_site_ site, const char *name, nn_tensor x, int64_t channels, nn_conv_options_ options) {
  begin_call(site);
  return convolution(name, node_of(x), channels, &options, 2, false);
}

nn_tensor nn_conv_transpose1d_(nn_site_ site, const char *name, nn_tensor x, int64_t channels,
                               nn_conv_options_ options) {
  begin_call(site);
  return convolution(name, node_of(x), channels, &options, 1, true);
}

nn_tensor nn_conv_transpose2d_(nn_site_ site, const char *name, nn_tensor x, int64_t channels,
                               nn_conv_options_ options) {
  begin_call(site);
  return convolution(name, node_of(x), channels, &options, 2, true);
}
