#include "members.h"

#include "platform/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

json_t *describe_bits(const void *word) {
  uint64_t bits = 0;
  memcpy(&bits, word, sizeof bits);
  return json_sprintf("%016" PRIx64, bits);
}

static bool parse_digits(const char *text, const char *digits, uint64_t *value) {
  *value = 0;
  if (!text || !*text || text[strspn(text, digits)])
    return false;
  for (; *text; text++)
    if (__builtin_mul_overflow(*value, strlen(digits), value) ||
        __builtin_add_overflow(*value, strchr(digits, *text) - digits, value))
      return false;
  return true;
}

bool parse_count(const char *text, uint64_t *count) { return parse_digits(text, "0123456789", count); }

bool read_bits(const json_t *value, void *word) {
  uint64_t bits = 0;
  bool is_valid = parse_digits(json_string_value(value), "0123456789abcdef", &bits);
  memcpy(word, &bits, sizeof bits);
  return is_valid;
}

bool read_in_range(const json_t *object, const char *key, int64_t least, int64_t most, int64_t *number) {
  const json_t *value = json_object_get(object, key);
  *number = json_integer_value(value);
  return json_is_integer(value) && *number >= least && *number <= most;
}
