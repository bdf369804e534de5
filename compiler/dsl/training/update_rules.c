// The arithmetic of SGD, Adam, sparse Adam and RMSprop.
#include "dsl/compose.h"
#include "dsl/training/optimizers.h"
#include "graph/sparse.h"

#include <float.h>
#include <math.h>

// moment = keep * moment + (1 - keep) * x
static Node *moving_average(const Step *step, Slot *moment, Setting keep, Node *x) {
  Node *term = multiply(x, complement_of(keep)), *value = add(multiply(read_slot(moment), keep.value), term);
  commit(step, moment, value);
  return value;
}

// buffer = momentum * buffer + push. As in PyTorch, a momentum that has been set to 0 leaves the buffer alone.
static Node *with_momentum(const Step *step, const Update *update, Setting momentum, Node *push) {
  Slot *buffer = moment_of(step, update, MOMENTUM_BUFFER);
  Node *before = read_slot(buffer), *value = add(multiply(before, momentum.value), push);
  commit(step, buffer, choose(is_zero(momentum.value), before, value));
  return value;
}

// Squares of gradients. Those that underflow matter only beside a small eps. Then an element whose squares are all
// small is worked on at a larger scale, and stored at its own, as a denormal if need be.

// Powers of two for each element, or NULL beside a larger eps.
typedef struct {
  Node *in, *out;
} Zoom;

// An average loses up to FLT_MIN / (1 - keep) to flushing. A keep that is set to more than was allowed for here costs
// at most 130 ulps of eps.
static bool hides_underflow(double eps, Setting keep) {
  return sqrt(FLT_MIN / (1 - fmax(keep.start, 0.999))) < eps * FLT_EPSILON;
}

static Zoom zoom_for(Node *gradient, Node *largest_square, double eps, Setting keep) {
  if (hides_underflow(eps, keep))
    return (Zoom){0};
  Node *square_now = square(gradient), *size = add(largest_square, square_now);
  Node *is_small = combine(OP_LT, size, real(0x1p-64)), *one = real(1);
  Node *in = choose(is_small, real(0x1p48), one), *out = choose(is_small, real(0x1p-48), one);
  return (Zoom){in, out};
}

static Node *zoom_in(Zoom zoom, Node *x) { return zoom.in ? multiply(x, zoom.in) : x; }

// `factor` is one of a zoom's two.
static Node *rescale_square(Node *x, Node *factor) { return factor ? combine(OP_RESCALE, x, square(factor)) : x; }

static Node *read_square(Zoom zoom, Slot *moment) { return rescale_square(read_slot(moment), zoom.in); }

static Node *commit_square(const Step *step, Zoom zoom, Slot *moment, Node *value) {
  commit(step, moment, rescale_square(value, zoom.out));
  return value;
}

// The weight goes in before the second factor, as the square alone may overflow.
static Node *next_square(Zoom zoom, Node *stored, Setting keep, Node *gradient) {
  Node *x = zoom_in(zoom, gradient), *term = multiply(multiply(x, complement_of(keep)), x);
  return add(multiply(rescale_square(stored, zoom.in), keep.value), term);
}

static Node *moving_square(const Step *step, Zoom zoom, Slot *moment, Setting keep, Node *gradient) {
  return commit_square(step, zoom, moment, next_square(zoom, read_slot(moment), keep, gradient));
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
  return update->decay ? add(update->gradient, multiply(read_slot(update->parameter), update->decay))
                       : update->gradient;
}

static void descend(const Step *step, Slot *parameter, Node *from, Node *rate, Node *direction) {
  commit(step, parameter, add(from, multiply(apply(OP_NEG, rate), direction)));
}

// The first gradient enters whole.
static Node *admitted_share(const Step *step, const Group *group) {
  Node *is_first = combine(OP_EQ, step->count, real(1)), *is_whole = either(is_first, is_zero(group->momentum.value));
  Node *whole = real(1);
  return choose(is_whole, whole, real(1 - group->dampening));
}

static void sgd(const Step *step, const Group *group) {
  Node *admitted = group->momentum.value && group->dampening ? admitted_share(step, group) : NULL;
  FOR_EACH (update, group->updates) {
    Node *direction = gradient_with_decay(&update);
    if (group->momentum.value) {
      Node *push = admitted ? multiply(direction, admitted) : direction;
      Node *velocity = with_momentum(step, &update, group->momentum, push);
      direction = group->nesterov ? add(direction, multiply(velocity, group->momentum.value)) : velocity;
    }
    descend(step, update.parameter, read_slot(update.parameter), group->rate, direction);
  }
}

