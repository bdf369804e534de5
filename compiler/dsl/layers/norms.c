// Layer, RMS, group and batch norm. Each states its derivative, so that the gradient is two independent sums and a map:
//
//   dx = (dy - mean(dy) - normal * mean(dy * normal)) / deviation
#include "dsl/layers/layers.h"
#include "dsl/layers/statistics.h"
#include "dsl/ops/moments.h"
#include "graph/pieces.h"

#include <math.h>

// A larger eps hides the squares that underflow.
#define SMALL_EPS 0x1p-100

// What x is multiplied by before its statistics are taken, or NULL. It only enlarges, since eps must follow it.
static Node *zoom_for(Node *x, Bits dims, double eps) {
  Node *zoom = eps < SMALL_EPS ? zoom_along(x, dims) : NULL;
  return zoom ? combine(OP_MAX, zoom, real(1)) : NULL;
}

// The variance and the result are those of the zoomed input.
static Node *inverse_deviation(Node *variance, double eps, Node *zoom) {
  check_not_negative(eps, ".eps");
  if (eps > 1) // most likely the width that PyTorch's constructor takes
    REJECT(".eps must be at most 1, but is %g; a norm takes its width from the input", eps);
  if (eps >= SMALL_EPS)
    return reciprocal(apply(OP_SQRT, add(variance, real(eps))));
  Node *least = scale(zoom ? zoom : real(1), sqrt(eps)); // whose square may underflow
  return reciprocal(combine(OP_MAX, least, apply(OP_SQRT, add(variance, square(least)))));
}

// The differential of a normalised tensor, from that of its input over the deviation: the part that neither rescales
// the input nor, if the norm centres it, shifts it.
static Node *normal_differential(Node *scaled, Node *normal, Bits dims, bool is_centred) {
  Node *shift = is_centred ? spread(apply(OP_NEG, mean_along(scaled, dims)), scaled, dims) : NULL;
  Node *rescaling = spread(apply(OP_NEG, mean_along(times_slope(scaled, normal), dims)), scaled, dims);
  return add(shift ? add(scaled, shift) : scaled, times_slope(rescaling, normal));
}

static Node *normalise(Node *x, Bits dims, double eps, bool is_centred) {
  Node *zoom = zoom_for(x, dims, eps);
  x = zoom ? multiply(x, spread(zoom, x, dims)) : x;
  Moments moments = is_centred ? moments_along(x, dims) : (Moments){.variance = mean_along(square(x), dims)};
  Node *factor = inverse_deviation(moments.variance, eps, zoom), *factors = spread(factor, x, dims);
  Node *normal = is_centred ? centre(x, moments, dims, factor, NULL) : multiply(x, factors);
  return with_differential(normal, normal_differential(times_slope(x, factors), normal, dims, is_centred));
}

static Bits normalised_dims(Node *x, const nn_numbers_ *sizes) {
  checked_features(x);
  if (!has_numbers(sizes))
    return bit(x->shape.rank - 1);
  Shape wanted = {.rank = count_numbers(sizes, ".normalized_shape")};
  for (int d = 0; d < wanted.rank; d++)
    wanted.dims[d] = fixed_dim(sizes->values[d]);
  Bits leading = bits_below((int)max_of(x->shape.rank - wanted.rank, 0));
  Shape last = shape_without(&x->shape, leading);
  if (!same_shape(&last, &wanted))
    REJECT(".normalized_shape is %s, which is not how %s ends", text_of_shape(&wanted), text_of(x));
  return all_dims(x) & ~leading;
}

// A parameter that is the same along these dimensions of x, and lacks them.
static Node *affine_parameter(const char *layer, const char *member, const Node *x, Bits dims, double initial) {
  Shape shape = shape_without(&x->shape, dims);
  if (has_dynamic_dim(&shape))
    REJECT("the last dimension of %s holds the features, so it cannot vary unless .elementwise_affine is false",
           text_of(x));
  return read_slot(filled_variable(layer, member, &shape, ROLE_PARAMETER, initial));
}

