#include "dsl/optimizers.h"

#include "autodiff/autodiff.h"
#include "dsl/accumulation.h"
#include "dsl/compose.h"
#include "dsl/initial.h"
#include "dsl/scaler.h"
#include "dsl/statistics.h"
#include "dsl/text.h"
#include "dsl/variables.h"

#include <math.h>
#include <string.h>

typedef enum { MOMENTUM_BUFFER, EXP_AVG, EXP_AVG_SQ, MAX_EXP_AVG_SQ, SQUARE_AVG, GRAD_AVG, MEAN_GRAD } Moment;

static const char *const moment_names[] = {
    [MOMENTUM_BUFFER] = "momentum_buffer", [EXP_AVG] = "exp_avg",       [EXP_AVG_SQ] = "exp_avg_sq",
    [MAX_EXP_AVG_SQ] = "max_exp_avg_sq",   [SQUARE_AVG] = "square_avg", [GRAD_AVG] = "grad_avg",
    [MEAN_GRAD] = "accumulated_grad"};

// The longest parameter name that fits wins: "opt.fc.weight.exp_avg" is more likely of "fc.weight" than of "weight".
static const Variable *parameter_of_moment(const char *name) {
  const Variable *owner = NULL;
  for (int moment = 0; moment < COUNT_OF(moment_names); moment++) {
    if (!ends_with(name, moment_names[moment]))
      continue;
    FOR_EACH (slot, recorder.slots) {
      const Variable *candidate = slot->variable;
      if (candidate->role == ROLE_PARAMETER && (!owner || strlen(candidate->name) > strlen(owner->name)) &&
          ends_with(name, arena_format(recorder.arena, ".%s.%s", candidate->name, moment_names[moment])))
        owner = candidate;
    }
  }
  return owner;
}

bool is_optimizers_name(const char *name, Type *type, Shape *shape) {
  const Variable *parameter = parameter_of_moment(name);
  *type = ends_with(name, ".step") ? TYPE_I64 : TYPE_F32;
  *shape = parameter ? parameter->shape : (Shape){0};
  return parameter || ends_with(name, ".step") || ends_with(name, ".lr") || is_scalers_name(name, type) ||
         is_accumulations_name(name, type);
}

static Node *differentiable_scalar(Node *x, const char *what) {
  if (!is_float(x->type))
    REJECT("%s must be f32, but is %s %s", what, type_name(x->type), text_of(x));
  return as_scalar(x, what);
}

// A gradient's nodes have the line of the call that they reverse. Their name tells them from that call's own.
static void add_gradients(Node *scalar, Node *scale, int count, Node *const *wrt, Node **gradients) {
  const NodeList *nodes = &current_graph()->nodes;
  int first = nodes->count;
  differentiate_scaled(current_graph(), scalar, scale, count, wrt, gradients);
  const char *call = NULL, *name = NULL;
  for (int id = first; id < nodes->count; id++) {
    Source *source = &nodes->items[id]->source;
    if (source->call != call) {
      call = source->call;
      name = arena_format(recorder.arena, "the gradient of %s", call);
    }
    source->call = name;
  }
}

nn_tensor nn_grad_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *scalar = differentiable_scalar(node_of_tensor_operand(operands[0]), "the value to differentiate");
  node_of_tensor_operand(operands[1]);
  Node *x = node_as_is(operands[1].tensor), *gradient;
  if (!is_float(x->type))
    REJECT("there is no gradient with respect to %s %s", type_name(x->type), text_of(x));
  add_gradients(scalar, NULL, 1, &x, &gradient);
  return end_call_as_is(cast(gradient ? gradient : build_number_like(current_graph(), x, 0), x->type));
}

// The options that every optimizer has.
typedef struct {
  double lr, weight_decay, clip_norm;
  bool maximize;
  const char *params, *no_decay;
  nn_tensor lr_scale;
  int64_t accumulate;
} Settings;

#define SETTINGS_OF(o)                                                                                                 \
  ((Settings){o.lr, o.weight_decay, o.clip_norm, o.maximize, o.params, o.no_decay, o.lr_scale, o.accumulate})

typedef struct {
  Slot *parameter;
  Node *gradient;
  double decay;
} Update;

// One step of an optimizer, ready for its rule.
typedef struct {
  const char *name;
  Node *rate;    // with its scale
  Node *count;   // of the steps so far, including this one, as f32
  Node *is_good; // unless NULL, there is no update if this is false
  LIST(Update) updates;
} Step;

static void commit(const Step *step, Slot *slot, Node *value) { assign_if(step->is_good, slot, value); }

static bool is_chosen(const Variable *variable, const char *glob) {
  return variable->role == ROLE_PARAMETER && (!glob || glob_matches(glob, variable->name));
}

