// An application's own text, which goes into checkpoints and comes back from them.
#ifndef NNCC_RUNTIME_CHECKPOINT_NOTES_H
#define NNCC_RUNTIME_CHECKPOINT_NOTES_H

#include "members.h"

#define NOTES_KEY "nncc.notes"

// A table of the caller's own; NULL if memory runs out.
json_t *copy_notes(const nncc_model *model);

// The instance takes a reference to the table.
void replace_notes(nncc_model *model, json_t *notes);

#endif
