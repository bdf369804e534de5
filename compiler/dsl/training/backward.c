#include "dsl/training/backward.h"

#include "dsl/compose.h"
#include "dsl/definitions.h"
#include "dsl/faults.h"
#include "dsl/loops.h"
#include "dsl/ops/gradients.h"
#include "dsl/precision.h"
#include "dsl/text.h"
#include "dsl/ties.h"

#include <stdlib.h>
#include <string.h>

// Those that no gradient reaches are NULL. The others have the loss scale.
static Node **run_backward(Node *loss, ScaledStep *scaled, NodeList wrt) {
  Node **gradients = NEW_ARRAY(recorder.arena, Node *, wrt.count), *scale = scaled ? scaled->scale : NULL;
  int first_node = current_graph()->nodes.count;
  spend(wrt.count / 8);
  add_gradients(scale ? multiply(loss, scale) : loss, scale, wrt.count, wrt.items, gradients);
  if (scaled)
    note_roundings(scaled, first_node);
  return gradients;
}

// The model's own gradients

static AwaitedStep *find_awaited(const char *optimizer) {
  for (int i = 0; i < recorder.function.awaited.count; i++)
    if (strcmp(recorder.function.awaited.items[i].optimizer, optimizer) == 0)
      return &recorder.function.awaited.items[i];
  return NULL;
}

static ScaledStep *scaling_for(const char *optimizer, const Node *loss) {
  check_text(optimizer, "optimizer's name");
  if (!find_awaited(optimizer))
    PUSH(recorder.arena, recorder.function.awaited,
         (AwaitedStep){arena_format(recorder.arena, "%s", optimizer), .source = recorder.call});
  AwaitedStep *awaited = find_awaited(optimizer);
  awaited->scaled = begin_scaling(optimizer, loss, awaited->scaled);
  return awaited->scaled;
}

nn_tensor *nn_grads_(nn_site_ site, nn_tensor scalar, nn_parameters by, nn_grads_options_ options) {
  begin_call(site);
  Node *loss = differentiable_scalar(node_of(scalar), "the value to differentiate");
  if (by.count < 1 || !by.values)
    REJECT("the list of parameters is empty");
  NodeList wrt = {0};
  for (int i = 0; i < by.count; i++)
    PUSH(recorder.arena, wrt, checked_float(node_as_is(by.values[i])));
  ScaledStep *scaled = options.optimizer ? scaling_for(options.optimizer, loss) : NULL;
  Node **gradients = run_backward(options.optimizer ? find_objective(loss).parts.items[0].value : loss, scaled, wrt);
  nn_tensor *results = NEW_ARRAY(recorder.arena, nn_tensor, by.count);
  for (int i = 0; i < by.count; i++) {
    Node *gradient = gradients[i] && scaled ? unscale(scaled, gradients[i]) : gradients[i];
    results[i] = end_call_as_is(cast(gradient ? gradient : zero_gradient(loss, wrt.items[i]), wrt.items[i]->type));
  }
  return results;
}

void nn_set_grad_(nn_site_ site, const char *name, nn_tensor given) {
  begin_call(site);
  check_variable_name(name);
  name = own_name(name);
  Slot *slot = find_slot(name);
  if (!slot)
    reject_unknown_variable(name);
  if (slot->variable->role != ROLE_PARAMETER)
    REJECT("\"%s\" is no parameter", name);
  check_outside_loops("a gradient cannot be given", "carry its sum, and give that after the loop");
  if (recorder.function.callback_depth)
    REJECT("the callback of a custom gradient gives its gradients in grad_inputs");
  Node *gradient = node_of(given);
  if (!is_float(gradient->type) || !same_shape(&gradient->shape, &slot->variable->shape))
    REJECT("the gradient of \"%s\" must be f32 %s, but is %s %s", name, text_of_shape(&slot->variable->shape),
           type_name(gradient->type), text_of(gradient));
  slot->given_gradient = gradient;
  slot->given_at = recorder.call;
}

void finish_gradients(void) {
  FOR_EACH (awaited, recorder.function.awaited)
    if (*awaited.optimizer)
      fatal_at(awaited.source, "no step of the optimizer \"%s\" follows in %s", awaited.optimizer,
               current_graph()->name);
  FOR_EACH (slot, recorder.slots) {
    if (slot->given_gradient && !slot->idle_gradient.file)
      slot->idle_gradient = slot->given_at;
    slot->given_gradient = NULL;
  }
}

