#include "models.h"

#include "support/small_models.h"

#include <glob.h>

static const glob_t *models(void) {
  static glob_t found;
  if (!found.gl_pathc)
    glob(SOURCE_DIR "/models/*.c", 0, NULL, &found);
  return &found;
}

int count_models(void) { return (int)models()->gl_pathc; }

const char *name_at(int index) {
  const char *file = strrchr(models()->gl_pathv[index], '/') + 1;
  return arena_format(test_arena(), "%.*s", (int)strcspn(file, "."), file);
}

const char *model_at(int index) { return small_model(name_at(index)); }
const char *model_named(const char *name) { return arena_format(test_arena(), SOURCE_DIR "/models/%s.c", name); }
