// What all optimizers share: finding the gradients, deciding whether to update, and counting steps.
#include "dsl/training/optimizers.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/initial.h"
#include "dsl/layers/statistics.h"
#include "dsl/ops/gradients.h"
#include "dsl/text.h"
#include "dsl/training/accumulation.h"
#include "dsl/training/hazards.h"
#include "dsl/training/scaler.h"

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
static UpdateList find_gradients(Node *part, ScaledStep *scaled, const char *glob) {
  NodeList reads = {0};
  FOR_EACH (slot, recorder.slots)
    if (is_chosen(slot->variable, glob) && !slot->variable->frozen)
      FOR_EACH (read, slot->reads)
        PUSH(recorder.arena, reads, read);
  Node **gradients = NEW_ARRAY(recorder.arena, Node *, reads.count), *scale = scaled ? scaled->scale : NULL;
  spend(reads.count / 8);
  add_gradients(scale ? multiply(part, scale) : part, scale, reads.count, reads.items, gradients);
  UpdateList updates = {0};
  for (int i = 0; i < reads.count; i++) {
    Slot *parameter = note_of(reads.items[i])->read_of;
    Update *last = updates.count ? &updates.items[updates.count - 1] : NULL;
    if (gradients[i] && last && last->parameter == parameter)
      last->gradient = add(last->gradient, gradients[i]);
    else if (gradients[i])
      PUSH(recorder.arena, updates, (Update){.parameter = parameter, .gradient = gradients[i]});
  }
  for (int i = 0; scaled && i < updates.count; i++)
    updates.items[i].gradient = unscale(scaled, updates.items[i].gradient);
  return updates;
}

