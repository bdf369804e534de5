#include "members.h"

#include "error.h"

#include <stdlib.h>

json_t *with_member(json_t *object, const char *key, json_t *value) {
  if (json_object_set_new(object, key, value) == 0)
    return object;
  json_decref(object);
  return NULL;
}

// Not json_dumps, whose result belongs to whatever allocator the application has given Jansson. Sorted keys give
// equal state equal bytes.
json_t *as_string(json_t *value) {
  const size_t flags = JSON_COMPACT | JSON_SORT_KEYS;
  size_t length = json_dumpb(value, NULL, 0, flags);
  char *text = length ? calloc(1, length) : NULL;
  json_t *string = text && json_dumpb(value, text, length, flags) == length ? json_stringn(text, length) : NULL;
  free(text);
  json_decref(value);
  return string;
}

json_t *with_table(json_t *metadata, const char *key, json_t *table) {
  if (!table || json_object_size(table) > 0)
    return with_member(metadata, key, as_string(table));
  json_decref(table);
  return metadata;
}

nncc_status refuse_damaged(const char *origin, const char *key) {
  return FAIL(NNCC_ERROR_FORMAT, "%s: %s in its metadata is damaged", origin, key);
}

nncc_status read_table(const Safetensors *file, const char *key, const char *origin, json_t **table) {
  const char *text = find_metadata(file, key), *name = NULL;
  *table = text ? json_loads(text, JSON_REJECT_DUPLICATES, NULL) : NULL;
  bool is_valid = !text || json_is_object(*table);
  const json_t *value = NULL;
  json_object_foreach(*table, name, value) { is_valid &= json_is_string(value); }
  return is_valid ? NNCC_OK : refuse_damaged(origin, key);
}