nn_tensor nn_layer_norm_(nn_site_ site, const char *name, nn_tensor input, nn_layer_norm_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = normalised_dims(x, &options.normalized_shape);
  Node *y = normalise(x, dims, options.eps, true);
  if (options.elementwise_affine)
    y = multiply(y, affine_parameter(name, "weight", x, ~dims, 1));
  if (options.elementwise_affine && options.bias)
    y = add(y, affine_parameter(name, "bias", x, ~dims, 0));
  return end_call_as_is(y);
}

nn_tensor nn_rms_norm_(nn_site_ site, const char *name, nn_tensor input, nn_rms_norm_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = normalised_dims(x, &options.normalized_shape);
  Node *y = normalise(x, dims, options.eps, false);
  return end_call_as_is(options.elementwise_affine ? multiply(y, affine_parameter(name, "weight", x, ~dims, 1)) : y);
}

static Node *affine(Node *y, Node *weight, Node *bias) {
  y = weight ? multiply(y, weight) : y;
  return bias ? add(y, bias) : y;
}

static nn_tensor functional_norm(Node *x, const nn_functional_layer_norm_options_ *options, bool is_centred) {
  Bits dims = normalised_dims(x, &options->normalized_shape);
  const Node *like = optional_node_of(options->weight);
  like = like ? like : optional_node_of(options->bias);
  if (like && like->shape.rank > 1 && !has_numbers(&options->normalized_shape))
    dims = all_dims(x) & ~bits_below((int)max_of(x->shape.rank - like->shape.rank, 0));
  Shape shape = shape_without(&x->shape, ~dims);
  Node *weight = given_weight(options->weight, &shape, "the weight"),
       *bias = given_weight(options->bias, &shape, "the bias");
  return end_call(affine(normalise(x, dims, options->eps, is_centred), weight, bias));
}

nn_tensor nn_functional_layer_norm_(nn_site_ site, nn_tensor x, nn_functional_layer_norm_options_ options) {
  begin_call(site);
  return functional_norm(node_of(x), &options, true);
}

nn_tensor nn_functional_rms_norm_(nn_site_ site, nn_tensor x, nn_functional_rms_norm_options_ given) {
  begin_call(site);
  nn_functional_layer_norm_options_ options = {
      .weight = given.weight, .bias = NN_NO_TENSOR_, .eps = given.eps, .normalized_shape = given.normalized_shape};
  return functional_norm(node_of(x), &options, false);
}

// The shape of a vector that has an element for each channel.
static Shape channels_of(Node *x) {
  if (checked_float(x)->shape.rank < 2 || is_dynamic(x->shape.dims[1]))
    REJECT("expected [batch, channels, ...] with a fixed number of channels, but got %s", text_of(x));
  return (Shape){1, {x->shape.dims[1]}};
}

// The channels stay split until the end, so that the weight and the bias join the norm's kernel.
static Node *normalise_groups(Node *x, int64_t groups, double eps, Node *weight, Node *bias) {
  enum { GROUP = 1, MEMBER = 2 };
  int64_t channels = x->shape.dims[1].size;
  if (channels % checked_size(groups, "the number of groups") != 0)
    REJECT("the %" PRId64 " channels of %s do not divide into %" PRId64 " groups", channels, text_of(x), groups);
  Shape split = split_dim(&x->shape, 1, groups, channels / groups);
  Bits others = bits_below(split.rank) & ~bit(GROUP) & ~bit(MEMBER);
  Shape of_weights = shape_without(&split, others);
  Node *y = normalise(reshape(x, &split), bits_below(split.rank) & ~bits_below(MEMBER), eps, true);
  weight = weight ? spread(reshape(weight, &of_weights), y, others) : NULL;
  bias = bias ? spread(reshape(bias, &of_weights), y, others) : NULL;
  return reshape(affine(y, weight, bias), &x->shape);
}

