// Layer, RMS and batch norm. Each states its derivative, so that the gradient is two independent sums and a map:
//
//   dx = (dy - mean(dy) - normal * mean(dy * normal)) / deviation
#include "dsl/layers/layers.h"
#include "dsl/layers/statistics.h"
#include "dsl/ops/moments.h"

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
  feature_dim(x);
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

typedef struct {
  Node *x;
  Bits dims;                                  // all but the channels
  Node *weight, *bias;                        // NULL without .affine
  Slot *running_mean, *running_var, *batches; // NULL without .track_running_stats
  double eps, momentum;
} BatchNorm;

static BatchNorm batch_norm_of(const char *name, Node *x, const nn_batch_norm_options_ *options) {
  if (checked_float(x)->shape.rank < 2 || is_dynamic(x->shape.dims[1]))
    REJECT("expected [batch, channels, ...] with a fixed number of channels, but got %s", text_of(x));
  check_between(options->momentum, 0, 1, ".momentum");
  BatchNorm norm = {.x = x, .dims = all_dims(x) & ~bit(1), .eps = options->eps, .momentum = options->momentum};
  if (options->affine) {
    norm.weight = affine_parameter(name, "weight", x, norm.dims, 1);
    norm.bias = affine_parameter(name, "bias", x, norm.dims, 0);
  }
  if (options->track_running_stats) {
    Shape channels = {1, {x->shape.dims[1]}};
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
  update.slot = norm->batches, update.term = number(TYPE_I64, 1), update.keep = 1;
  update_statistic(update);
}

// Images go line by line, since a line stays in the cache between its mean and its variance.
static Moments batch_moments(Node *x, Bits dims) {
  enum { LINES = 2 };
  if (x->shape.rank <= LINES)
    return moments_along(x, dims);
  return pooled_moments(moments_along(x, dims & ~bit(LINES)), bit(1)); // of [channels, lines]
}

// The weight goes in with the deviation, so that the gradient's two sums are those of the weight and the bias.
static Node *normalise_by_batch(const BatchNorm *norm) {
  Node *x = norm->x;
  if (element_count(&x->shape) == x->shape.dims[1].size)
    REJECT("the statistics of a batch need more than one value for each channel, but got %s", text_of(x));
  Node *zoom = zoom_for(x, norm->dims, norm->eps);
  x = zoom ? multiply(x, by_channel(norm, zoom)) : x;
  Moments moments = batch_moments(x, norm->dims);
  if (norm->batches)
    track_batch(norm, moments, zoom);
  Node *factor = inverse_deviation(moments.variance, norm->eps, zoom), *gain = weighted(norm, factor);
  Node *y = centre(x, moments, norm->dims, gain, norm->bias), *normal = centre(x, moments, norm->dims, factor, NULL);
  Node *differential = normal_differential(times_slope(x, by_channel(norm, gain)), normal, norm->dims, true);
  if (norm->weight)
    differential = add(differential, times_slope(by_channel(norm, norm->weight), normal));
  return with_differential(y, biased(norm, differential));
}

static Node *normalise_by_history(const BatchNorm *norm) {
  Node *centred = subtract(norm->x, by_channel(norm, read_slot(norm->running_mean)));
  Node *gain = weighted(norm, inverse_deviation(read_slot(norm->running_var), norm->eps, NULL));
  return biased(norm, multiply(centred, by_channel(norm, gain)));
}

nn_tensor nn_batch_norm_(nn_site_ site, const char *name, nn_tensor x, nn_batch_norm_options_ options) {
  begin_call(site);
  if (options.training == NN_ABSENT_)
    REJECT("say which statistics to use: .training = true for the batch's, or false for the running ones");
  BatchNorm norm = batch_norm_of(name, node_of(x), &options);
  return end_call_as_is(options.training || !norm.batches ? normalise_by_batch(&norm) : normalise_by_history(&norm));
}
