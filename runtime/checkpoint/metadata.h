// What a checkpoint holds besides variables: the version of its format, the shuffler, and the position of nncc_fit.
#ifndef NNCC_RUNTIME_CHECKPOINT_METADATA_H
#define NNCC_RUNTIME_CHECKPOINT_METADATA_H

#include "common/safetensors.h"
#include "fit/run.h"

#define VERSION_KEY "nncc.version"

// A JSON object of strings, or NULL if memory runs out. Only a whole checkpoint has more than the version.
struct json_t *make_metadata(const nncc_model *model, bool is_whole);

typedef struct {
  bool is_whole; // otherwise there is nothing to restore
  uint64_t shuffled_epochs;
  Run *position; // NULL if there was no run, or the program lacks its function
} Metadata;

// `origin` names the file in messages.
nncc_status read_metadata(Metadata *metadata, Heap *heap, const nncc_model *model, const Safetensors *file,
                          const char *origin);
void restore_metadata(nncc_model *model, const Metadata *metadata);

#endif
