// In place of checkpoint/, where there are no files.
#include "platform/error.h"
#include "system.h"

static nncc_status refuse(const char *caller) {
  return FAIL(NNCC_ERROR_UNSUPPORTED,
              "%s: the runtime for " SYSTEM_NAME " has no checkpoints; use nncc_get and nncc_set", caller);
}

nncc_status nncc_save(nncc_model *model, const char *path) { return refuse(__func__); }
nncc_status nncc_save_matching(nncc_model *model, const char *path, const char *glob) { return refuse(__func__); }
nncc_status nncc_allow_not_finite(nncc_model *model, int allow) { return refuse(__func__); }
nncc_status nncc_load(nncc_model *model, const char *path, unsigned flags) { return refuse(__func__); }
nncc_status nncc_set_note(nncc_model *model, const char *name, const char *text) { return refuse(__func__); }
const char *nncc_note(const nncc_model *model, const char *name) { return NULL; }

nncc_status nncc_load_files(nncc_model *model, const char *const *paths, int count, const nncc_load_options *options,
                            const nncc_load_report **report) {
  static const nncc_load_report empty = {.size = sizeof empty};
  if (report)
    *report = &empty;
  return refuse(__func__);
}

nncc_status nncc_save_memory(nncc_model *model, void **data, size_t *bytes, const char *glob) {
  if (data)
    *data = NULL;
  return refuse(__func__);
}

nncc_status nncc_load_memory(nncc_model *model, const void *data, size_t bytes, unsigned flags) {
  return refuse(__func__);
}

void nncc_free(void *data) {}