nn_tensor nn_group_norm_(nn_site_ site, const char *name, nn_tensor input, int64_t groups,
                         nn_group_norm_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Shape channels = channels_of(x);
  Node *weight = options.affine ? read_slot(filled_variable(name, "weight", &channels, ROLE_PARAMETER, 1)) : NULL;
  Node *bias = options.affine ? read_slot(filled_variable(name, "bias", &channels, ROLE_PARAMETER, 0)) : NULL;
  return end_call_as_is(normalise_groups(x, groups, options.eps, weight, bias));
}

nn_tensor nn_functional_group_norm_(nn_site_ site, nn_tensor input, int64_t groups,
                                    nn_functional_group_norm_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Shape channels = channels_of(x);
  Node *weight = given_weight(options.weight, &channels, "the weight"),
       *bias = given_weight(options.bias, &channels, "the bias");
  return end_call(normalise_groups(x, groups, options.eps, weight, bias));
}

typedef struct {
  Node *x;
  Bits dims;                                  // all but the channels
  Node *weight, *bias;                        // each may be NULL
  Slot *running_mean, *running_var, *batches; // likewise
  double eps, momentum;
} BatchNorm;

static BatchNorm batch_norm_of(const char *name, Node *x, const nn_batch_norm_options_ *options) {
  Shape channels = channels_of(x);
  check_between(options->momentum, 0, 1, ".momentum");
  BatchNorm norm = {.x = x, .dims = all_dims(x) & ~bit(1), .eps = options->eps, .momentum = options->momentum};
  if (options->affine) {
    norm.weight = affine_parameter(name, "weight", x, norm.dims, 1);
    norm.bias = affine_parameter(name, "bias", x, norm.dims, 0);
  }
  if (options->track_running_stats) {
    norm.running_mean = filled_variable(name, "running_mean", &channels, ROLE_STATE, 0);
    norm.running_var = filled_variable(name, "running_var", &channels, ROLE_STATE, 1);
    norm.batches =
        declare_variable(member_name(name, "num_batches_tracked"), TYPE_I64, &(Shape){0}, ROLE_STATE, &(bool){false});
  }
  return norm;
}

static Node *by_channel(const BatchNorm *norm, Node *vector) { return spread(vector, norm->x, norm->dims); }
static Node *weighted(const BatchNorm *norm, Node *factor) {
  return norm->weight ? multiply(factor, norm->weight) : factor;
}
static Node *biased(const BatchNorm *norm, Node *y) { return norm->bias ? add(y, by_channel(norm, norm->bias)) : y; }

// One value says nothing of a channel's variance, so a call that has no more leaves the statistics alone.
static void track_batch(const BatchNorm *norm, Moments moments, Node *zoom) {
  Node *mean = add(moments.pivot, moments.excess), *variance = moments.variance;
  if (zoom) {
    mean = divide(mean, zoom);
    variance = divide(divide(variance, zoom), zoom);
  }
  int64_t fewest = 1;
  FOR_EACH_BIT (d, norm->dims)
    fewest *= least_size(norm->x->shape.dims[d]);
  Node *count = count_along(&norm->x->shape, norm->dims), *freedom = subtract(count, real(1));
  Node *counts = fewest > 1 ? NULL : combine(OP_LT, real(0), freedom);
  Node *unbiased = multiply(variance, divide(count, combine(OP_MAX, freedom, real(1))));
  StatisticUpdate update = {.batch = moments.excess, .counts = counts, .keep = 1 - norm->momentum};
  update.slot = norm->running_mean, update.term = scale(mean, norm->momentum);
  update_statistic(update);
  update.slot = norm->running_var, update.term = scale(unbiased, norm->momentum);
  update_statistic(update);
  if (!norm->batches)
    return;
  update.slot = norm->batches, update.term = number(TYPE_I64, 1), update.keep = 1;
  update_statistic(update);
}

