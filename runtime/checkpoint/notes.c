// A note is checked when it is set, so that it is not what makes a later save fail.
#include "notes.h"

#include "core/instance.h"
#include "platform/error.h"

#include <string.h>

enum { MAX_NOTE_BYTES = 4 << 20 };

json_t *copy_notes(const nncc_model *model) {
  return model->checkpoint.notes ? json_copy(model->checkpoint.notes) : json_object();
}

void replace_notes(nncc_model *model, json_t *notes) {
  json_decref(model->checkpoint.notes);
  model->checkpoint.notes = json_incref(notes);
  model->checkpoint.free_notes = json_decref;
}

nncc_status nncc_set_note(nncc_model *model, const char *name, const char *text) {
  REQUIRE(model);
  REQUIRE(name);
  if (!text) {
    json_object_del(model->checkpoint.notes, name);
    return NNCC_OK;
  }
  if (strlen(text) > MAX_NOTE_BYTES)
    return FAIL(NNCC_ERROR_ARGUMENT, "the note %s has %zu bytes; the limit is %d", name, strlen(text), MAX_NOTE_BYTES);
  json_t *notes = with_member(copy_notes(model), name, json_string(text));
  if (!notes)
    return FAIL(NNCC_ERROR_ARGUMENT, "the note %s is not UTF-8, or there is no memory for it", name);
  replace_notes(model, notes);
  json_decref(notes);
  return NNCC_OK;
}

const char *nncc_note(const nncc_model *model, const char *name) {
  return PRESENT(model) && PRESENT(name) ? json_string_value(json_object_get(model->checkpoint.notes, name)) : NULL;
}
