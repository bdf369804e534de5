// Losses and optimizers, with random options.
#include "dsl/training/objective.h"
#include "model.h"

#include <math.h>

static nn_tensor weights_like(Model *m, const Shape *shape) {
  return one_in(m->g, 3) ? nn_add(nn_abs(new_input(m, NN_F32, shape)), 0.5) : NN_NO_TENSOR_;
}

static nn_tensor classification_loss(Model *m, nn_tensor x, nn_reduction reduction) {
  Shape labels = shape_without(shape_at(x), bit(1));
  nn_tensor weights = weights_like(m, &(Shape){1, {shape_at(x)->dims[1]}});
  double smoothing = ONE_OF(m->g, double, 0, 0, 0.1);
  if (one_in(m->g, 6)) {
    nn_tensor classes = new_indices(m, &labels, nn_size(x, 1));
    return nn_nll_loss(nn_log_softmax(x, 1), classes, .weight = weights, .reduction = reduction);
  }
  nn_tensor target =
      one_in(m->g, 5) ? nn_softmax(new_input(m, NN_F32, shape_at(x)), 1) : new_indices(m, &labels, nn_size(x, 1));
  return nn_cross_entropy(x, target, .weight = weights, .reduction = reduction, .label_smoothing = smoothing);
}

static nn_tensor any_losses(Model *m, nn_tensor x, nn_reduction reduction) {
  if (rank_of(x) > 1 && !is_dynamic(shape_at(x)->dims[1]) && one_in(m->g, 3))
    return classification_loss(m, x, reduction);
  nn_tensor target = new_input(m, NN_F32, shape_at(x));
  switch (below(m->g, 8)) {
  case 0: return nn_l1_loss(x, target, .reduction = reduction);
  case 1: return nn_huber_loss(x, target, .reduction = reduction, .delta = 0.7);
  case 2:
    return nn_bce_with_logits(x, nn_sigmoid(target), .reduction = reduction,
                              .pos_weight = weights_like(m, shape_at(x)));
  case 3: return nn_smooth_l1_loss(x, target, .reduction = reduction, .beta = 0.7);
  case 4: return nn_binary_cross_entropy(nn_sigmoid(nn_tanh(x)), nn_sigmoid(target), .reduction = reduction);
  case 5: return nn_kl_div(nn_logsigmoid(x), nn_sigmoid(target), .reduction = reduction);
  default: return nn_mse_loss(x, target, .reduction = reduction);
  }
}

nn_tensor loss_of(Model *m, nn_tensor x) {
  nn_reduction reduction = ONE_OF(m->g, nn_reduction, NN_MEAN, NN_MEAN, NN_MEAN, NN_SUM, NN_NONE);
  nn_tensor loss = any_losses(m, x, reduction);
  if (reduction == NN_SUM)
    return nn_div(loss, element_count(shape_at(x)));
  return reduction == NN_NONE ? nn_mean(loss) : loss;
}

static nn_tensor any_schedule(Generator *g, const char *name) {
  if (!one_in(g, 5))
    return NN_NO_TENSOR_;
  nn_tensor step = nn_read(nn_name("%s.step", name));
  return one_in(g, 2) ? nn_warmup(step, 2) : nn_cosine_decay(step, 2, .end_factor = 0.3);
}

static bool can_accumulate(nn_tensor loss) {
  Formula formula = formula_of_loss(node_of(loss), FOR_ACCUMULATION);
  int64_t passes = 0;
  FOR_EACH (total, formula.totals)
    passes += element_count(&total.value->shape) * (total.rule == COMBINE_CO_MOMENT ? 3 : 1);
  return !formula.sized_at && passes <= MOST_BACKWARD_PASSES;
}

// The rates are high, since an error in an update shows only above the rounding of its parameter.
static void add_optimizer(Generator *g, const char *name, nn_tensor loss, const char *params) {
  double clip = one_in(g, 4) ? 0.5 : INFINITY, momentum = one_in(g, 2) ? 0.8 : 0;
  nn_tensor decay = one_in(g, 3) ? any_setting(g, 0.1) : NN_NO_TENSOR_;
  bool maximize = one_in(g, 8), is_variant = one_in(g, 4);
  const char *exempt = one_in(g, 4) ? "part0.*" : NULL;
  int calls = one_in(g, 6) && can_accumulate(loss) ? 2 : 1;
  nn_tensor schedule = any_schedule(g, name);
  int algorithm = below(g, 8);
  nn_tensor keep = algorithm < 4 ? any_setting(g, 0.8) : NN_NO_TENSOR_;
  if (one_in(g, 4))
    add_groups(g, name, params, algorithm < 2);
  if (calls == 1 && one_in(g, 6))
    give_gradients(g, name, params, loss);
#define OPTIONS                                                                                                        \
  .params = params, .weight_decay = decay, .no_decay = exempt, .clip_norm = clip, .maximize = maximize,                \
  .lr_scale = schedule, .accumulate = calls
  switch (algorithm) {
  case 0: nn_adam(name, loss, .lr = 0.05, .beta1 = keep, .amsgrad = is_variant, OPTIONS); break;
  case 1: nn_adamw(name, loss, .lr = 0.05, .beta2 = keep, .amsgrad = is_variant, OPTIONS); break;
  case 2:
    nn_rmsprop(name, loss, .lr = 0.01, .alpha = keep, .momentum = momentum, .centered = is_variant, OPTIONS);
    break;
  case 3:
    nn_sgd(name, loss, .lr = 0.2, .momentum = keep, .dampening = is_variant ? 0 : 0.5, .nesterov = is_variant, OPTIONS);
    break;
  default: nn_sgd(name, loss, .lr = 0.5, OPTIONS); break;
  }
#undef OPTIONS
}

void train(Model *m, nn_tensor loss, int scopes) {
  int first = 0;
  if (scopes > 1 && one_in(m->g, 2))
    nn_freeze(nn_name("part%d.*", first++));
  for (int scope = first; scope < scopes; scope++)
    add_optimizer(m->g, nn_name("opt%d", scope), loss, scopes - first > 1 ? nn_name("part%d.*", scope) : NULL);
  if (one_in(m->g, 10))
    nn_ema("average", m->scope, 0.25);
  nn_optional("*");
  nn_ignore_keys("unused.*");
}