static UpdateList *find_gradients_of_parts(const Objective *objective, ScaledStep *scaled, const char *glob) {
  UpdateList *parts = NEW_ARRAY(recorder.arena, UpdateList, objective->parts.count);
  int reached = 0;
  for (int part = 0; part < objective->parts.count; part++) {
    parts[part] = find_gradients(objective->parts.items[part].value, scaled, glob);
    reached += parts[part].count;
  }
  if (!reached)
    reject_idle_optimizer(glob);
  return parts;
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
    REJECT("the optimizer \"%s\" has one learning rate, which starts as %g at %s, not %g; give this one another name",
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

// Accumulation

// Whichever call is due makes the update, so all must carry the same gradients, and combine them alike.
static void check_accumulations_agree(const char *name, const Objective *objective, const UpdateList *parts) {
  uint64_t hash = HASH_START;
  for (int part = 0; part < objective->parts.count; part++) {
    Combining rule = objective->totals.items[objective->parts.items[part].total].rule;
    rule = rule == COMBINE_RATIO ? COMBINE_MEAN : rule;
    hash = hash_bytes(hash, &rule, sizeof rule);
    FOR_EACH (update, parts[part])
      hash = hash_bytes(hash, &update.parameter->variable->index, sizeof(int));
  }
  Slot *rate = find_slot(member_name(name, "lr"));
  if (rate->accumulation && rate->accumulation != hash)
    REJECT("the optimizer \"%s\" already accumulates the gradients of other parameters, or of another kind of loss; "
           "calls that share its name must agree in both, so give this one another name",
           name);
  rate->accumulation = hash;
}

static void accumulate_gradients(Step *step, const Accumulation *accumulation, const UpdateList *parts, int count) {
  int variables = recorder.program->variables.count;
  Node **gradients = NEW_ARRAY(recorder.arena, Node *, variables);
  for (int part = 0; part < count; part++)
    FOR_EACH (update, parts[part]) {
      const Variable *parameter = update.parameter->variable;
      const char *name = name_for_part(name_of_moment(step, parameter, MEAN_GRAD), part);
      Slot *carried = declare_variable(name, parameter->type, &parameter->shape, ROLE_OPTIMIZER, &(bool){false});
      Node *term = add_gradient(accumulation, part, carried, update.gradient), **sum = &gradients[parameter->index];
      *sum = *sum ? add(*sum, term) : term;
    }
  FOR_EACH (slot, recorder.slots)
    if (slot->variable->index < variables && gradients[slot->variable->index])
      PUSH(recorder.arena, step->updates, (Update){.parameter = slot, .gradient = gradients[slot->variable->index]});
}

// Deciding whether to update

static void require(Node *condition, Node *is_due, const char *what) {
  report_fault(all_of(both(is_learning(), is_zero(condition)), is_due),
               arena_format(recorder.arena, "%s NaN or infinity, so there was no update", what));
}

static void require_finite_data(const Hazards *hazards) {
  FOR_EACH (data, hazards->data) {
    const char *what = data->op == OP_INPUT
                           ? arena_format(recorder.arena, "the input \"%s\" holds", data->as.argument->name)
                           : arena_format(recorder.arena, "the data from %s holds", text_of_source(data->source));
    require(is_all_finite(data), NULL, what);
  }
}

static void require_finite_gradients(const Node *pole, const UpdateList *parts, int count) {
  Node *is_sound = NULL;
  for (int part = 0; part < count; part++)
    FOR_EACH (update, parts[part])
      is_sound = all_of(is_sound, is_all_finite(update.gradient));
  require(is_sound, NULL,
          arena_format(recorder.arena, "a gradient, perhaps that of %s at %s, holds", pole->source.call,
                       text_of_source(pole->source)));
}

// A loss scaler looks at every gradient, and skips quietly. Without one, it is the loss that is judged, which is known
// before the backward pass: so each update can still fuse with its gradient. Gives whether an update is due.
static Node *find_true_gradients(Step *step, Node *loss, const Variable *steps, const Settings *settings) {
  bool accumulates = settings->accumulate > 1;
  Objective objective = accumulates ? find_accumulated_objective(step->name, loss) : find_objective(loss);
  ScaledStep *scaled = begin_scaling(step->name, steps, settings->accumulate, loss);
  Hazards hazards = {0};
  if (!scaled && (accumulates || isinf(settings->clip_norm)))
    hazards = accumulates ? find_hazards(objective.totals.count, objective.values) : find_hazards(1, &loss);
  require_finite_data(&hazards);
  if (!scaled)
    require(objective.is_finite, NULL, "the loss is");
  UpdateList *parts = find_gradients_of_parts(&objective, scaled, settings->params);
  if (hazards.pole)
    require_finite_gradients(hazards.pole, parts, objective.parts.count);

  Node *is_counted = all_of(is_faultless(), is_learning()), *is_due = objective.has_weight;
  Node *is_in_range = scaled ? both(judge_gradients(scaled, is_counted), objective.is_finite) : NULL;
  if (scaled)
    keep_statistics_if(is_in_range, loss);
  if (accumulates) {
    check_accumulations_agree(step->name, &objective, parts);
    Accumulation accumulation =
        begin_accumulation(step->name, settings->accumulate, &objective, is_counted, is_in_range);
    accumulate_gradients(step, &accumulation, parts, objective.parts.count);
    is_in_range = scaled ? all_of(accumulation.is_sound, accumulation.is_finite) : NULL;
    is_due = all_of(accumulation.is_due, accumulation.has_weight);
    if (!scaled && accumulation.is_finite)
      require(accumulation.is_finite, is_due, "the loss of all the calls together, or its gradient, is");
  } else {
    step->updates = parts[0];
  }
  if (scaled)
    advance_scaler(scaled, is_in_range, all_of(is_counted, is_due));
  return all_of(is_due, is_in_range);
}

// The 2-norm of all the gradients together.
static Node *gradient_norm(const Step *step) {
  Node *total = NULL;
  FOR_EACH (update, step->updates) {
    Node *part = sum_all(square(update.gradient));
    total = total ? add(total, part) : part;
  }
  return apply(OP_SQRT, total);
}

// As torch.nn.utils.clip_grad_norm_
static Node *clipping_factor(Node *norm, double max_norm) {
  Node *padded = add(norm, real(1e-6)), *factor = divide(real(max_norm), padded);
  return combine(OP_MIN, factor, real(1));
}

// Clipping has the norm at hand, and would spread one bad element over all the parameters.
static void prepare_updates(Step *step, const Settings *settings, Node *is_due) {
  Node *norm = isinf(settings->clip_norm) ? NULL : gradient_norm(step);
  if (norm)
    require(is_finite(norm), is_due, "the norm of the gradients is");
  step->is_good = all_of(all_of(is_faultless(), is_learning()), is_due);
  Node *factor = norm ? clipping_factor(norm, settings->clip_norm) : NULL;
  for (int i = 0; i < step->updates.count; i++) {
    Update *update = &step->updates.items[i];
    if (factor)
      update->gradient = multiply(update->gradient, factor);
    if (settings->maximize)
      update->gradient = apply(OP_NEG, update->gradient);
    bool exempt = settings->no_decay && glob_matches(settings->no_decay, update->parameter->variable->name);
    update->decay = exempt ? 0 : settings->weight_decay;
    Slot *parameter = update->parameter;
    parameter->trained = true;
    parameter->updated_if = parameter->updated_if ? either(parameter->updated_if, step->is_good) : step->is_good;
  }
}

// Calls in one function that train different parameters are one step, as PyTorch's parameter groups are.
static void count_step(Step *step, Slot *steps) {
  bool is_new_step = !steps->count;
  FOR_EACH (update, step->updates)
    is_new_step |= update.parameter->round == steps->round;
  if (is_new_step) {
    steps->count = add(read_slot(steps), number(TYPE_I64, 1));
    steps->round = ++recorder.rounds;
  }
  FOR_EACH (update, step->updates)
    update.parameter->round = steps->round;
  step->count = to_float(steps->count);
  commit(step, steps, steps->count);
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
  recorder.function.trains = true;
  Step step = {.name = name, .rate = learning_rate(name, settings.lr, default_rate)};
  Slot *steps = declare_variable(member_name(name, "step"), TYPE_I64, &(Shape){0}, ROLE_OPTIMIZER, &(bool){false});
  if (optional_node_of(settings.lr_scale))
    step.rate = multiply(step.rate, as_scalar(node_of(settings.lr_scale), ".lr_scale"));
  Node *objective = differentiable_scalar(node_of(loss), "the loss");
  prepare_updates(&step, &settings, find_true_gradients(&step, objective, steps->variable, &settings));
  count_step(&step, steps);
  return step;
}
