// A load, and its stages in their order. Only the last, load_values, changes the instance.
#ifndef NNCC_RUNTIME_CHECKPOINT_LOADING_H
#define NNCC_RUNTIME_CHECKPOINT_LOADING_H

#include "core/listing.h"
#include "fit/fit.h"
#include "members.h"
#include "metadata.h"
#include "platform/error.h"
#include "platform/files.h"

typedef struct Source Source;
typedef struct Key Key;

// One safetensors file.
struct Source {
  Source *next;
  const char *name;   // for messages
  const char *memory; // or else NULL, and it is a file
  FileHandle handle;
  FileStamp stamp; // of when it was opened; memory has only its bytes
  int order;       // of the caller's paths; shards have the same
  json_t *index;   // of a shard, or NULL
  Safetensors file;
  Metadata metadata;
  json_t *checksums, *optimizers, *averages; // its tables, or NULL
  Key *keys;                                 // one for each tensor, in their order, and then the aliases
  size_t key_count;
  const char *conflict; // why its run cannot be resumed, or NULL
};

typedef enum {
  KEY_WEIGHT,    // a parameter or state
  KEY_OPTIMIZER, // a single number, such as opt.lr
  KEY_MOMENT,    // what an optimizer keeps for one parameter
  KEY_STREAM
} KeyKind;

// A name under which a file offers a tensor.
struct Key {
  const char *stored_name, *name; // before and after renaming
  const Source *source;
  const StoredTensor *tensor;
  KeyKind kind;
  size_t optimizer_length; // that of the name of its owner, with which it starts; or 0
  const char *parameter;   // of a moment, after renaming
  int variable;            // that it names, or NO_VARIABLE
  bool is_renamed, is_passed_over;
  // Aliases of a tensor and nn_ema copies of it are a family, of which a program needs only one. This is its head.
  Key *family;
  bool is_family_used;
  Key *tied; // the next that is chosen for its variable, under another of its names; their values must be equal
};

typedef struct {
  nncc_model *model;
  nncc_load_options options;
  const char *origin; // the caller's paths, for messages
  Source *sources, *last_source;
  json_t *notes; // the instance's, and the files' over them
  Key **chosen;  // for each variable, the key that gives it a value, or NULL
  Heap heap;
} Load;

#define FOR_EACH_SOURCE(source, load) for (Source *source = (load)->sources; source; source = source->next)
#define FOR_EACH_KEY(key, source) for (Key *key = (source)->keys; key < (source)->keys + (source)->key_count; key++)

static inline nncc_status lack_memory_to_load(const Load *load) {
  return FAIL(NNCC_ERROR_RESOURCE, "out of memory for loading %s", load->origin);
}

// Sets the pointer to zeroed memory that lasts as long as the load.
#define ALLOCATE(load, pointer, bytes)                                                                                 \
  TRY(((pointer) = heap_allocate(&(load)->heap, bytes)) ? NNCC_OK : lack_memory_to_load(load))

// loading.c

nncc_status print_text(Load *load, const char **text, const char *format, ...) __attribute__((format(printf, 3, 4)));
bool is_skipped(const Load *load, const char *name);
bool has_skipped_name(const Load *load, const nncc_tensor_info *variable);
bool is_unused(const Load *load, const Key *key);

// sources.c. close_sources must follow, even if these fail.

nncc_status add_file(Load *load, const char *path, int order);
nncc_status add_memory(Load *load, const void *data, size_t bytes);
void close_sources(const Load *load);

nncc_status read_at(const Source *source, uint64_t offset, void *data, size_t bytes);

// shards.c

nncc_status add_path(Load *load, const char *path, int order); // a file, an index or a folder

// keys.c

nncc_status list_keys(Load *load, Source *source);

// matching.c

nncc_status match_keys(Load *load);

// mirrors.c

void join_mirrors(const Load *load, const Source *source); // into families, once the keys are chosen

// report.c

nncc_status report_match(Load *load); // writes the instance's report, and refuses what the flags do not allow

// values.c

nncc_status load_values(Load *load); // checks every chosen tensor, and then stores it

#endif
