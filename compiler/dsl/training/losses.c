// Losses. Each stays finite, with a right gradient, wherever PyTorch's does.
#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/ops/indices.h"

#include <float.h>

// A mean divides by `total_weight`, or by the number of losses if that is NULL.
static nn_tensor end_loss(Node *losses, nn_reduction reduction, Node *total_weight) {
  switch (reduction) {
  case NN_MEAN:
    return end_call_as_is(total_weight ? divide(sum_all(losses), total_weight) : mean_along(losses, all_dims(losses)));
  case NN_SUM: return end_call_as_is(sum_all(losses));
  case NN_NONE: return end_call_as_is(losses);
  case NN_BATCHMEAN: REJECT("NN_BATCHMEAN is only for nn_kl_div; use NN_MEAN, NN_SUM or NN_NONE");
  }
  REJECT(".reduction must be NN_MEAN, NN_SUM or NN_NONE, but is %d", (int)reduction);
}

typedef struct {
  Node *x, *target;
} Pair;

// Broadcasting [n, 1] with [n] would compare every prediction with every target, which nobody means.
static Pair begin_comparison(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  node_of_tensor_operand(operands[0]);
  Node *nodes[2];
  promote_operands(operands, 2, TYPE_F32, nodes);
  const Shape *shape = &nodes[0]->shape, *target = &nodes[1]->shape;
  if (!broadcasts_to(target, shape) && !broadcasts_to(shape, target))
    REJECT("the input %s and the target %s must have one shape, or one must broadcast to the other's",
           text_of_shape(shape), text_of_shape(target));
  Shape common = broadcast_shapes(shape, target);
  Node *x = build_broadcast(current_graph(), nodes[0], &common);
  return (Pair){x, build_broadcast(current_graph(), nodes[1], &common)};
}

static Node *begin_with_difference(nn_site_ site, const nn_operand_ *operands) {
  Pair pair = begin_comparison(site, operands);
  return subtract(pair.x, pair.target);
}

nn_tensor nn_mse_loss_(nn_site_ site, const nn_operand_ *operands, nn_loss_options_ options) {
  return end_loss(square(begin_with_difference(site, operands)), options.reduction, NULL);
}

nn_tensor nn_l1_loss_(nn_site_ site, const nn_operand_ *operands, nn_loss_options_ options) {
  return end_loss(apply(OP_ABS, begin_with_difference(site, operands)), options.reduction, NULL);
}

// With c the error clamped to delta, the loss is c * (error - c / 2) on both sides, and its slope is c. The slope
// is divided by the unit first, so that a tiny delta does not make the product underflow.
static Node *huber(Node *error, double delta, double unit) {
  Node *clamped = combine(OP_MIN, combine(OP_MAX, error, real(-delta)), real(delta));
  Node *slope = unit == 1 ? clamped : divide(clamped, real(unit));
  return with_slope(multiply(slope, subtract(error, scale(clamped, 0.5))), error, slope);
}

nn_tensor nn_huber_loss_(nn_site_ site, const nn_operand_ *operands, nn_huber_options_ options) {
  Node *error = begin_with_difference(site, operands);
  if (!(options.delta > 0))
    REJECT(".delta must be above 0, but is %g", options.delta);
  return end_loss(huber(error, options.delta, 1), options.reduction, NULL);
}

nn_tensor nn_smooth_l1_loss_(nn_site_ site, const nn_operand_ *operands, nn_smooth_l1_options_ options) {
  Node *error = begin_with_difference(site, operands);
  check_not_negative(options.beta, ".beta");
  if (options.beta < FLT_MIN)
    return end_loss(apply(OP_ABS, error), options.reduction, NULL);
  return end_loss(huber(error, options.beta, options.beta), options.reduction, NULL);
}

// A target of 0 adds nothing, though its logarithm is infinite.
nn_tensor nn_kl_div_(nn_site_ site, const nn_operand_ *operands, nn_kl_div_options_ options) {
  Pair pair = begin_comparison(site, operands);
  Node *probability = options.log_target ? apply(OP_EXP, pair.target) : pair.target;
  Node *logarithm =
      options.log_target ? pair.target : apply(OP_LOG, choose(is_zero(pair.target), real(1), pair.target));
  Node *losses = multiply(probability, subtract(logarithm, pair.x));
  if (options.reduction != NN_BATCHMEAN)
    return end_loss(losses, options.reduction, NULL);
  return end_loss(reduce(OP_REDUCE_SUM, losses, all_dims(losses) & ~bit(0)), NN_MEAN, NULL);
}

