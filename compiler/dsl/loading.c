#include "dsl/loading.h"

#include "dsl/text.h"
#include "dsl/variables.h"

#include <string.h>

// A helper that declares its keys runs once for each function that calls it.
void nn_ignore_keys_(nn_site_ site, const char *glob) {
  begin_call(site);
  check_text(glob, "glob");
  spend(1);
  FOR_EACH (earlier, recorder.program->ignored_keys)
    if (strcmp(earlier, glob) == 0)
      return;
  PUSH(recorder.arena, recorder.program->ignored_keys, arena_format(recorder.arena, "%s", glob));
}

void nn_optional_(nn_site_ site, const char *glob) {
  begin_call(site);
  note_glob(glob, false);
  PUSH(recorder.arena, recorder.optional_globs, arena_format(recorder.arena, "%s", glob));
}

void mark_variables_for_loading(void) {
  bool trains = recorder.program->optimizers.count > 0;
  FOR_EACH (slot, recorder.slots)
    slot->variable->is_fixed =
        slot->variable->frozen || (slot->variable->role == ROLE_PARAMETER && trains && !slot->trained);
  FOR_EACH (glob, recorder.optional_globs)
    FOR_EACH (slot, recorder.slots)
      slot->variable->is_optional |= is_models_own(slot->variable) && glob_matches(glob, slot->variable->name);
}