void nn_sgd_(nn_site_ site, const char *name, nn_tensor loss, nn_sgd_options_ options) {
  GroupOptions own = GROUP_OPTIONS_OF(options);
  own.momentum = options.momentum;
  own.dampening = options.dampening;
  own.nesterov = options.nesterov;
  Step step = begin_step(site, name, loss, STEP_OPTIONS_OF(options), &own, 1e-3);
  FOR_EACH (group, step.groups)
    sgd(&step, group);
}

// 1 - beta^count, with the beta of this step, as in PyTorch. Subtracting would cancel most digits in the first steps.
static Node *bias_correction(Setting beta, Node *count) {
  Node *logarithm = apply(OP_LOG, combine(OP_MAX, beta.value, real(FLT_MIN)));
  logarithm = exact_at_start(beta, log(fmax(beta.start, FLT_MIN)), logarithm);
  return apply(OP_NEG, apply(OP_EXPM1, multiply(count, logarithm)));
}

// The corrections move from m / c1 / (sqrt(v / c2) + eps) into the rate and eps.
static void adam(const Step *step, const Group *group, bool decoupled_decay) {
  Node *first = bias_correction(group->beta1, step->count);
  Node *second = apply(OP_SQRT, bias_correction(group->beta2, step->count));
  Node *rate = multiply(group->rate, divide(second, first)), *eps = corrected_eps(group->eps, second);
  FOR_EACH (update, group->updates) {
    Node *gradient = decoupled_decay ? update.gradient : gradient_with_decay(&update);
    Node *mean = moving_average(step, moment_of(step, &update, EXP_AVG), group->beta1, gradient);
    Slot *squares = moment_of(step, &update, EXP_AVG_SQ);
    Slot *peak = group->amsgrad ? moment_of(step, &update, MAX_EXP_AVG_SQ) : NULL;
    Zoom zoom = zoom_for(gradient, read_slot(peak ? peak : squares), group->eps, group->beta2);
    Node *power = moving_square(step, zoom, squares, group->beta2, gradient);
    if (peak)
      power = commit_square(step, zoom, peak, combine(OP_MAX, read_square(zoom, peak), power));
    Node *from = read_slot(update.parameter);
    if (decoupled_decay && update.decay)
      from = multiply(from, add(multiply(group->rate, apply(OP_NEG, update.decay)), real(1)));
    descend(step, update.parameter, from, rate, divide(mean, add(root_of(zoom, power), eps)));
  }
}

static void step_adam(nn_site_ site, const char *name, nn_tensor loss, nn_adam_options_ options, bool decoupled_decay) {
  GroupOptions own = GROUP_OPTIONS_OF(options);
  own.beta1 = options.beta1;
  own.beta2 = options.beta2;
  own.eps = options.eps;
  own.amsgrad = options.amsgrad;
  Step step = begin_step(site, name, loss, STEP_OPTIONS_OF(options), &own, 1e-3);
  FOR_EACH (group, step.groups)
    adam(&step, group, decoupled_decay);
}

void nn_adam_(nn_site_ site, const char *name, nn_tensor loss, nn_adam_options_ options) {
  step_adam(site, name, loss, options, false);
}

void nn_adamw_(nn_site_ site, const char *name, nn_tensor loss, nn_adam_options_ options) {
  step_adam(site, name, loss, options, true);
}

static SparseRows sparse_gradient(const Update *update) {
  Graph *graph = current_graph();
  const char *name = update->parameter->variable->name;
  if (update->decay)
    REJECT("sparse Adam has no .weight_decay, but the group of \"%s\" has one", name);
  const Sparsity *sparsity = find_sparsity(graph);
  if (!sparsity[update->gradient->id].indices)
    REJECT("the gradient of \"%s\" is dense, for it does not come only from lookups of up to %d rows, outside any "
           "loop; leave it out of .params, and train it with nn_adam",
           name, MAX_COALESCED);
  Node **nodes =
      (Node **)arena_copy(recorder.arena, (void *)graph->nodes.items, (size_t)graph->nodes.count * sizeof(Node *));
  return build_sparse_rows(graph, graph, nodes, sparsity, update->gradient);
}

