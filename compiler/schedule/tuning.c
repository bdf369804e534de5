// The policy of -tune behind choose_among: it looks each rank up in a Tuning.
#include "schedule/tuning.h"

static int rank_as_tuned(Chooser *chooser, Decision decision, int count) {
  (void)count;
  const Tuning *tuning = chooser->settings;
  if (decision.setting == UNTUNED.setting || decision.site == NO_PRODUCT || decision.site >= tuning->product_count)
    return 0;
  const int8_t *settings = decision.site == WHOLE_PROGRAM ? tuning->preferences : tuning->products[decision.site].knobs;
  return settings[decision.setting];
}

Chooser *tuned_chooser(Arena *arena, const Tuning *tuning) {
  return arena_copy(arena, &(Chooser){.rank = rank_as_tuned, .settings = tuning}, sizeof(Chooser));
}

static int rank_by_knob(Chooser *chooser, Decision decision, int count) {
  (void)count;
  const Setting *setting = chooser->settings;
  return decision.setting == setting->knob && decision.site >= 0 ? setting->rank : 0;
}

Chooser *knob_chooser(Arena *arena, Setting setting) {
  Chooser chooser = {.rank = rank_by_knob, .settings = arena_copy(arena, &setting, sizeof(setting))};
  return arena_copy(arena, &chooser, sizeof(chooser));
}
