// What all optimizers share: accumulating and clipping the gradients, deciding whether to update, and counting steps.
#include "dsl/training/optimizers.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/layers/statistics.h"
#include "dsl/ops/gradients.h"
#include "dsl/text.h"
#include "dsl/training/accumulation.h"
#include "dsl/training/backward.h"
#include "dsl/training/hazards.h"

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
  return parameter || ends_with(name, ".step") || range_of_setting(name) || is_scalers_name(name, type) ||
         is_accumulations_name(name, type);
}

GroupOptions common_options(nn_tensor lr, nn_tensor lr_scale, nn_tensor weight_decay, bool maximize) {
  GroupOptions options = {NN_GROUP_DEFAULTS_};
  options.lr = lr;
  options.lr_scale = lr_scale;
  options.weight_decay = weight_decay;
  options.maximize = maximize;
  return options;
}

// Calls that share a name are one optimizer. Gives its count of steps.
static Slot *declare_optimizer(const char *name) {
  Slot *steps = declare_variable(member_name(name, "step"), TYPE_I64, &(Shape){0}, ROLE_OPTIMIZER, &(bool){false});
  if (!steps->optimizer) {
    steps->optimizer = NEW(recorder.arena, Optimizer);
    *steps->optimizer = (Optimizer){arena_format(recorder.arena, "%s", name), recorder.call.call};
    PUSH(recorder.arena, recorder.program->optimizers, steps->optimizer);
  }
  if (strcmp(steps->optimizer->algorithm, recorder.call.call) != 0)
    REJECT("the optimizer \"%s\" is already an %s, at %s; give this one another name", name,
           steps->optimizer->algorithm, text_of_source(steps->variable->source));
  return steps;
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
  Slot *steps = find_slot(member_name(name, "step"));
  if (steps->accumulation && steps->accumulation != hash)
    REJECT("the optimizer \"%s\" already accumulates the gradients of other parameters, or of another kind of loss; "
           "calls that share its name must agree in both, so give this one another name",
           name);
  steps->accumulation = hash;
}

static UpdateList accumulate_gradients(const Step *step, const Accumulation *accumulation, const UpdateList *parts,
                                       int count) {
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
  UpdateList updates = {0};
  FOR_EACH (slot, recorder.slots)
    if (slot->variable->index < variables && gradients[slot->variable->index])
      PUSH(recorder.arena, updates, (Update){.parameter = slot, .gradient = gradients[slot->variable->index]});
  return updates;
}

// Deciding whether to update

static void require_finite_data(const Hazards *hazards) {
  FOR_EACH (data, hazards->data) {
    const char *what = data->op == OP_INPUT
                           ? arena_format(recorder.arena, "the input \"%s\" holds", data->as.argument->name)
                           : arena_format(recorder.arena, "the data from %s holds", text_of_source(data->source));
    require_finite(is_all_finite(data), NULL, what);
  }
}

static void require_finite_gradients(const Node *pole, const UpdateList *parts, int count) {
  Node *is_sound = NULL;
  for (int part = 0; part < count; part++)
    FOR_EACH (update, parts[part])
      is_sound = all_of(is_sound, is_all_finite(update.gradient));
  require_finite(is_sound, NULL,
                 arena_format(recorder.arena, "a gradient, perhaps that of %s at %s, holds", pole->source.call,
                              text_of_source(pole->source)));
}

