// Losses. Each stays finite, with a right gradient, wherever PyTorch's does.
#include "dsl/compose.h"
#include "dsl/ops/indices.h"

// A mean divides by `total_weight`, or by the number of losses if that is NULL.
static nn_tensor end_loss(Node *losses, nn_reduction reduction, Node *total_weight) {
  switch (reduction) {
  case NN_MEAN:
    return end_call_as_is(total_weight ? divide(sum_all(losses), total_weight) : mean_along(losses, all_dims(losses)));
  case NN_SUM: return end_call_as_is(sum_all(losses));
  case NN_NONE: return end_call_as_is(losses);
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

// With c the error clamped to delta, the loss is c * (error - c / 2) on both sides, and its slope is c.
nn_tensor nn_huber_loss_(nn_site_ site, const nn_operand_ *operands, nn_huber_options_ options) {
  Node *error = begin_with_difference(site, operands);
  if (!(options.delta > 0))
    REJECT(".delta must be above 0, but is %g", options.delta);
  Node *slope = combine(OP_MIN, combine(OP_MAX, error, real(-options.delta)), real(options.delta));
  Node *value = detach(multiply(slope, subtract(error, scale(slope, 0.5))));
  return end_loss(build_ternary(current_graph(), OP_WITH_SLOPE, value, error, slope), options.reduction, NULL);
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
    REJECT("%s, %s, must broadcast to the shape of the logits, %s", name, text_of(weight), text_of(x));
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

// Logits, whose negative log-probabilities are log_total - shifted.
typedef struct {
  int dim;
  Node *logits, *peak, *shifted, *log_total;
  Node *weights; // of the classes, in the logits' shape, or NULL
  double smoothing;
} Classes;

static Classes classes_of(Node *logits, const nn_cross_entropy_options_ *options) {
  if (!is_float(logits->type) || logits->shape.rank == 0)
    REJECT("the logits must be f32 with a dimension of classes, but are %s %s", type_name(logits->type),
           text_of(logits));
  check_between(options->label_smoothing, 0, 1, ".label_smoothing");
  Classes classes = {.dim = logits->shape.rank > 1, .logits = logits, .smoothing = options->label_smoothing};
  classes.peak = reduce(OP_REDUCE_MAX, detach(logits), bit(classes.dim)); // no result depends on it
  classes.shifted = subtract(logits, spread(classes.peak, logits, bit(classes.dim)));
  classes.log_total = log_sum_exp(classes.shifted, bit(classes.dim));
  Node *weights = optional_node_of(options->weight);
  if (weights && !same_shape(&weights->shape, &(Shape){1, {logits->shape.dims[classes.dim]}}))
    REJECT(".weight, %s, must have one element for each class of %s", text_of(weights), text_of(logits));
  if (weights)
    classes.weights = spread(to_float(weights), logits, all_dims(logits) & ~bit(classes.dim));
  return classes;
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
  labels = guard_index(labels, classes->shifted->shape.dims[classes->dim], may_ignore ? &ignored : NULL);
  Node *weights = classes->weights ? pick(classes->weights, classes->dim, labels) : NULL;
  Node *chosen =
      subtract(pick(classes->logits, classes->dim, labels), classes->peak); // in the pass that finds the peak
  Node *losses = weighted(subtract(classes->log_total, chosen), weights);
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
static Node *constant_labels(nn_operand_ target, const Classes *classes, int64_t ignored) {
  Dim count = classes->shifted->shape.dims[classes->dim];
  int64_t label = integer_of(target, "a target that is no tensor");
  if ((label < 0 || label >= count.size) && label != ignored)
    REJECT("there is no class %" PRId64 " in the logits %s", label, text_of(classes->shifted));
  return build_constant(current_graph(), TYPE_I32, &classes->log_total->shape, (Scalar){.integer = label});
}

nn_tensor nn_cross_entropy_(nn_site_ site, const nn_operand_ *operands, nn_cross_entropy_options_ options) {
  begin_call(site);
  Node *logits = node_of_tensor_operand(operands[0]);
  Classes classes = classes_of(logits, &options);
  Node *target = operands[1].kind == NN_IS_TENSOR_ ? node_of(operands[1].tensor)
                                                   : constant_labels(operands[1], &classes, options.ignore_index);
  if (!same_shape(&target->shape, is_float(target->type) ? &logits->shape : &classes.log_total->shape))
    REJECT("for the logits %s, the target must be integer labels %s or f32 probabilities %s, but is %s %s",
           text_of(logits), text_of(classes.log_total), text_of(logits), type_name(target->type), text_of(target));
  if (!is_float(target->type))
    return against_labels(&classes, target, options.ignore_index, options.reduction);
  if (options.ignore_index >= 0)
    REJECT(".ignore_index needs integer labels, but the target holds probabilities");
  return against_probabilities(&classes, target, options.reduction);
}
