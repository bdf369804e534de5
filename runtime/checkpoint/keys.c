// Lists what a file offers, as the file names it: each tensor, of which kind it is, and which belong together.
#include "common/globs.h"
#include "common/settings.h"
#include "core/variables.h"
#include "loading.h"
#include "optimizers.h"

static Key *find_key(const Source *source, const char *name) {
  const StoredTensor *tensor = name ? find_stored_tensor(&source->file, name) : NULL;
  return tensor ? &source->keys[tensor - source->file.tensors] : NULL;
}

// A key that names a variable has that variable's kind. Only other keys are classified by their names.
static void classify(const nncc_model *model, Key *key) {
  int index = look_up_variable(model, key->stored_name);
  const nncc_tensor_info *variable = index == NO_VARIABLE ? NULL : model->info.variables[index];
  if (variable && is_weight(variable))
    return;
  if (variable ? variable->role == NNCC_ROLE_RANDOM
               : glob_matches("nncc.seed,nncc.draws.*," DROPOUT_PREFIX "*", key->stored_name))
    key->kind = KEY_STREAM;
  else if (variable)
    key->kind = KEY_OPTIMIZER;
  claim_for_optimizer(key);
}

// Of tied weights, safetensors' save_model stores one. In the metadata, each other name has that one's as its value.
static void add_aliases(Source *source, json_t *metadata) {
  const char *name = NULL;
  const json_t *value = NULL;
  json_object_foreach(metadata, name, value) {
    const Key *stored = find_key(source, json_string_value(value));
    if (stored && stored->kind == KEY_WEIGHT && !find_key(source, name)) {
      Key *alias = &source->keys[source->key_count++];
      *alias = *stored;
      alias->stored_name = name;
    }
  }
}

nncc_status list_keys(Load *load, Source *source) {
  const Safetensors *file = &source->file;
  json_t *own = all_metadata(file), *shared = json_object_get(source->index, "metadata");
  ALLOCATE(load, source->keys, (file->count + json_object_size(own) + json_object_size(shared)) * sizeof(Key));
  source->key_count = file->count;
  for (size_t t = 0; t < file->count; t++) {
    Key *key = &source->keys[t];
    *key = (Key){.stored_name = file->tensors[t].name, .source = source, .tensor = &file->tensors[t]};
    Key *original = find_key(source, json_string_value(json_object_get(source->averages, key->stored_name)));
    key->family = original ? original : key;
    classify(load->model, key);
  }
  add_aliases(source, own);
  add_aliases(source, shared);
  return NNCC_OK;
}