static Node *read_rows(Slot *slot, const SparseRows *sparse) {
  return build_gather(current_graph(), read_slot(slot), sparse->rows, sparse->index_dim);
}

static void commit_rows(const Step *step, Slot *slot, const SparseRows *sparse, Node *rows) {
  commit(step, slot,
         build_scatter(current_graph(), OP_SCATTER_COPY, read_slot(slot), sparse->rows, rows, sparse->index_dim));
}

// Each repeat of an index gets the whole gradient of its row, and so writes the same values. As in PyTorch's, eps is
// not corrected.
static void sparse_adam(const Step *step, const Group *group) {
  if (group->eps == 0)
    REJECT(".eps must be above 0");
  Node *first = bias_correction(group->beta1, step->count);
  Node *second = apply(OP_SQRT, bias_correction(group->beta2, step->count));
  Node *rate = multiply(group->rate, divide(second, first)), *eps = corrected_eps(group->eps, real(1));
  FOR_EACH (update, group->updates) {
    SparseRows sparse = sparse_gradient(&update);
    Slot *means = moment_of(step, &update, EXP_AVG), *squares = moment_of(step, &update, EXP_AVG_SQ);
    Node *gradient = build_gather(current_graph(), sparse.values, sparse.starts, sparse.index_dim);
    Node *term = multiply(gradient, complement_of(group->beta1));
    Node *mean = add(multiply(read_rows(means, &sparse), group->beta1.value), term);
    Node *stored = read_rows(squares, &sparse);
    Zoom zoom = zoom_for(gradient, stored, group->eps, group->beta2);
    Node *power = next_square(zoom, stored, group->beta2, gradient);
    Node *move = multiply(rate, divide(mean, add(root_of(zoom, power), eps)));
    commit_rows(step, means, &sparse, mean);
    commit_rows(step, squares, &sparse, rescale_square(power, zoom.out));
    commit_rows(step, update.parameter, &sparse, subtract(read_rows(update.parameter, &sparse), move));
  }
}

void nn_sparse_adam_(nn_site_ site, const char *name, nn_tensor loss, nn_sparse_adam_options_ options) {
  begin_call(site);
  if (options.accumulate > 1 || is_given(options.weight_decay))
    REJECT("sparse Adam has no %s, which would touch every row",
           options.accumulate > 1 ? ".accumulate" : ".weight_decay");
  GroupOptions own = GROUP_OPTIONS_OF(options);
  own.beta1 = options.beta1;
  own.beta2 = options.beta2;
  own.eps = options.eps;
  Step step = begin_step(site, name, loss, STEP_OPTIONS_OF(options), &own, 1e-3);
  FOR_EACH (group, step.groups)
    sparse_adam(&step, group);
}

static void rmsprop(const Step *step, const Group *group) {
  Node *eps = corrected_eps(group->eps, real(1));
  FOR_EACH (update, group->updates) {
    Node *gradient = gradient_with_decay(&update);
    Slot *squares = moment_of(step, &update, SQUARE_AVG);
    Zoom zoom = zoom_for(gradient, read_slot(squares), group->eps, group->alpha);
    Node *power = moving_square(step, zoom, squares, group->alpha, gradient);
    if (group->centered) { // rounding can take the variance of a steady gradient below 0
      Node *mean = moving_average(step, moment_of(step, &update, GRAD_AVG), group->alpha, gradient);
      power = apply(OP_RELU, subtract(power, square(zoom_in(zoom, mean))));
    }
    Node *direction = divide(gradient, add(root_of(zoom, power), eps));
    if (group->momentum.value)
      direction = with_momentum(step, &update, group->momentum, direction);
    descend(step, update.parameter, read_slot(update.parameter), group->rate, direction);
  }
}

void nn_rmsprop_(nn_site_ site, const char *name, nn_tensor loss, nn_rmsprop_options_ options) {
  GroupOptions own = GROUP_OPTIONS_OF(options);
  own.alpha = options.alpha;
  own.eps = options.eps;
  own.momentum = options.momentum;
  own.centered = options.centered;
  Step step = begin_step(site, name, loss, STEP_OPTIONS_OF(options), &own, 1e-2);
  FOR_EACH (group, step.groups)
    rmsprop(&step, group);
}
