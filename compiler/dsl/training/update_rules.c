// The arithmetic of SGD, Adam and RMSprop.
#include "dsl/compose.h"
#include "dsl/training/optimizers.h"

#include <float.h>
#include <math.h>

// moment = keep * moment + x
static Node *decay_and_add(const Step *step, Slot *moment, double keep, Node *x) {
  Node *value = add(scale(read_slot(moment), keep), x);
  commit(step, moment, value);
  return value;
}

static Node *moving_average(const Step *step, Slot *moment, double keep, Node *x) {
  return decay_and_add(step, moment, keep, scale(x, 1 - keep));
}

// Squares of gradients. Those that underflow matter only beside a small eps. Then an element whose squares are all
// small is worked on at a larger scale, and stored at its own, as a denormal if need be.

// Powers of two for each element, or NULL beside a larger eps.
typedef struct {
  Node *in, *out;
} Zoom;

// An average loses up to FLT_MIN / (1 - keep) to flushing.
static bool hides_underflow(double eps, double keep) { return sqrt(FLT_MIN / (1 - keep)) < eps * FLT_EPSILON; }

static Zoom zoom_for(Node *gradient, Slot *largest_square, double eps, double keep) {
  if (hides_underflow(eps, keep))
    return (Zoom){0};
  Node *square_now = square(gradient), *size = add(read_slot(largest_square), square_now);
  Node *is_small = combine(OP_LT, size, real(0x1p-64)), *one = real(1);
  Node *in = choose(is_small, real(0x1p48), one), *out = choose(is_small, real(0x1p-48), one);
  return (Zoom){in, out};
}

static Node *zoom_in(Zoom zoom, Node *x) { return zoom.in ? multiply(x, zoom.in) : x; }

static Node *read_square(Zoom zoom, Slot *moment) {
  Node *stored = read_slot(moment);
  return zoom.in ? combine(OP_RESCALE, stored, square(zoom.in)) : stored;
}

static Node *commit_square(const Step *step, Zoom zoom, Slot *moment, Node *value) {
  commit(step, moment, zoom.out ? combine(OP_RESCALE, value, square(zoom.out)) : value);
  return value;
}

// The weight goes in before the second factor, as the square alone may overflow.
static Node *moving_square(const Step *step, Zoom zoom, Slot *moment, double keep, Node *gradient) {
  Node *x = zoom_in(zoom, gradient), *term = multiply(scale(x, 1 - keep), x);
  return commit_square(step, zoom, moment, add(scale(read_square(zoom, moment), keep), term));
}

static Node *root_of(Zoom zoom, Node *power) {
  Node *root = apply(OP_SQRT, power);
  return zoom.out ? multiply(root, zoom.out) : root;
}

// eps * correction, which must not be flushed: a gradient of 0 would then give 0 / 0.
static Node *corrected_eps(double eps, Node *correction) {
  Node *corrected = scale(correction, eps);
  return eps ? combine(OP_MAX, corrected, real(FLT_MIN)) : corrected;
}

// The rules

static Node *gradient_with_decay(const Update *update) {
  return update->decay ? add(update->gradient, scale(read_slot(update->parameter), update->decay)) : update->gradient;
}

static void descend(const Step *step, Slot *parameter, Node *from, Node *rate, Node *direction) {
  commit(step, parameter, add(from, multiply(apply(OP_NEG, rate), direction)));
}

static void check_decay_rate(double value, const char *option) {
  if (!(value >= 0 && value < 1))
    REJECT("%s must be at least 0 and below 1, but is %g", option, value);
}

void nn_sgd_(nn_site_ site, const char *name, nn_tensor loss, nn_sgd_options_ options) {
  Step step = begin_step(site, name, loss, SETTINGS_OF(options), 1e-3);
  check_not_negative(options.momentum, ".momentum");
  check_between(options.dampening, 0, 1, ".dampening");
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    REJECT(".nesterov needs a .momentum above 0, and no .dampening");
  Node *admitted = NULL; // the first gradient enters whole
  if (options.dampening) {
    Node *is_first = combine(OP_EQ, step.count, real(1)), *whole = real(1);
    admitted = choose(is_first, whole, real(1 - options.dampening));
  }
  FOR_EACH (update, step.updates) {
    Node *direction = gradient_with_decay(&update);
    if (options.momentum) {
      Node *push = admitted ? multiply(direction, admitted) : direction;
      Node *velocity = decay_and_add(&step, moment_of(&step, &update, MOMENTUM_BUFFER), options.momentum, push);
      direction = options.nesterov ? add(direction, scale(velocity, options.momentum)) : velocity;
    }
    descend(&step, update.parameter, read_slot(update.parameter), step.rate, direction);
  }
}

