#include "dsl/parameters.h"

#include "dsl/text.h"
#include "dsl/variables.h"

static bool is_listed(const ParameterList *list, const Variable *variable) {
  return variable->role == ROLE_PARAMETER && glob_matches(list->glob, variable->name) &&
         !(list->only_trainable && variable->frozen);
}

nn_parameters nn_named_parameters_(nn_site_ site, const char *glob, nn_parameters_options_ options) {
  begin_call(site);
  note_glob(glob, false);
  ParameterList list = {arena_format(recorder.arena, "%s", glob), options.trainable, recorder.call,
                        recorder.slots.count};
  PUSH(recorder.arena, recorder.parameter_lists, list);
  NameList names = {0};
  LIST(nn_tensor) values = {0};
  FOR_EACH (slot, recorder.slots)
    if (is_listed(&list, slot->variable)) {
      spend(1);
      slot->is_listed_as_trainable |= list.only_trainable;
      PUSH(recorder.arena, names, slot->variable->name);
      PUSH(recorder.arena, values, tensor_of(read_slot(slot)));
    }
  if (!names.count)
    REJECT("the glob \"%s\" matches no %sparameter defined so far", glob, list.only_trainable ? "trainable " : "");
  return (nn_parameters){names.count, names.items, values.items};
}

void check_parameter_lists(void) {
  FOR_EACH (list, recorder.parameter_lists)
    for (int i = list.known_variables; i < recorder.slots.count; i++) {
      const Variable *variable = recorder.slots.items[i]->variable;
      if (is_listed(&list, variable))
        fatal_at(list.source,
                 "\"%s\" is defined only later, at %s, and so would not be listed; move this call, or "
                 "narrow the glob \"%s\"",
                 variable->name, text_of_source(variable->source), list.glob);
    }
}
