#include "dsl/training/average.h"

#include "dsl/compose.h"
#include "dsl/text.h"
#include "dsl/ties.h"
#include "dsl/variables.h"

#include <string.h>

// The average may lie inside the scope that it follows.
static bool is_in_followed_scope(const Average *average, const char *name) {
  return starts_with(name, average->of_prefix) && !starts_with(name, average->prefix);
}

static bool is_followed(const Average *average, const Variable *variable) {
  return is_models_own(variable) && is_in_followed_scope(average, variable->name);
}

static const char *moved_to(const char *prefix, const char *name, const char *old_prefix) {
  return arena_format(recorder.arena, "%s%s", prefix, name + strlen(old_prefix));
}

// The condition under which this function's optimizers, so far, update what the average follows; or NULL if none does.
static Node *find_update(const Average *average) {
  Node *any = NULL, *last = NULL;
  FOR_EACH (slot, recorder.slots)
    if (is_followed(average, slot->variable) && slot->updated_if && slot->updated_if != last) {
      last = slot->updated_if;
      any = any ? either(any, last) : last;
    }
  return any;
}

static void follow(const Average *average, Slot *leader, double rate, Node *is_updated) {
  const Variable *of = leader->variable;
  bool is_new;
  Slot *slot = declare_variable(moved_to(average->prefix, of->name, average->of_prefix), of->type, &of->shape, of->role,
                                &is_new);
  slot->variable->frozen = of->role == ROLE_PARAMETER;
  if (!slot->copy_of) {
    slot->copy_of = leader;
    slot->variable->follows = leader->variable;
  }
  Node *goal = read_slot(leader), *old = read_slot(slot);
  bool copies = rate == 1 || !is_float(of->type); // counters have no values in between
  Node *value = copies ? goal : cast(add(old, scale(subtract(goal, old), rate)), of->type);
  if (is_updated)
    update_if(is_updated, slot, value);
  else
    assign_slot(slot, value);
  slot->updated_if = is_updated;
  slot->is_tracked = true;
}

void nn_ema_(nn_site_ site, const char *scope, const char *of_scope, double rate) {
  begin_call(site);
  Average average = {member_name(scope, ""), member_name(of_scope, ""), recorder.call, recorder.slots.count, false};
  check_between(rate, 0, 1, "the rate");
  if (starts_with(average.of_prefix, average.prefix))
    REJECT("\"%s*\" cannot follow \"%s*\", which is part of it", average.prefix, average.of_prefix);
  spend(1);
  Node *is_updated = find_update(&average);
  average.awaits_update = !is_updated;
  PUSH(recorder.arena, recorder.averages, average);
  int followed = 0;
  FOR_EACH (slot, recorder.slots)
    if (is_followed(&average, slot->variable)) {
      follow(&average, slot, rate, is_updated);
      followed++;
    }
  if (!followed)
    REJECT("\"%s*\" matches no variable defined so far", average.of_prefix);
}

static void keep_if(const Average *average, Node *is_updated) {
  FOR_EACH (slot, recorder.slots)
    if (slot->assigned && is_models_own(slot->variable) && starts_with(slot->variable->name, average->prefix)) {
      assign_slot(slot, choose(is_updated, slot->assigned, build_variable(current_graph(), slot->variable)));
      slot->updated_if = is_updated;
    }
}

void finish_averages(void) {
  for (int i = 0; i < recorder.averages.count; i++) {
    Average *average = &recorder.averages.items[i];
    Node *is_updated = average->awaits_update ? find_update(average) : NULL;
    if (is_updated)
      keep_if(average, is_updated);
    average->awaits_update = false;
  }
}

void tie_averages(void) {
  FOR_EACH (average, recorder.averages) {
    recorder.call = average.source;
    FOR_EACH (tie, recorder.ties) {
      const char *copy = is_in_followed_scope(&average, tie.key) && is_in_followed_scope(&average, tie.name)
                             ? moved_to(average.prefix, tie.name, average.of_prefix)
                             : NULL;
      if (copy && find_slot(copy))
        add_tie(moved_to(average.prefix, tie.key, average.of_prefix), copy);
    }
  }
}

static void check_average(const Average *average) {
  for (int i = 0; i < recorder.slots.count; i++) {
    const Variable *variable = recorder.slots.items[i]->variable;
    if (is_followed(average, variable) && i >= average->known_variables)
      REJECT("\"%s\" is defined only later, at %s, and so would not be followed", variable->name,
             text_of_source(variable->source));
    if (!is_models_own(variable) || !starts_with(variable->name, average->prefix))
      continue;
    const char *leader = moved_to(average->of_prefix, variable->name, average->prefix);
    if (!find_slot(leader))
      REJECT("there is no \"%s\" for \"%s\" to follow", leader, variable->name);
  }
}

void check_averages(void) {
  FOR_EACH (average, recorder.averages) {
    recorder.call = average.source;
    check_average(&average);
  }
}
