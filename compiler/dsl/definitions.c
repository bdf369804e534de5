#include "dsl/definitions.h"

#include "dsl/compose.h"
#include "dsl/initial.h"
#include "dsl/settings.h"
#include "dsl/text.h"
#include "dsl/ties.h"
#include "dsl/training/optimizers.h"
#include "dsl/variables.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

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

_Noreturn void reject_unknown_variable(const char *name) {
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
  name = own_name(name);
  Slot *slot = find_slot(name);
  if (slot)
    return slot;
  Type type;
  Shape shape;
  if (!is_optimizers_name(name, &type, &shape))
    reject_unknown_variable(name);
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
  const SettingRange *range = slot->variable->role == ROLE_OPTIMIZER ? range_of_setting(name) : NULL;
  if (range)
    require_in_range(value, range, NULL, name);
  assign_slot(slot, value);
  recorder.function.trains |= slot->variable->role == ROLE_PARAMETER;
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
    if ((slot->trained || slot->is_listed_as_trainable) && slot->variable->frozen)
      PUSH(recorder.arena, names, slot->variable->name);
  return names;
}

const char *nn_name_(nn_site_ site, __attribute__((unused)) size_t checked, const char *format, ...) {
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
      reject_unknown_variable(slot->variable->name);
  }
  FOR_EACH (glob, recorder.globs) {
    recorder.call = glob.source;
    check_glob(glob.text);
  }
}