// Only now is it known which parameters are frozen.
void check_given_gradients(void) {
  FOR_EACH (slot, recorder.slots)
    if (slot->idle_gradient.file && !slot->variable->frozen)
      fatal_at(slot->idle_gradient, "no optimizer that trains \"%s\" follows in this function", slot->variable->name);
}

// The optimizer's

ScaledStep *take_scaling(const char *optimizer, const Node *loss) {
  AwaitedStep *awaited = find_awaited(optimizer);
  if (awaited)
    awaited->optimizer = "";
  return begin_scaling(optimizer, loss, awaited ? awaited->scaled : NULL);
}

static bool is_chosen(const Variable *variable, const char *glob) {
  return variable->role == ROLE_PARAMETER && glob_matches(glob, variable->name);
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
static UpdateList differentiate_part(Node *part, ScaledStep *scaled, const char *glob) {
  NodeList reads = {0};
  FOR_EACH (slot, recorder.slots)
    if (is_chosen(slot->variable, glob) && !slot->variable->frozen && !slot->given_gradient)
      FOR_EACH (read, slot->reads)
        PUSH(recorder.arena, reads, read);
  Node **gradients = run_backward(part, scaled, reads);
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

static UpdateList take_given_gradients(const char *glob) {
  UpdateList updates = {0};
  FOR_EACH (slot, recorder.slots)
    if (slot->given_gradient && is_chosen(slot->variable, glob) && !slot->variable->frozen) {
      PUSH(recorder.arena, updates, (Update){.parameter = slot, .gradient = slot->given_gradient});
      slot->given_gradient = NULL;
    }
  return updates;
}

// Small gradients would underflow unseen, while the scale, which nothing tests, grew.
static void check_was_scaled(const char *optimizer, const Update *update) {
  const Region *region = last_region_behind(update->gradient);
  if (region && (region->scaling.dynamic || region->scaling.initial != 1))
    REJECT("the gradient of \"%s\", from %s, is computed in %s without the loss scale; take it from "
           "nn_grads(loss, parameters, .optimizer = \"%s\")",
           update->parameter->variable->name, text_of_source(update->parameter->given_at), type_name(region->type),
           optimizer);
}

// A batch in which no label counts weighs nothing, though its gradients may be 0 / 0.
static Node *guarded(const Update *update, const Objective *objective, ScaledStep *scaled) {
  Node *gradient = objective->has_weight ? choose(objective->has_weight, update->gradient, real(0)) : update->gradient;
  if (scaled)
    watch_gradient(scaled, gradient);
  else
    require_finite(is_all_finite(gradient), NULL,
                   arena_format(recorder.arena, "the gradient that was given for \"%s\" holds",
                                update->parameter->variable->name));
  return gradient;
}

// Given gradients are weighted as the loss's own would be. A loss that reaches no parameter has no part so far.
static void accumulate_as_loss(Objective *objective, const Slot *parameter) {
  if (objective->totals.count > 1 || objective->parts.count > 1 || !objective->formula.is_plain)
    REJECT("the gradient that was given for \"%s\", at %s, cannot be accumulated, as the loss is not one sum or mean "
           "over the batch; give the optimizer just the term by which calls are to be weighted",
           parameter->variable->name, text_of_source(parameter->given_at));
  if (!objective->parts.count)
    PUSH(recorder.arena, objective->parts, (Part){.value = objective->values[0]});
}

static int compare_updates(const void *a, const void *b) {
  return ((const Update *)a)->parameter->variable->index - ((const Update *)b)->parameter->variable->index;
}

UpdateList *find_gradients(const char *optimizer, Objective *objective, bool accumulates, ScaledStep *scaled,
                           const char *glob) {
  bool has_scaled_pass = scaled && scaled->peak;
  UpdateList *parts = NEW_ARRAY(recorder.arena, UpdateList, objective->parts.count + 1);
  int reached = 0;
  for (int part = 0; part < objective->parts.count; part++) {
    parts[part] = differentiate_part(objective->parts.items[part].value, scaled, glob);
    reached += parts[part].count;
  }
  UpdateList given = take_given_gradients(glob);
  if (!reached && !given.count)
    reject_idle_optimizer(glob);
  if (given.count && accumulates)
    accumulate_as_loss(objective, given.items[0].parameter);
  FOR_EACH (update, given) {
    if (!has_scaled_pass)
      check_was_scaled(optimizer, &update);
    update.gradient = guarded(&update, objective, scaled);
    PUSH(recorder.arena, parts[0], update);
  }
  if (given.count)
    qsort(parts[0].items, (size_t)parts[0].count, sizeof(Update), compare_updates);
  return parts;
}