// softplus(x) - x * target, with the large terms cancelling before the small one is added.
static Node *binary_cross_entropy(Node *x, Node *target) {
  Node *matched = multiply(x, target), *linear = subtract(apply(OP_RELU, x), matched);
  Node *value = detach(add(linear, softplus_excess(x)));
  value = build_ternary(current_graph(), OP_WITH_SLOPE, value, x, subtract(apply(OP_SIGMOID, x), target));
  return build_ternary(current_graph(), OP_WITH_SLOPE, value, target, apply(OP_NEG, x));
}

static Node *optional_weight(nn_tensor option, const Node *x, const char *name) {
  Node *weight = optional_node_of(option);
  if (weight && !broadcasts_to(&weight->shape, &x->shape))
    REJECT("%s, %s, must broadcast to the shape of the input, %s", name, text_of(weight), text_of(x));
  return weight ? to_float(weight) : NULL;
}

static Node *weighted(Node *x, Node *weight) { return weight ? multiply(x, weight) : x; }

nn_tensor nn_bce_with_logits_(nn_site_ site, const nn_operand_ *operands, nn_bce_options_ options) {
  Pair pair = begin_comparison(site, operands);
  Node *weight = optional_weight(options.weight, pair.x, ".weight");
  Node *positive_weight = optional_weight(options.pos_weight, pair.x, ".pos_weight");
  if (!positive_weight)
    return end_loss(weighted(binary_cross_entropy(pair.x, pair.target), weight), options.reduction, NULL);
  Node *if_negative = softplus(pair.x), *if_positive = multiply(softplus(apply(OP_NEG, pair.x)), positive_weight);
  Node *positive_part = multiply(pair.target, if_positive);
  Node *losses = add(multiply(subtract(real(1), pair.target), if_negative), positive_part);
  return end_loss(weighted(losses, weight), options.reduction, NULL);
}

static Node *is_no_probability(Node *x) {
  Node *is_negative = combine(OP_LT, x, real(0));
  return either(is_negative, combine(OP_LT, real(1), x));
}

// As in PyTorch, a logarithm is at least -100, and the divisor of the slope at least 1e-12.
nn_tensor nn_binary_cross_entropy_(nn_site_ site, const nn_operand_ *operands, nn_weighted_loss_options_ options) {
  Pair pair = begin_comparison(site, operands);
  Node *x = pair.x, *target = pair.target, *weight = optional_weight(options.weight, x, ".weight");
  report_fault(is_no_probability(x), "an input is not from 0 to 1; for logits, use nn_bce_with_logits");
  report_fault(is_no_probability(target), "a target is not from 0 to 1");
  Node *of_positive = combine(OP_MAX, apply(OP_LOG, x), real(-100));
  Node *of_negative = combine(OP_MAX, apply(OP_LOG1P, apply(OP_NEG, x)), real(-100));
  Node *positive_part = multiply(target, of_positive);
  Node *value = subtract(multiply(subtract(target, real(1)), of_negative), positive_part);
  Node *variance = combine(OP_MAX, multiply(x, subtract(real(1), x)), real(1e-12));
  value = with_slope(value, x, divide(subtract(x, target), variance));
  value = build_ternary(current_graph(), OP_WITH_SLOPE, value, target, subtract(of_negative, of_positive));
  return end_loss(weighted(value, weight), options.reduction, NULL);
}

// Logits, whose negative log-probabilities are log_total - shifted. Without a peak, they are log-probabilities.
typedef struct {
  int dim;
  Shape examples;
  Node *logits, *peak, *shifted, *log_total;
  Node *weights; // of the classes, in the logits' shape, or NULL
  double smoothing;
} Classes;

static Classes classes_of(Node *logits, nn_tensor weight, const char *what) {
  if (!is_float(logits->type) || logits->shape.rank == 0)
    REJECT("the %s must be f32 with a dimension of classes, but are %s %s", what, type_name(logits->type),
           text_of(logits));
  Classes classes = {.dim = logits->shape.rank > 1, .logits = logits};
  classes.examples = shape_without(&logits->shape, bit(classes.dim));
  Node *weights = optional_node_of(weight);
  if (weights && !same_shape(&weights->shape, &(Shape){1, {logits->shape.dims[classes.dim]}}))
    REJECT(".weight, %s, must have one element for each class of %s", text_of(weights), text_of(logits));
  if (weights)
    classes.weights = spread_along(to_float(weights), logits, classes.dim);
  return classes;
}

static void normalise(Classes *classes) {
  Node *logits = classes->logits;
  classes->peak = reduce(OP_REDUCE_MAX, detach(logits), bit(classes->dim)); // no result depends on it
  classes->shifted = subtract(logits, spread(classes->peak, logits, bit(classes->dim)));
  classes->log_total = log_sum_exp(classes->shifted, bit(classes->dim));
}

