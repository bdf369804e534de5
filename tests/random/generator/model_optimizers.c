// What may go with an optimizer: settings that are tensors, parameter groups, and gradients of the model's own.
#include "model.h"

nn_tensor any_setting(Generator *g, double value) {
  if (!one_in(g, 4))
    return (nn_tensor){.nn_number_ = value};
  nn_tensor ticks = nn_state("ticks", nn_zeros());
  if (!recorder.function.loop)
    nn_assign("ticks", nn_add(ticks, 1));
  return nn_mul(nn_sub(1, nn_div(0.25, nn_add(ticks, 1))), value);
}

void add_groups(Generator *g, const char *optimizer, const char *params, bool has_betas) {
  nn_parameters all = nn_named_parameters(params ? params : "part*", .trainable = true);
  for (int i = 0; i < all.count; i++) {
    const char *name = nn_name("group%d", i);
    switch (below(g, has_betas ? 5 : 4)) {
    case 0: nn_param_group(optimizer, name, all.names[i], .lr = any_setting(g, 0.03), .weight_decay = 0); break;
    case 1: nn_param_group(optimizer, name, all.names[i], .lr_scale = 0.5, .weight_decay = any_setting(g, 0.3)); break;
    case 2: nn_param_group(optimizer, name, all.names[i], .maximize = true); break;
    case 4: nn_param_group(optimizer, name, all.names[i], .beta1 = any_setting(g, 0.5), .beta2 = 0.9); break;
    default: break;
    }
  }
}

void give_gradients(Generator *g, const char *optimizer, const char *params, nn_tensor loss) {
  nn_parameters all = nn_named_parameters(params ? params : "part*", .trainable = true);
  nn_tensor *gradients = nn_grads(loss, all, .optimizer = optimizer);
  for (int i = 0; i < all.count; i++) {
    nn_tensor gradient = gradients[i];
    switch (below(g, 4)) {
    case 0: nn_set_grad(all.names[i], nn_clamp(gradient, -0.1, 0.1)); break;
    case 1: nn_set_grad(all.names[i], nn_div(gradient, nn_sqrt(nn_add(nn_sum(nn_square(gradient)), 1)))); break;
    case 2: nn_set_grad(all.names[i], nn_add(gradient, nn_mul(all.values[i], 0.1))); break;
    default: break;
    }
  }
}
