#include "dsl/variables.h"

#include "autodiff/custom.h"
#include "autodiff/rules.h"
#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/initial.h"
#include "dsl/optimizers.h"
#include "dsl/text.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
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

static void check_variable_name(const char *name) {
  check_text(name, "name");
  if (starts_with(name, RESERVED_PREFIX))
    REJECT("\"%s\" is reserved, like every name that starts with \"" RESERVED_PREFIX "\"", name);
}

static void check_agrees(const Variable *variable, Type type, const Shape *shape) {
  if (variable->type != type || !same_shape(&variable->shape, shape))
    REJECT("\"%s\" is %s %s here, but %s %s at %s", variable->name, type_name(type), text_of_shape(shape),
           type_name(variable->type), text_of_shape(&variable->shape), text_of_source(variable->source));
}

Slot *declare_variable(const char *name, Type type, const Shape *shape, Role role, bool *is_new) {
  check_variable_name(name);
  if (has_batch(shape))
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
  return slot ? slot->variable->role == ROLE_PARAMETER && !slot->variable->frozen : custom_gradient_of(node) != NULL;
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

static nn_tensor define(nn_site_ site, const char *name, nn_tensor initial, Role role) {
  begin_call(site);
  Node *value = node_as_is(initial);
  bool is_new;
  Slot *slot = declare_variable(name, value->type, &value->shape, role, &is_new);
  if (role == ROLE_PARAMETER && value->type != TYPE_F32)
    REJECT("the parameter \"%s\" must be f32, but is %s; use nn_state or nn_cast", name, type_name(value->type));
  Graph *recipe = extract_initial_value(name, value); // even if not needed, so that its draws do not count
  if (is_new)
    slot->initial = recipe;
  return tensor_of(read_slot(slot));
}

nn_tensor nn_param_(nn_site_ site, const char *name, nn_tensor initial) {
  return define(site, name, initial, ROLE_PARAMETER);
}

nn_tensor nn_state_(nn_site_ site, const char *name, nn_tensor initial) {
  return define(site, name, initial, ROLE_STATE);
}

static _Noreturn void reject_unknown(const char *name) {
  const char *nearest = NULL;
  int least = 2 + (int)strlen(name) / 4;
  FOR_EACH (slot, recorder.slots) {
    int distance = edit_distance(name, slot->variable->name);
    if (distance < least && !slot->presumed && slot->variable->role != ROLE_RANDOM) {
      least = distance;
      nearest = slot->variable->name;
    }
  }
  if (nearest)
    REJECT("unknown variable \"%s\"; did you mean \"%s\"?", name, nearest);
  REJECT("unknown variable \"%s\"; define it first, with nn_param, nn_state, a layer or an optimizer", name);
}

static Slot *named_slot(const char *name) {
  check_variable_name(name);
  Slot *slot = find_slot(name);
  if (slot)
    return slot;
  Type type;
  Shape shape;
  if (!is_optimizers_name(name, &type, &shape))
    reject_unknown(name);
  slot = add_slot(name, type, &shape, ROLE_OPTIMIZER);
  slot->presumed = true;
  return slot;
}

nn_tensor nn_read_(nn_site_ site, const char *name) {
  begin_call(site);
  return tensor_of(read_slot(named_slot(name)));
}

// A number fills the variable, if the type can hold it.
static Node *filled_with(nn_operand_ x, Slot *slot) {
  const Variable *variable = slot->variable;
  if (variable->type == TYPE_BOOL && x.kind == NN_IS_INTEGER_ && (x.integer == 0 || x.integer == 1))
    return build_number(current_graph(), TYPE_BOOL, &variable->shape, (double)x.integer);
  Node *nodes[2];
  promote_operands((nn_operand_[]){nn_of_tensor_(tensor_of(read_slot(slot))), x}, 2, TYPE_BOOL, nodes);
  Node *value = is_half(variable->type) ? cast(nodes[1], variable->type) : nodes[1];
  return build_broadcast(current_graph(), value, &variable->shape);
}

void nn_assign_(nn_site_ site, const char *name, nn_operand_ x) {
  begin_call(site);
  Slot *slot = named_slot(name);
  Node *value = x.kind == NN_IS_TENSOR_ ? node_as_is(x.tensor) : filled_with(x, slot);
  check_agrees(slot->variable, value->type, &value->shape);
  assign_slot(slot, value);
  recorder.function.trains |= slot->variable->role == ROLE_PARAMETER;
}

void note_glob(const char *glob, bool freezes) {
  check_text(glob, "glob");
  spend(1);
  PUSH(recorder.arena, recorder.globs, (GlobUse){arena_format(recorder.arena, "%s", glob), recorder.call, freezes});
}

void nn_freeze_(nn_site_ site, const char *glob) {
  begin_call(site);
  note_glob(glob, true);
  FOR_EACH (slot, recorder.slots)
    if (slot->variable->role == ROLE_PARAMETER && glob_matches(glob, slot->variable->name))
      slot->variable->frozen = true;
}

void recorder_freeze_from_start(const char *variable) {
  map_number(recorder.arena, &recorder.frozen_from_start, variable, strlen(variable));
}

NameList recorder_frozen_too_late(void) {
  NameList names = {0};
  FOR_EACH (slot, recorder.slots)
    if (slot->trained && slot->variable->frozen)
      PUSH(recorder.arena, names, slot->variable->name);
  return names;
}

const char *nn_name_(nn_site_ site, const char *format, ...) {
  begin_call(site);
  check_text(format, "format");
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0)
    REJECT("cannot format \"%s\"", format);
  const char *name = arena_copy(recorder.arena, text, (size_t)length + 1);
  free(text);
  spend(1 + length / (int)sizeof(Node));
  return name;
}

static void check_glob(const char *glob) {
  for (const char *rest = glob; rest;) {
    GlobTerm term = next_glob_term(&rest);
    bool matches = false;
    FOR_EACH (slot, recorder.slots)
      matches |= is_models_own(slot->variable) && term_matches(term, slot->variable->name);
    if (!matches)
      REJECT("\"%.*s\" in the glob \"%s\" matches no variable", term.length, term.pattern, glob);
  }
  FOR_EACH (slot, recorder.slots)
    if (is_models_own(slot->variable) && glob_matches(glob, slot->variable->name))
      return;
  REJECT("the glob \"%s\" matches no variable", glob);
}

void check_variables(void) {
  FOR_EACH (slot, recorder.slots) {
    recorder.call = slot->variable->source;
    if (slot->presumed)
      reject_unknown(slot->variable->name);
  }
  FOR_EACH (glob, recorder.globs) {
    recorder.call = glob.source;
    check_glob(glob.text);
  }
}