static _Noreturn void reject_idle_optimizer(const char *glob) {
  int chosen = 0, frozen = 0;
  FOR_EACH (slot, recorder.slots)
    if (is_chosen(slot->variable, glob)) {
      chosen++;
      frozen += slot->variable->frozen;
    }
  if (glob && !chosen)
    REJECT("the glob \"%s\" matches no parameter", glob);
  REJECT("the loss reaches no parameter%s%s", glob ? arena_format(recorder.arena, " that \"%s\" matches", glob) : "",
         frozen ? " that is not frozen" : "");
}

// A parameter's gradient is the sum over all its reads, those before an assignment too.
static void find_gradients(Step *step, Node *loss, Node *scale, const char *glob) {
  NodeList reads = {0};
  FOR_EACH (slot, recorder.slots)
    if (is_chosen(slot->variable, glob) && !slot->variable->frozen)
      FOR_EACH (read, slot->reads)
        PUSH(recorder.arena, reads, read);
  Node **gradients = NEW_ARRAY(recorder.arena, Node *, reads.count);
  spend(reads.count / 8);
  add_gradients(loss, scale, reads.count, reads.items, gradients);
  for (int i = 0; i < reads.count; i++) {
    Slot *parameter = note_of(reads.items[i])->read_of;
    Update *last = step->updates.count ? &step->updates.items[step->updates.count - 1] : NULL;
    if (gradients[i] && last && last->parameter == parameter)
      last->gradient = add(last->gradient, gradients[i]);
    else if (gradients[i])
      PUSH(recorder.arena, step->updates, (Update){.parameter = parameter, .gradient = gradients[i]});
  }
  if (step->updates.count == 0)
    reject_idle_optimizer(glob);
}

// As torch.nn.utils.clip_grad_norm_
static Node *clipping_factor(const Step *step, double max_norm) {
  Node *total = NULL;
  FOR_EACH (update, step->updates) {
    Node *part = sum_all(square(update.gradient));
    total = total ? add(total, part) : part;
  }
  Node *norm = add(apply(OP_SQRT, total), real(1e-6)), *factor = divide(real(max_norm), norm);
  return combine(OP_MIN, factor, real(1));
}

static void prepare_updates(Step *step, const Settings *settings) {
  Node *factor = isinf(settings->clip_norm) ? NULL : clipping_factor(step, settings->clip_norm);
  for (int i = 0; i < step->updates.count; i++) {
    Update *update = &step->updates.items[i];
    if (factor)
      update->gradient = multiply(update->gradient, factor);
    if (settings->maximize)
      update->gradient = apply(OP_NEG, update->gradient);
    bool exempt = settings->no_decay && glob_matches(settings->no_decay, update->parameter->variable->name);
    update->decay = exempt ? 0 : settings->weight_decay;
    update->parameter->trained = true;
  }
}

// Calls that share a name are one optimizer.
static Node *learning_rate(const char *name, double given, double by_default) {
  bool is_new, is_given = given != (double)NN_ABSENT_;
  if (is_given)
    check_not_negative(given, ".lr");
  Slot *slot = declare_variable(member_name(name, "lr"), TYPE_F32, &(Shape){0}, ROLE_OPTIMIZER, &is_new);
  if (is_new) {
    slot->algorithm = recorder.call.call;
    slot->rate = is_given ? given : by_default;
    slot->initial = extract_initial_value(slot->variable->name, real(slot->rate));
  }
  if (strcmp(slot->algorithm, recorder.call.call) != 0)
    REJECT("the optimizer \"%s\" is already an %s, at %s; give this one another name", name, slot->algorithm,
           text_of_source(slot->variable->source));
  if (is_given && given != slot->rate)
    REJECT(
        "the optimizer \"%s\" has one learning rate, which starts as %g at %s, not %g; use .lr_scale or another name",
        name, slot->rate, text_of_source(slot->variable->source), given);
  return read_slot(slot);
}

static const char *name_of_moment(const Step *step, const Variable *parameter, Moment moment) {
  return member_name(member_name(step->name, parameter->name), moment_names[moment]);
}

static Slot *moment_of(const Step *step, const Update *update, Moment moment) {
  const Variable *parameter = update->parameter->variable;
  const char *name = name_of_moment(step, parameter, moment);
  return declare_variable(name, parameter->type, &parameter->shape, ROLE_OPTIMIZER, &(bool){false});
}

static int count_accumulated(const Step *step) {
  int count = 0;
  FOR_EACH (slot, recorder.slots)
    if (slot->variable->role == ROLE_PARAMETER) {
      const Slot *mean = find_slot(name_of_moment(step, slot->variable, MEAN_GRAD));
      count += mean && !mean->presumed;
    }
  return count;
}

