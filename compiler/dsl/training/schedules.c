// Factors for a learning rate. Each is 1 outside its own range of steps, or stays where it ended, so they multiply.
#include "dsl/compose.h"

#include <math.h>

// How much of so many steps is done, from 0 to 1.
static Node *progress(Node *done, int64_t steps) {
  Node *fraction = divide(apply(OP_RELU, done), real((double)steps));
  return combine(OP_MIN, fraction, real(1));
}

nn_tensor nn_warmup_(nn_site_ site, nn_tensor step, int64_t steps) {
  begin_call(site);
  if (steps < 0)
    REJECT("the number of steps must not be negative, but is %" PRId64, steps);
  Node *before = to_float(node_of(step));
  return end_call_as_is(progress(add(before, real(1)), max_of(steps, 1)));
}

// (1 + cos a) / 2 as sin^2((pi - a) / 2), which keeps its digits near the end and reaches 0.
nn_tensor nn_cosine_decay_(nn_site_ site, nn_tensor step, int64_t steps, nn_cosine_decay_options_ options) {
  begin_call(site);
  if (steps < 1)
    REJECT("the number of steps must be at least 1, but is %" PRId64, steps);
  check_between(options.end_factor, 0, 1, ".end_factor");
  Node *done = progress(to_float(node_of(step)), steps);
  Node *left = square(apply(OP_SIN, scale(subtract(real(1), done), M_PI_2)));
  left = scale(left, 1 - options.end_factor);
  return end_call_as_is(add(left, real(options.end_factor)));
}
