#include "dsl/ties.h"

#include "dsl/definitions.h"
#include "dsl/variables.h"

#include <stdlib.h>
#include <string.h>

const Tie *find_tie(const char *key) {
  int place = map_find(&recorder.tie_places, key, strlen(key));
  return place == ABSENT ? NULL : &recorder.ties.items[place];
}

const char *own_name(const char *name) {
  const Tie *tie = find_tie(name);
  return tie ? tie->name : name;
}

void add_tie(const char *key, const char *name) {
  const Tie *earlier = find_tie(key);
  const Slot *slot = find_slot(key);
  if (strcmp(key, name) == 0)
    REJECT("\"%s\" cannot be tied to itself", key);
  if (slot)
    REJECT("\"%s\" is a variable of its own, at %s, so it cannot be a key of \"%s\"", key,
           text_of_source(slot->variable->source), name);
  if (earlier && strcmp(earlier->name, name) != 0)
    REJECT("\"%s\" is tied to \"%s\" here, but to \"%s\" at %s", key, name, earlier->name,
           text_of_source(earlier->source));
  spend(1);
  if (!earlier) {
    map_number(recorder.arena, &recorder.tie_places, key, strlen(key));
    PUSH(recorder.arena, recorder.ties, (Tie){key, name, recorder.call});
  }
}

void nn_tie_(nn_site_ site, const char *key, const char *name) {
  begin_call(site);
  check_variable_name(key);
  check_variable_name(name);
  add_tie(arena_format(recorder.arena, "%s", key), arena_format(recorder.arena, "%s", name));
}

static int compare_keys(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void finish_ties(void) {
  FOR_EACH (tie, recorder.ties) {
    recorder.call = tie.source;
    const Slot *slot = find_slot(tie.name);
    if (find_tie(tie.name))
      REJECT("\"%s\" is itself only a key; tie \"%s\" to \"%s\"", tie.name, tie.key, own_name(tie.name));
    if (!slot)
      reject_unknown_variable(tie.name);
    if (!is_models_own(slot->variable))
      REJECT("\"%s\" is an optimizer's; only parameters and state can be tied", tie.name);
    PUSH(recorder.arena, slot->variable->tied_keys, tie.key);
  }
  FOR_EACH (variable, recorder.program->variables) // the order of the calls may depend on the C compiler
    if (variable->tied_keys.count > 0)
      qsort((void *)variable->tied_keys.items, (size_t)variable->tied_keys.count, sizeof(char *), compare_keys);
}