// A loss scaler looks at every gradient, and skips quietly. Without one, it is the loss that is judged, which is known
// before the backward pass: so each update can still fuse with its gradient. Gives whether an update is due.
static Node *find_true_gradients(const Step *step, Node *loss, const Variable *steps, const StepOptions *options,
                                 UpdateList *updates) {
  bool accumulates = options->accumulate > 1;
  Objective objective = accumulates ? find_accumulated_objective(step->name, loss) : find_objective(loss);
  ScaledStep *scaled = take_scaling(step->name, loss);
  if (scaled)
    attach_scaler(scaled, steps, options->accumulate);
  Hazards hazards = {0};
  if (!scaled && (accumulates || isinf(options->clip_norm)))
    hazards = accumulates ? find_hazards(objective.totals.count, objective.values) : find_hazards(1, &loss);
  require_finite_data(&hazards);
  if (!scaled)
    require_finite(objective.is_finite, NULL, "the loss is");
  UpdateList *parts = find_gradients(step->name, &objective, accumulates, scaled, options->params);
  if (hazards.pole)
    require_finite_gradients(hazards.pole, parts, objective.parts.count);

  Node *is_counted = all_of(is_faultless(), is_learning()), *is_due = objective.has_weight;
  Node *is_in_range = scaled ? both(judge_gradients(scaled, is_counted), objective.is_finite) : NULL;
  if (scaled)
    keep_statistics_if(is_in_range, loss);
  if (accumulates) {
    check_accumulations_agree(step->name, &objective, parts);
    Accumulation accumulation =
        begin_accumulation(step->name, options->accumulate, &objective, is_counted, is_in_range);
    *updates = accumulate_gradients(step, &accumulation, parts, objective.parts.count);
    is_in_range = scaled ? all_of(accumulation.is_sound, accumulation.is_finite) : NULL;
    is_due = all_of(accumulation.is_due, accumulation.has_weight);
    if (!scaled && accumulation.is_finite)
      require_finite(accumulation.is_finite, is_due, "the loss of all the calls together, or its gradient, is");
  } else {
    *updates = parts[0];
  }
  if (scaled)
    advance_scaler(scaled, is_in_range, all_of(is_counted, is_due));
  return all_of(is_due, is_in_range);
}

// The 2-norm of all the gradients together.
static Node *gradient_norm(const UpdateList *updates) {
  Node *total = NULL;
  FOR_EACH (update, *updates) {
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
static void prepare_updates(Step *step, const UpdateList *updates, const StepOptions *options, Node *is_due) {
  Node *norm = isinf(options->clip_norm) ? NULL : gradient_norm(updates);
  if (norm)
    require_finite(is_finite(norm), is_due, "the norm of the gradients is");
  step->is_good = all_of(all_of(is_faultless(), is_learning()), is_due);
  Node *factor = norm ? clipping_factor(norm, options->clip_norm) : NULL;
  FOR_EACH (update, *updates) {
    Slot *parameter = update.parameter;
    Group *group = group_of(&step->groups, parameter->variable);
    if (factor)
      update.gradient = multiply(update.gradient, factor);
    if (group->maximize)
      update.gradient = apply(OP_NEG, update.gradient);
    bool exempt = options->no_decay && glob_matches(options->no_decay, parameter->variable->name);
    update.decay = exempt ? NULL : group->weight_decay.value;
    PUSH(recorder.arena, group->updates, update);
    parameter->trained = true;
    parameter->updated_if = parameter->updated_if ? either(parameter->updated_if, step->is_good) : step->is_good;
  }
}

// Calls in one function that train different parameters are one step.
static void count_step(Step *step, const UpdateList *updates, Slot *steps) {
  bool is_new_step = !steps->count;
  FOR_EACH (update, *updates)
    is_new_step |= update.parameter->round == steps->round;
  if (is_new_step) {
    steps->count = add(read_slot(steps), number(TYPE_I64, 1));
    steps->round = ++recorder.rounds;
  }
  FOR_EACH (update, *updates)
    update.parameter->round = steps->round;
  step->count = to_float(steps->count);
  commit(step, steps, steps->count);
}

Step begin_step(nn_site_ site, const char *name, nn_tensor loss, StepOptions options, const GroupOptions *own,
                double default_rate) {
  begin_call(site);
  check_between(options.clip_norm, 0, INFINITY, ".clip_norm");
  if (options.accumulate < 1)
    REJECT(".accumulate must be at least 1, but is %" PRId64, options.accumulate);
  if (options.params)
    note_glob(options.params, false);
  if (options.no_decay)
    note_glob(options.no_decay, false);
  recorder.function.trains = true;
  Slot *steps = declare_optimizer(name);
  Step step = {.name = name, .groups = read_groups(name, own, default_rate, options.params)};
  Node *objective = differentiable_scalar(node_of(loss), "the loss");
  UpdateList updates;
  Node *is_due = find_true_gradients(&step, objective, steps->variable, &options, &updates);
  prepare_updates(&step, &updates, &options, is_due);
  count_step(&step, &updates, steps);
  return step;
}