// Images go piece by piece, since a piece stays in the cache between its mean and its variance.
static Moments batch_moments(Node *x, Bits dims) {
  if (x->shape.rank <= 2)
    return moments_along(x, dims);
  int pieces = dim_of_pieces(&x->shape, dims);
  return pooled_moments(moments_along(x, dims & ~bit(pieces)), bit(dim_among_results(pieces, dims)));
}

// The weight goes in with the deviation, so that the gradient's two sums are those of the weight and the bias.
static Node *normalise_by_batch(const BatchNorm *norm) {
  Node *x = norm->x;
  if (element_count(&x->shape) == x->shape.dims[1].size)
    REJECT("the statistics of a batch need more than one value for each channel, but got %s", text_of(x));
  Node *zoom = zoom_for(x, norm->dims, norm->eps);
  x = zoom ? multiply(x, by_channel(norm, zoom)) : x;
  Moments moments = batch_moments(x, norm->dims);
  if (norm->running_mean)
    track_batch(norm, moments, zoom);
  Node *factor = inverse_deviation(moments.variance, norm->eps, zoom), *gain = weighted(norm, factor);
  Node *y = centre(x, moments, norm->dims, gain, norm->bias), *normal = centre(x, moments, norm->dims, factor, NULL);
  Node *differential = normal_differential(times_slope(x, by_channel(norm, gain)), normal, norm->dims, true);
  if (norm->weight)
    differential = add(differential, times_slope(by_channel(norm, norm->weight), normal));
  return with_differential(y, biased(norm, differential));
}

static Node *normalise_by_history(const BatchNorm *norm, Node *mean, Node *variance) {
  Node *centred = subtract(norm->x, by_channel(norm, mean));
  Node *gain = weighted(norm, inverse_deviation(variance, norm->eps, NULL));
  return biased(norm, multiply(centred, by_channel(norm, gain)));
}

nn_tensor nn_batch_norm_(nn_site_ site, const char *name, nn_tensor x, nn_batch_norm_options_ options) {
  begin_call(site);
  if (options.training == NN_ABSENT_)
    REJECT("say which statistics to use: .training = true for the batch's, or false for the running ones");
  BatchNorm norm = batch_norm_of(name, node_of(x), &options);
  if (options.training || !norm.running_mean)
    return end_call_as_is(normalise_by_batch(&norm));
  Node *mean = read_slot(norm.running_mean);
  return end_call_as_is(normalise_by_history(&norm, mean, read_slot(norm.running_var)));
}

static Slot *statistic_of(const Node *x, const char *what) {
  Slot *slot = note_of(x)->read_of;
  if (!slot || slot->variable->role != ROLE_STATE)
    REJECT("training updates %s, so it must be an f32 variable, as nn_state or nn_read gives it", what);
  return slot;
}

nn_tensor nn_functional_batch_norm_(nn_site_ site, nn_tensor input, nn_functional_batch_norm_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Shape channels = channels_of(x);
  check_between(options.momentum, 0, 1, ".momentum");
  BatchNorm norm = {.x = x, .dims = all_dims(x) & ~bit(1), .eps = options.eps, .momentum = options.momentum};
  Node *mean = given_weight(options.running_mean, &channels, ".running_mean");
  Node *variance = given_weight(options.running_var, &channels, ".running_var");
  norm.weight = given_weight(options.weight, &channels, "the weight");
  norm.bias = given_weight(options.bias, &channels, "the bias");
  if (!mean != !variance || (!mean && !options.training))
    REJECT("give both .running_mean and .running_var, or with .training = true neither");
  if (!options.training)
    return end_call(normalise_by_history(&norm, mean, variance));
  if (mean) {
    norm.running_mean = statistic_of(mean, ".running_mean");
    norm.running_var = statistic_of(variance, ".running_var");
  }
  return end_call(normalise_by_batch(&norm));
}
