#include "dsl/variables.h"

#include "autodiff/custom.h"
#include "autodiff/rules.h"
#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/loops.h"
#include "dsl/text.h"
#include "dsl/ties.h"

#include <assert.h>
#include <string.h>

Slot *find_slot(const char *name) {
  int place = map_find(&recorder.slot_places, name, strlen(name));
  return place == ABSENT ? NULL : recorder.slots.items[place];
}

static bool is_frozen_already(const char *name) {
  FOR_EACH (glob, recorder.globs)
    if (glob.freezes && glob_matches(glob.text, name))
      return true;
  FOR_EACH (average, recorder.averages)
    if (starts_with(name, average.prefix))
      return true;
  return map_find(&recorder.frozen_from_start, name, strlen(name)) != ABSENT;
}

Slot *add_slot(const char *name, Type type, const Shape *shape, Role role) {
  const Tie *tie = find_tie(name);
  if (tie)
    REJECT("\"%s\" cannot be defined, as it is a key of \"%s\" since %s; nn_read gives its value", name, tie->name,
           text_of_source(tie->source));
  spend(1);
  Slot *slot = NEW(recorder.arena, Slot);
  slot->variable = program_add_variable(recorder.program, name, type, shape, role);
  slot->variable->source = recorder.call;
  slot->variable->frozen = role == ROLE_PARAMETER && is_frozen_already(name);
  int place = map_number(recorder.arena, &recorder.slot_places, name, strlen(name));
  assert(place == recorder.slots.count && "the name is taken");
  PUSH(recorder.arena, recorder.slots, slot);
  return slot;
}

static const char *text_of_role(Role role) {
  switch (role) {
  case ROLE_PARAMETER: return "a parameter";
  case ROLE_STATE: return "untrained state";
  case ROLE_OPTIMIZER: return "an optimizer's";
  case ROLE_RANDOM: return "a random stream's";
  }
  __builtin_unreachable();
}

void check_variable_name(const char *name) {
  check_text(name, "name");
  if (starts_with(name, RESERVED_PREFIX))
    REJECT("\"%s\" is reserved, like every name that starts with \"" RESERVED_PREFIX "\"", name);
}

void check_agrees(const Variable *variable, Type type, const Shape *shape) {
  if (variable->type != type || !same_shape(&variable->shape, shape))
    REJECT("\"%s\" is %s %s here, but %s %s at %s", variable->name, type_name(type), text_of_shape(shape),
           type_name(variable->type), text_of_shape(&variable->shape), text_of_source(variable->source));
}

Slot *declare_variable(const char *name, Type type, const Shape *shape, Role role, bool *is_new) {
  check_variable_name(name);
  if (has_dynamic_dim(shape))
    REJECT("the shape of \"%s\", %s, cannot depend on the row count", name, text_of_shape(shape));
  check_element_count(shape);
  Slot *slot = find_slot(name);
  *is_new = !slot || slot->presumed;
  if (!slot)
    return add_slot(name, type, shape, role);
  Variable *variable = slot->variable;
  if (slot->presumed && role != ROLE_OPTIMIZER)
    REJECT("\"%s\" is used at %s, before this definition", name, text_of_source(variable->source));
  if (variable->role != role)
    REJECT("\"%s\" is %s here, but %s at %s", name, text_of_role(role), text_of_role(variable->role),
           text_of_source(variable->source));
  check_agrees(variable, type, shape);
  if (slot->presumed)
    variable->source = recorder.call;
  slot->presumed = false;
  return slot;
}

const char *member_name(const char *scope, const char *member) {
  check_text(scope, "name");
  return arena_format(recorder.arena, "%s.%s", scope, member);
}

Node *read_slot(Slot *slot) {
  if (!slot->current) {
    slot->current = slot->assigned ? detach(slot->assigned) : build_variable(current_graph(), slot->variable);
    note_of(slot->current)->read_of = slot;
    PUSH(recorder.arena, slot->reads, slot->current);
  }
  return slot->current;
}

void assign_slot(Slot *slot, Node *value) {
  if (recorder.function.loop)
    check_outside_loops(arena_format(recorder.arena, "\"%s\" cannot change", slot->variable->name),
                        "carry the value, and assign it after the loop");
  slot->assigned = value;
  slot->current = NULL;
}

void update_if(Node *condition, Slot *slot, Node *value) {
  bool is_settled = slot->assigned == slot->settled;
  assign_slot(slot, condition ? choose(condition, value, read_slot(slot)) : value);
  slot->settled = is_settled ? slot->assigned : slot->settled;
}

bool may_learn(const Node *node) {
  const Slot *slot = note_of(node)->read_of;
  if (slot)
    return slot->variable->role == ROLE_PARAMETER && !slot->variable->frozen;
  return custom_gradient_of(node) || (node->op == OP_CARRY && is_float(node->type)); // by way of a later node
}

bool may_pass_gradient(const Node *node, int operand) {
  return passes_gradient(node, operand) || custom_gradient_of(node);
}

// An evaluation leaves alone what is learnt, which in a function that trains is everything.
static void finish_assignment(Slot *slot) {
  Graph *graph = current_graph();
  graph->source = slot->assigned->source;
  Node *value = slot->assigned, *condition = value == slot->settled ? NULL : is_faultless();
  if (value != slot->settled && (recorder.function.trains || slot->is_tracked))
    condition = all_of(condition, is_learning());
  if (condition)
    value = choose(condition, value, slot->settled ? slot->settled : build_variable(graph, slot->variable));
  build_assign(graph, slot->variable, cast(value, slot->variable->type));
}

void finish_assignments(void) {
  FOR_EACH (slot, recorder.slots) {
    if (slot->assigned)
      finish_assignment(slot);
    slot->assigned = slot->current = slot->settled = slot->updated_if = slot->count = NULL;
    slot->is_tracked = false;
    slot->reads.count = 0;
  }
}

void note_glob(const char *glob, bool freezes) {
  check_text(glob, "glob");
  spend(1);
  PUSH(recorder.arena, recorder.globs, (GlobUse){arena_format(recorder.arena, "%s", glob), recorder.call, freezes});
}
