// What all optimizers share: finding the gradients, deciding whether to update, and counting steps.
#include "dsl/optimizers.h"

#include "dsl/accumulation.h"
#include "dsl/compose.h"
#include "dsl/gradients.h"
#include "dsl/initial.h"
#include "dsl/scaler.h"
#include "dsl/statistics.h"
#include "dsl/text.h"
#include "dsl/update_rules.h"

#include <math.h>
#include <string.h>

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

static void prepare_updates(Step *step, const Settings *settings) {
  Node *factor = isinf(settings->clip_norm) ? NULL : clipping_factor(gradient_norm(step), settings->clip_norm);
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
    slot->optimizer = NEW(recorder.arena, Optimizer);
    *slot->optimizer = (Optimizer){arena_format(recorder.arena, "%s", name), recorder.call.call};
    PUSH(recorder.arena, recorder.program->optimizers, slot->optimizer);
    slot->rate = is_given ? given : by_default;
    slot->initial = extract_initial_value(slot->variable->name, real(slot->rate));
  }
  if (strcmp(slot->optimizer->algorithm, recorder.call.call) != 0)
    REJECT("the optimizer \"%s\" is already an %s, at %s; give this one another name", name, slot->optimizer->algorithm,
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

Slot *moment_of(const Step *step, const Update *update, Moment moment) {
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

Step begin_step(nn_site_ site, const char *name, nn_tensor loss, Settings settings, double default_rate) {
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