// The sum over the classes of probability * weight * -log(softmax).
static Node *expected_surprise(const Classes *classes, Node *probabilities) {
  Node *surprise = subtract(spread(classes->log_total, classes->shifted, bit(classes->dim)), classes->shifted);
  return reduce(OP_REDUCE_SUM, multiply(weighted(surprise, classes->weights), probabilities), bit(classes->dim));
}

// What label smoothing gives to each class.
static Node *smoothing_share(const Classes *classes) {
  Node *count = count_along(&classes->shifted->shape, bit(classes->dim));
  return divide(real(classes->smoothing), count);
}

static nn_tensor against_probabilities(const Classes *classes, Node *target, nn_reduction reduction) {
  if (classes->smoothing > 0) {
    Node *share = smoothing_share(classes);
    target = add(scale(target, 1 - classes->smoothing), share);
  }
  return end_loss(expected_surprise(classes, target), reduction, NULL);
}

static nn_tensor against_labels(const Classes *classes, Node *labels, int64_t ignored, nn_reduction reduction) {
  if (ignored != (int32_t)ignored)
    REJECT(".ignore_index must fit an i32, but is %" PRId64, ignored);
  bool may_ignore = may_contain(labels, ignored);
  labels = guard_index(labels, classes->logits->shape.dims[classes->dim], may_ignore ? &ignored : NULL);
  Node *weights = classes->weights ? pick(classes->weights, classes->dim, labels) : NULL;
  Node *chosen = pick(classes->logits, classes->dim, labels); // in the pass that finds the peak
  Node *losses = classes->peak ? subtract(classes->log_total, subtract(chosen, classes->peak)) : apply(OP_NEG, chosen);
  losses = weighted(losses, weights);
  if (classes->smoothing > 0) {
    Node *smoothed = expected_surprise(classes, smoothing_share(classes));
    losses = add(scale(losses, 1 - classes->smoothing), smoothed);
  }
  if (may_ignore) {
    Node *counts = combine(OP_NE, labels, number(TYPE_I32, (double)ignored));
    losses = choose(counts, losses, real(0));
    weights = weights ? choose(counts, weights, real(0)) : to_float(counts);
  }
  return end_loss(losses, reduction, weights ? sum_all(weights) : NULL);
}

// A number is the class of every example.
static Node *target_of(nn_operand_ target, const Classes *classes, int64_t ignored) {
  if (target.kind == NN_IS_TENSOR_)
    return node_of(target.tensor);
  Dim count = classes->logits->shape.dims[classes->dim];
  int64_t label = integer_of(target, "a target that is no tensor");
  if ((label < 0 || label >= count.size) && label != ignored)
    REJECT("there is no class %" PRId64 " in the logits %s", label, text_of(classes->logits));
  return build_constant(current_graph(), TYPE_I32, &classes->examples, (Scalar){.integer = label});
}

nn_tensor nn_cross_entropy_(nn_site_ site, const nn_operand_ *operands, nn_cross_entropy_options_ options) {
  begin_call(site);
  Node *logits = node_of_tensor_operand(operands[0]);
  Classes classes = classes_of(logits, options.weight, "logits");
  check_between(options.label_smoothing, 0, 1, ".label_smoothing");
  classes.smoothing = options.label_smoothing;
  normalise(&classes);
  Node *target = target_of(operands[1], &classes, options.ignore_index);
  if (!same_shape(&target->shape, is_float(target->type) ? &logits->shape : &classes.log_total->shape))
    REJECT("for the logits %s, the target must be integer labels %s or f32 probabilities %s, but is %s %s",
           text_of(logits), text_of(classes.log_total), text_of(logits), type_name(target->type), text_of(target));
  if (!is_float(target->type))
    return against_labels(&classes, target, options.ignore_index, options.reduction);
  if (options.ignore_index >= 0)
    REJECT(".ignore_index needs integer labels, but the target holds probabilities");
  return against_probabilities(&classes, target, options.reduction);
}

nn_tensor nn_nll_loss_(nn_site_ site, const nn_operand_ *operands, nn_nll_options_ options) {
  begin_call(site);
  Classes classes = classes_of(node_of_tensor_operand(operands[0]), options.weight, "log-probabilities");
  Node *target = target_of(operands[1], &classes, options.ignore_index);
  if (is_float(target->type) || !same_shape(&target->shape, &classes.examples))
    REJECT("for the log-probabilities %s, the target must be integer labels %s, but is %s %s", text_of(classes.logits),
           text_of_shape(&classes.examples), type_name(target->type), text_of(target));
  return against_labels(&classes, target, options.ignore_index, options.reduction);
}