// 1 - beta^count. Subtracting would cancel most digits in the first steps; 1 - e^-a = 2t / (1 + t) for t = tanh(a / 2).
static Node *bias_correction(double beta, Node *count) {
  if (beta == 0)
    return real(1);
  Node *t = apply(OP_TANH, scale(count, -log(beta) / 2)), *twice = scale(t, 2);
  return divide(twice, add(t, real(1)));
}

// The corrections move from m / c1 / (sqrt(v / c2) + eps) into the rate and eps.
static void adam(const Step *step, const nn_adam_options_ *options, bool decoupled_decay) {
  check_decay_rate(options->beta1, ".beta1");
  check_decay_rate(options->beta2, ".beta2");
  check_not_negative(options->eps, ".eps");
  Node *first = bias_correction(options->beta1, step->count);
  Node *second = apply(OP_SQRT, bias_correction(options->beta2, step->count));
  Node *rate = multiply(step->rate, divide(second, first)), *eps = corrected_eps(options->eps, second);
  FOR_EACH (update, step->updates) {
    Node *gradient = decoupled_decay ? update.gradient : gradient_with_decay(&update);
    Node *mean = moving_average(step, moment_of(step, &update, EXP_AVG), options->beta1, gradient);
    Slot *squares = moment_of(step, &update, EXP_AVG_SQ);
    Slot *peak = options->amsgrad ? moment_of(step, &update, MAX_EXP_AVG_SQ) : NULL;
    Zoom zoom = zoom_for(gradient, peak ? peak : squares, options->eps, options->beta2);
    Node *power = moving_square(step, zoom, squares, options->beta2, gradient);
    if (peak)
      power = commit_square(step, zoom, peak, combine(OP_MAX, read_square(zoom, peak), power));
    Node *from = read_slot(update.parameter);
    if (decoupled_decay && update.decay)
      from = multiply(from, add(scale(step->rate, -update.decay), real(1)));
    descend(step, update.parameter, from, rate, divide(mean, add(root_of(zoom, power), eps)));
  }
}

void nn_adam_(nn_site_ site, const char *name, nn_tensor loss, nn_adam_options_ options) {
  Step step = begin_step(site, name, loss, SETTINGS_OF(options), 1e-3);
  adam(&step, &options, false);
}

void nn_adamw_(nn_site_ site, const char *name, nn_tensor loss, nn_adam_options_ options) {
  Step step = begin_step(site, name, loss, SETTINGS_OF(options), 1e-3);
  adam(&step, &options, true);
}

void nn_rmsprop_(nn_site_ site, const char *name, nn_tensor loss, nn_rmsprop_options_ options) {
  Step step = begin_step(site, name, loss, SETTINGS_OF(options), 1e-2);
  check_decay_rate(options.alpha, ".alpha");
  check_not_negative(options.eps, ".eps");
  check_not_negative(options.momentum, ".momentum");
  Node *eps = corrected_eps(options.eps, real(1));
  FOR_EACH (update, step.updates) {
    Node *gradient = gradient_with_decay(&update);
    Slot *squares = moment_of(&step, &update, SQUARE_AVG);
    Zoom zoom = zoom_for(gradient, squares, options.eps, options.alpha);
    Node *power = moving_square(&step, zoom, squares, options.alpha, gradient);
    if (options.centered) { // rounding can take the variance of a steady gradient below 0
      Node *mean = moving_average(&step, moment_of(&step, &update, GRAD_AVG), options.alpha, gradient);
      power = apply(OP_RELU, subtract(power, square(zoom_in(zoom, mean))));
    }
    Node *direction = divide(gradient, add(root_of(zoom, power), eps));
    if (options.momentum)
      direction = decay_and_add(&step, moment_of(&step, &update, MOMENTUM_BUFFER), options.momentum, direction);
    descend(&step, update.parameter, read_slot(update.parameter), step.rate, direction);
  }
}
