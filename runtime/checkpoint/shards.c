// Finds the files that a path stands for. Published weights come as a folder, and large ones are split into shards,
// with an index in JSON whose `weight_map` names the shard of each key.
#include "common/globs.h"
#include "loading.h"

#include <string.h>

static nncc_status parse_index(Load *load, Source *file, json_t **index) {
  TRY(open_input_file(file->name, &file->handle, &file->stamp));
  if (file->stamp.bytes > SAFETENSORS_MAX_HEADER_BYTES)
    return FAIL(NNCC_ERROR_FORMAT, "%s is past the limit of %d bytes for an index of shards", file->name,
                SAFETENSORS_MAX_HEADER_BYTES);
  char *text = NULL;
  ALLOCATE(load, text, file->stamp.bytes);
  TRY(read_at(file, 0, text, file->stamp.bytes));
  json_error_t error = {0};
  *index = json_loadb(text, file->stamp.bytes, JSON_REJECT_DUPLICATES, &error);
  if (!*index)
    return FAIL(NNCC_ERROR_FORMAT, "%s: damaged, or not an index of shards: at line %d, %s", file->name, error.line,
                error.text);
  if (json_object_size(json_object_get(*index, "weight_map")) == 0)
    return FAIL(NNCC_ERROR_FORMAT, "%s is not an index of shards: it has no weight_map", file->name);
  return NNCC_OK;
}

static const char *file_name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static const Source *find_shard(const Load *load, const json_t *index, const char *name) {
  FOR_EACH_SOURCE (source, load)
    if (source->index == index && strcmp(file_name_of(source->name), name) == 0)
      return source;
  return NULL;
}

static nncc_status add_shard(Load *load, const char *index_path, json_t *index, const char *name, int order) {
  const char *path = NULL;
  TRY(print_text(load, &path, "%.*s%s", (int)(file_name_of(index_path) - index_path), index_path, name));
  TRY(add_file(load, path, order));
  load->last_source->index = json_incref(index);
  return NNCC_OK;
}

static nncc_status add_shards(Load *load, const char *path, json_t *index, int order) {
  const char *key = NULL;
  const json_t *value = NULL;
  json_object_foreach(json_object_get(index, "weight_map"), key, value) {
    const char *name = json_string_value(value);
    if (!name || strchr(name, '/'))
      return FAIL(NNCC_ERROR_FORMAT, "%s: the shard of %s is not the name of a file in the same folder", path, key);
    const Source *shard = find_shard(load, index, name);
    if (!shard) {
      TRY(add_shard(load, path, index, name, order));
      shard = load->last_source;
    }
    if (!find_stored_tensor(&shard->file, key))
      return FAIL(NNCC_ERROR_FORMAT, "%s lacks %s, which %s says that it has", shard->name, key, path);
  }
  return NNCC_OK;
}

static nncc_status add_index(Load *load, const char *path, int order) {
  Source file = {.name = path};
  json_t *index = NULL;
  nncc_status status = parse_index(load, &file, &index);
  close_input_file(file.handle);
  if (status == NNCC_OK)
    status = add_shards(load, path, index, order);
  json_decref(index);
  return status;
}

// For the one file in a folder that matches a glob.
typedef struct {
  Load *load;
  const char *folder, *glob, *found;
} Search;

static nncc_status consider_entry(const char *name, void *context) {
  Search *search = context;
  if (!glob_matches(search->glob, name))
    return NNCC_OK;
  if (search->found)
    return FAIL(NNCC_ERROR_FORMAT, "the folder %s has both %s and %s; name the one to load", search->folder,
                file_name_of(search->found), name);
  return print_text(search->load, &search->found, "%s%s%s", search->folder, *file_name_of(search->folder) ? "/" : "",
                    name);
}

static nncc_status find_weights(Load *load, const char *folder, const char **found) {
  static const char *const choices[] = {"model.safetensors,model.safetensors.index.json",
                                        "*.safetensors.index.json,!.*", "*.safetensors,!.*"};
  for (size_t c = 0; c < sizeof choices / sizeof *choices; c++) {
    Search search = {.load = load, .folder = folder, .glob = choices[c]};
    TRY(list_folder(folder, consider_entry, &search));
    *found = search.found;
    if (*found)
      return NNCC_OK;
  }
  return FAIL(NNCC_ERROR_FILE, "%s is a folder, and has no .safetensors file", folder);
}

nncc_status add_path(Load *load, const char *path, int order) {
  if (is_folder(path))
    TRY(find_weights(load, path, &path));
  return glob_matches("*.json", path) ? add_index(load, path, order) : add_file(load, path, order);
}