// Whichever call is due makes the update, so each must reach every parameter that another has a gradient for.
static void accumulate_gradients(Step *step, const Accumulation *accumulation) {
  int before = count_accumulated(step);
  for (int i = 0; i < step->updates.count; i++) {
    Update *update = &step->updates.items[i];
    update->gradient = add_to_mean(accumulation, moment_of(step, update, MEAN_GRAD), update->gradient);
  }
  if (before && (before != step->updates.count || before != count_accumulated(step)))
    REJECT("the optimizer \"%s\" already accumulates the gradients of other parameters; calls that share its name must "
           "reach the same ones, so give this one another name",
           step->name);
}

static void find_true_gradients(Step *step, Node *loss, const Settings *settings) {
  ScaledStep *scaled = scale_loss(step->name, loss);
  find_gradients(step, scaled ? scaled->loss : loss, scaled ? scaled->scale : NULL, settings->params);
  for (int i = 0; scaled && i < step->updates.count; i++)
    step->updates.items[i].gradient = unscale(scaled, step->updates.items[i].gradient);
  Node *is_finite = scaled ? judge_gradients(scaled) : NULL, *is_due = NULL;
  if (scaled)
    keep_statistics_if(is_finite, loss);
  if (settings->accumulate > 1) {
    Accumulation accumulation = begin_accumulation(step->name, settings->accumulate, is_finite);
    accumulate_gradients(step, &accumulation);
    is_finite = accumulation.is_sound;
    is_due = accumulation.is_due;
  }
  if (scaled)
    advance_scaler(scaled, is_finite, is_due);
  step->is_good = !is_due ? is_finite : !is_finite ? is_due : both(is_due, is_finite);
}

static Step begin_step(nn_site_ site, const char *name, nn_tensor loss, Settings settings, double default_rate) {
  begin_call(site);
  check_not_negative(settings.weight_decay, ".weight_decay");
  check_between(settings.clip_norm, 0, INFINITY, ".clip_norm");
  if (settings.accumulate < 1)
    REJECT(".accumulate must be at least 1, but is %" PRId64, settings.accumulate);
  if (settings.params)
    note_glob(settings.params, false);
  if (settings.no_decay)
    note_glob(settings.no_decay, false);
  Step step = {.name = name, .rate = learning_rate(name, settings.lr, default_rate)};
  Slot *steps = declare_variable(member_name(name, "step"), TYPE_I64, &(Shape){0}, ROLE_OPTIMIZER, &(bool){false});
  Node *before = read_slot(steps), *count = add(before, number(TYPE_I64, 1));
  step.count = to_float(count);
  if (optional_node_of(settings.lr_scale))
    step.rate = multiply(step.rate, as_scalar(node_of(settings.lr_scale), ".lr_scale"));
  find_true_gradients(&step, differentiable_scalar(node_of(loss), "the loss"), &settings);
  commit(&step, steps, count);
  prepare_updates(&step, &settings);
  return step;
}

// moment = keep * moment + x
static Node *decay_and_add(const Step *step, Slot *moment, double keep, Node *x) {
  Node *value = add(scale(read_slot(moment), keep), x);
  commit(step, moment, value);
  return value;
}

static Node *moving_average(const Step *step, Slot *moment, double keep, Node *x) {
  return decay_and_add(step, moment, keep, scale(x, 1 - keep));
}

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
  Node *rate = multiply(step->rate, divide(second, first)), *eps = scale(second, options->eps);
  FOR_EACH (update, step->updates) {
    Node *gradient = decoupled_decay ? update.gradient : gradient_with_decay(&update);
    Node *mean = moving_average(step, moment_of(step, &update, EXP_AVG), options->beta1, gradient);
    Node *power = moving_average(step, moment_of(step, &update, EXP_AVG_SQ), options->beta2, square(gradient));
    if (options->amsgrad) {
      Slot *peak = moment_of(step, &update, MAX_EXP_AVG_SQ);
      power = combine(OP_MAX, read_slot(peak), power);
      commit(step, peak, power);
    }
    Node *from = read_slot(update.parameter);
    if (decoupled_decay && update.decay)
      from = multiply(from, add(scale(step->rate, -update.decay), real(1)));
    descend(step, update.parameter, from, rate, divide(mean, add(apply(OP_SQRT, power), eps)));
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
  FOR_EACH (update, step.updates) {
    Node *gradient = gradient_with_decay(&update);
    Node *power = moving_average(&step, moment_of(&step, &update, SQUARE_AVG), options.alpha, square(gradient));
    if (options.centered) { // rounding can take the variance of a steady gradient below 0
      Node *mean = moving_average(&step, moment_of(&step, &update, GRAD_AVG), options.alpha, gradient);
      power = apply(OP_RELU, subtract(power, square(mean)));
    }
    Node *direction = divide(gradient, add(apply(OP_SQRT, power), real(options.eps)));
    if (options.momentum)
      direction = decay_and_add(&step, moment_of(&step, &update, MOMENTUM_BUFFER), options.momentum, direction);
    descend(&step, update.parameter, read_slot(update.parameter), step.rate, direction);
  }
}
