// Convolutions and their transposes. Each is one product.
#include "dsl/layers/windows.h"
#include "dsl/precision.h"

static Dim transposed_size(const Node *x, Axis axis, int64_t output_padding) {
  if (output_padding >= max_of(axis.stride, axis.dilation))
    REJECT(".output_padding is %" PRId64 ", but must be less than the stride or the dilation", output_padding);
  int64_t margin = reach_of(axis) - axis.stride + output_padding;
  int64_t padded = checked_size(axis.in.size * axis.stride + margin, "the output's size");
  if (padded <= 2 * axis.padding)
    REJECT("a padding of %" PRId64 " leaves nothing of the output for %s", axis.padding, text_of(x));
  return checked_output(x, add_dims(scale_dim(axis.in, axis.stride), fixed_dim(margin - 2 * axis.padding)));
}

static Axis axis_of(const Node *x, const nn_conv_options_ *options, int a, int axis_count, bool transposed) {
  Axis axis = {.in = x->shape.dims[x->shape.rank - axis_count + a]};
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

// A transposed convolution has the same windows, with the input and the output in each other's place. Its weight has
// the input channels first.
typedef struct {
  Node *x;
  int channel_dim;
  Labelled tensors[3];
  Product product;
  Shape filters, biases, result;
} Convolution;

enum { IMAGE = FIRST_FREE_LABEL, GROUP, CHANNEL_IN, CHANNEL_OUT };

static Convolution convolution_of(Node *x, int64_t channels, const nn_conv_options_ *options, int axis_count,
                                  bool transposed) {
  int64_t groups = options->groups, out = checked_size(channels, "the number of channels");
  Convolution c = {.x = x, .channel_dim = first_axis_dim(x, axis_count) - 1, .result = x->shape};
  int64_t in = x->shape.dims[c.channel_dim].size;
  check_groups(groups, in, out);
  Dim group_in = fixed_dim(in / groups), group_out = fixed_dim(out / groups);
  Labelled *tensors = c.tensors;
  if (c.channel_dim > 0) {
    append(&tensors[LEFT], IMAGE, x->shape.dims[0]);
    append(&tensors[RESULT], IMAGE, x->shape.dims[0]);
  }
  for (int tensor = LEFT; tensor <= RESULT && groups > 1; tensor++)
    append(&tensors[tensor], GROUP, fixed_dim(groups));
  append(&tensors[LEFT], CHANNEL_IN, group_in);
  append(&tensors[RESULT], CHANNEL_OUT, group_out);
  append(&tensors[RIGHT], transposed ? CHANNEL_IN : CHANNEL_OUT, transposed ? group_in : group_out);
  append(&tensors[RIGHT], transposed ? CHANNEL_OUT : CHANNEL_IN, transposed ? group_out : group_in);

  c.filters = (Shape){2 + axis_count, {fixed_dim(transposed ? in : out), transposed ? group_out : group_in}};
  c.biases = (Shape){1, {fixed_dim(out)}};
  c.result.dims[c.channel_dim] = fixed_dim(out);
  for (int a = 0; a < axis_count; a++) {
    Axis axis = axis_of(x, options, a, axis_count, transposed);
    c.filters.dims[2 + a] = fixed_dim(axis.kernel);
    c.result.dims[c.channel_dim + 1 + a] = axis.out;
    append_window(tensors, &c.product, axis, transposed);
  }
  check_element_count(&c.filters);
  return c;
}

static Node *convolve(const Convolution *c, Node *weight, Node *bias) {
  weight = as_factor(weight);
  Node *y = reshape(contract(as_factor(c->x), weight, c->tensors, c->product), &c->result);
  return as_activation(bias ? add(y, spread_along(bias, y, c->channel_dim)) : y);
}

static nn_tensor layer(nn_site_ site, const char *name, nn_tensor x, int64_t channels, const nn_conv_options_ *options,
                       int axis_count, bool transposed) {
  begin_call(site);
  Convolution c = convolution_of(node_of(x), channels, options, axis_count, transposed);
  int64_t fan_in = element_count(&c.filters) / c.filters.dims[0].size;
  Node *weight = read_slot(random_parameter(name, "weight", &c.filters, fan_in));
  Node *bias = options->bias ? read_slot(random_parameter(name, "bias", &c.biases, fan_in)) : NULL;
  return end_call_as_is(convolve(&c, weight, bias));
}

// The weight gives the channels and the kernel.
static nn_tensor functional(nn_site_ site, const nn_operand_ *operands, const nn_functional_conv_options_ *given,
                            int axis_count, bool transposed) {
  begin_call(site);
  Node *x = node_of_tensor_operand(operands[0]), *weight = checked_float(node_of_tensor_operand(operands[1]));
  const char *channels = transposed ? "in, out / groups" : "out, in / groups";
  if (weight->shape.rank != 2 + axis_count || has_dynamic_dim(&weight->shape))
    REJECT("the weight must have fixed sizes, [%s] and then %d for the kernel, but is %s", channels, axis_count,
           text_of(weight));
  nn_conv_options_ options = {.stride = given->stride,
                              .padding = given->padding,
                              .output_padding = given->output_padding,
                              .dilation = given->dilation,
                              .groups = checked_size(given->groups, ".groups"),
                              .nn_kernel_.listed = true};
  for (int a = 0; a <= axis_count; a++)
    options.nn_kernel_.values[a] = a < axis_count ? weight->shape.dims[2 + a].size : NN_ABSENT_;
  int64_t out = transposed ? weight->shape.dims[1].size * options.groups : weight->shape.dims[0].size;
  Convolution c = convolution_of(x, out, &options, axis_count, transposed);
  if (!same_shape(&weight->shape, &c.filters))
    REJECT("for the input %s the weight must be %s, which is [%s, ...], but is %s", text_of(x),
           text_of_shape(&c.filters), channels, text_of(weight));
  return end_call(convolve(&c, weight, given_weight(given->bias, &c.biases, "the bias")));
}

#define CONVOLUTION(call, axis_count, transposed)                                                                      \
  nn_tensor nn_##call##_(nn_site_ site, const char *name, nn_tensor x, int64_t channels, nn_conv_options_ options) {   \
    return layer(site, name, x, channels, &options, axis_count, transposed);                                           \
  }                                                                                                                    \
  nn_tensor nn_functional_##call##_(nn_site_ site, const nn_operand_ *operands, nn_functional_conv_options_ options) { \
    return functional(site, operands, &options, axis_count, transposed);                                               \
  }

CONVOLUTION(conv1d, 1, false)
CONVOLUTION(conv2d, 2, false)
CONVOLUTION(conv3d, 3, false)
CONVOLUTION(conv_transpose1d, 1, true)
CONVOLUTION(conv_transpose2d, 2, true)
CONVOLUTION(conv_transpose3d, 3, true)
