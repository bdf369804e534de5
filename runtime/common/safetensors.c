// Reads and writes the header of a safetensors file. Nothing in a header is trusted before it has been checked.
#include "safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define METADATA "__metadata__"

static const struct {
  const char *name;
  size_t bytes;
} types[] = {
    [STORED_BOOL] = {"BOOL", 1}, [STORED_U8] = {"U8", 1},   [STORED_I8] = {"I8", 1},     [STORED_U16] = {"U16", 2},
    [STORED_I16] = {"I16", 2},   [STORED_U32] = {"U32", 4}, [STORED_I32] = {"I32", 4},   [STORED_U64] = {"U64", 8},
    [STORED_I64] = {"I64", 8},   [STORED_F16] = {"F16", 2}, [STORED_BF16] = {"BF16", 2}, [STORED_F32] = {"F32", 4},
    [STORED_F64] = {"F64", 8},   [STORED_OTHER] = {"", 0},
};

size_t stored_type_bytes(StoredType type) { return types[type].bytes; }

static StoredType type_named(const char *name) {
  StoredType type = STORED_BOOL;
  while (type < STORED_OTHER && strcmp(types[type].name, name) != 0)
    type++;
  return type;
}

static uint64_t dense_bytes(const StoredTensor *tensor) {
  uint64_t bytes = stored_type_bytes(tensor->type);
  for (int d = 0; d < tensor->rank; d++)
    bytes *= (uint64_t)tensor->shape[d];
  return bytes;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const StoredTensor *)a)->name, ((const StoredTensor *)b)->name);
}

// Reading

__attribute__((format(printf, 2, 3))) static void set_problem(Safetensors *file, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(file->problem, sizeof file->problem, format, values);
  va_end(values);
}

#define REFUSE(file, ...) (set_problem(file, __VA_ARGS__), false)

static bool lack_memory(Safetensors *file) {
  file->is_out_of_memory = true;
  return REFUSE(file, "out of memory for its header");
}

bool measure_safetensors(Safetensors *file, const void *start, uint64_t file_bytes, size_t *header_bytes) {
  *file = (Safetensors){0};
  uint64_t length = 0;
  if (file_bytes < sizeof length)
    return REFUSE(file, "truncated, or not a safetensors file: it has only %" PRIu64 " bytes", file_bytes);
  memcpy(&length, start, sizeof length);
  if (length > SAFETENSORS_MAX_HEADER_BYTES && memcmp(start, "PK\3\4", 4) == 0)
    return REFUSE(file, "a zip archive, as from torch.save or numpy.savez, and not a safetensors file");
  if (length > SAFETENSORS_MAX_HEADER_BYTES)
    return REFUSE(file, "not a safetensors file, or its header of %" PRIu64 " bytes is past the limit of %d", length,
                  SAFETENSORS_MAX_HEADER_BYTES);
  if (length > file_bytes - sizeof length)
    return REFUSE(file, "truncated: it has %" PRIu64 " bytes, and its header alone takes %" PRIu64, file_bytes,
                  sizeof length + length);
  *header_bytes = sizeof length + length;
  return true;
}

uint64_t declared_safetensors_bytes(const char *header, size_t header_bytes) {
  json_t *json = json_loadb(header + SAFETENSORS_LENGTH_BYTES, header_bytes - SAFETENSORS_LENGTH_BYTES, 0, NULL);
  json_int_t furthest = 0;
  for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
    json_int_t end = json_integer_value(json_array_get(json_object_get(json_object_iter_value(at), "data_offsets"), 1));
    if (end > furthest && end <= INT64_MAX / 2)
      furthest = end;
  }
  json_decref(json);
  return header_bytes + (uint64_t)furthest;
}

static bool is_size(const json_t *value) { return json_is_integer(value) && json_integer_value(value) >= 0; }

static bool read_shape(Safetensors *file, StoredTensor *tensor, const json_t *shape) {
  if (!json_is_array(shape))
    return REFUSE(file, "tensor %s has no shape", tensor->name);
  if (json_array_size(shape) > SAFETENSORS_MAX_RANK)
    return REFUSE(file, "tensor %s has %zu dimensions; the limit is %d", tensor->name, json_array_size(shape),
                  SAFETENSORS_MAX_RANK);
  tensor->rank = (int)json_array_size(shape);
  int64_t room = SAFETENSORS_MAX_ELEMENTS;
  for (int d = 0; d < tensor->rank; d++) {
    if (!is_size(json_array_get(shape, d)))
      return REFUSE(file, "dimension %d of tensor %s is not a size", d, tensor->name);
    int64_t size = tensor->shape[d] = json_integer_value(json_array_get(shape, d));
    if (size > room)
      return REFUSE(file, "tensor %s is past the limit of %" PRId64 " elements", tensor->name,
                    SAFETENSORS_MAX_ELEMENTS);
    room /= size > 0 ? size : 1;
  }
  return true;
}

static bool read_tensor(Safetensors *file, StoredTensor *tensor, const json_t *entry, size_t header_bytes) {
  tensor->type_name = json_string_value(json_object_get(entry, "dtype"));
  if (!tensor->type_name)
    return REFUSE(file, "tensor %s has no dtype", tensor->name);
  tensor->type = type_named(tensor->type_name);
  if (!read_shape(file, tensor, json_object_get(entry, "shape")))
    return false;
  const json_t *offsets = json_object_get(entry, "data_offsets");
  const json_t *begin = json_array_get(offsets, 0), *end = json_array_get(offsets, 1);
  if (json_array_size(offsets) != 2 || !is_size(begin) || !is_size(end) ||
      json_integer_value(end) < json_integer_value(begin))
    return REFUSE(file, "the data_offsets of tensor %s are not a start and an end", tensor->name);
  tensor->offset = header_bytes + (uint64_t)json_integer_value(begin);
  tensor->bytes = (uint64_t)(json_integer_value(end) - json_integer_value(begin));
  if (tensor->type != STORED_OTHER && tensor->bytes != dense_bytes(tensor))
    return REFUSE(file, "tensor %s has %" PRIu64 " bytes, but its type and shape take %" PRIu64, tensor->name,
                  tensor->bytes, dense_bytes(tensor));
  return true;
}

static bool check_metadata(Safetensors *file, json_t *metadata) {
  if (!json_is_object(metadata) && !json_is_null(metadata))
    return REFUSE(file, METADATA " is not a JSON object");
  const char *key = NULL;
  const json_t *value = NULL;
  json_object_foreach(metadata, key, value) {
    if (!json_is_string(value))
      return REFUSE(file, "the value of %s in " METADATA " is not a string", key);
  }
  return true;
}

static bool read_entries(Safetensors *file, size_t header_bytes) {
  file->tensors = calloc(json_object_size(file->json) + 1, sizeof *file->tensors);
  if (!file->tensors)
    return lack_memory(file);
  const char *name = NULL;
  json_t *entry = NULL;
  json_object_foreach(file->json, name, entry) {
    if (strcmp(name, METADATA) == 0) {
      if (!check_metadata(file, entry))
        return false;
      continue;
    }
    StoredTensor *tensor = &file->tensors[file->count++];
    tensor->name = name;
    if (!read_tensor(file, tensor, entry, header_bytes))
      return false;
  }
  return true;
}

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

// An empty tensor comes before the one that starts where it does.
static int by_place(const void *a, const void *b) {
  const StoredTensor *first = a, *second = b;
  return first->offset != second->offset ? compare(first->offset, second->offset)
                                         : compare(first->bytes, second->bytes);
}

static bool check_places(Safetensors *file, size_t header_bytes, uint64_t file_bytes) {
  qsort(file->tensors, file->count, sizeof *file->tensors, by_place);
  uint64_t end = header_bytes;
  for (const StoredTensor *tensor = file->tensors; tensor < file->tensors + file->count; tensor++) {
    if (tensor->offset < end)
      return REFUSE(file, "tensor %s overlaps tensor %s", tensor->name, tensor[-1].name);
    if (tensor->offset > end)
      return REFUSE(file, "%" PRIu64 " bytes before tensor %s belong to no tensor", tensor->offset - end, tensor->name);
    end += tensor->bytes;
    if (end > file_bytes)
      return REFUSE(file, "truncated: it has %" PRIu64 " bytes, and tensor %s ends at %" PRIu64, file_bytes,
                    tensor->name, end);
  }
  return end == file_bytes || REFUSE(file, "its last %" PRIu64 " bytes belong to no tensor", file_bytes - end);
}

static bool parse_header(Safetensors *file, const char *text, size_t length) {
  json_error_t error = {0};
  file->json = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
  if (!file->json && json_error_code(&error) == json_error_out_of_memory)
    return lack_memory(file);
  if (!file->json)
    return REFUSE(file, "damaged, or not a safetensors file: at byte %d of its header, %s", error.position, error.text);
  return json_is_object(file->json) || REFUSE(file, "not a safetensors file: its header is not a JSON object");
}

bool open_safetensors(Safetensors *file, const void *start, uint64_t file_bytes) {
  size_t header_bytes = 0;
  if (!measure_safetensors(file, start, file_bytes, &header_bytes))
    return false;
  if (!parse_header(file, (const char *)start + SAFETENSORS_LENGTH_BYTES, header_bytes - SAFETENSORS_LENGTH_BYTES) ||
      !read_entries(file, header_bytes) || !check_places(file, header_bytes, file_bytes)) {
    close_safetensors(file);
    return false;
  }
  qsort(file->tensors, file->count, sizeof *file->tensors, by_name);
  return true;
}

void close_safetensors(Safetensors *file) {
  json_decref(file->json);
  free(file->tensors);
  file->json = NULL;
  file->tensors = NULL;
  file->count = 0;
}

const StoredTensor *find_stored_tensor(const Safetensors *file, const char *name) {
  return bsearch(&(StoredTensor){.name = name}, file->tensors, file->count, sizeof *file->tensors, by_name);
}

json_t *all_metadata(const Safetensors *file) { return json_object_get(file->json, METADATA); }

const char *find_metadata(const Safetensors *file, const char *key) {
  return json_string_value(json_object_get(all_metadata(file), key));
}

KeySummary summarize_keys(const Safetensors *file) {
  enum { MOST_KEYS = 4, MOST_BYTES_OF_KEY = 80 }; // so that it all fits
  KeySummary summary = {"it has no keys"};
  int length = 0;
  for (size_t t = 0; t < file->count && t < MOST_KEYS; t++)
    length += snprintf(summary.text + length, sizeof summary.text - length, "%s %.*s", t ? "," : "its keys are",
                       MOST_BYTES_OF_KEY, file->tensors[t].name);
  if (file->count > MOST_KEYS)
    snprintf(summary.text + length, sizeof summary.text - length, " and %zu more", file->count - MOST_KEYS);
  return summary;
}

// Writing

// The format allows no padding between tensors, so the widest elements go first.
static int by_width_and_name(const void *a, const void *b) {
  const StoredTensor *first = a, *second = b;
  int order = compare(stored_type_bytes(second->type), stored_type_bytes(first->type));
  return order ? order : by_name(a, b);
}

// `offset` counts from the end of the header.
static json_t *describe_tensor(const StoredTensor *tensor, uint64_t offset) {
  json_t *shape = json_array();
  for (int d = 0; d < tensor->rank; d++)
    if (json_array_append_new(shape, json_integer(tensor->shape[d])) != 0) {
      json_decref(shape);
      return NULL;
    }
  return json_pack("{s:s, s:o, s:[I, I]}", "dtype", tensor->type_name, "shape", shape, "data_offsets",
                   (json_int_t)offset, (json_int_t)offset + (json_int_t)tensor->bytes);
}

static bool describe_file(json_t *header, StoredTensor *tensors, size_t count, json_t *metadata) {
  if (metadata && json_object_set(header, METADATA, metadata) != 0)
    return false;
  uint64_t offset = 0;
  for (StoredTensor *tensor = tensors; tensor < tensors + count; offset += tensor++->bytes) {
    tensor->type_name = types[tensor->type].name;
    tensor->bytes = dense_bytes(tensor);
    if (json_object_set_new(header, tensor->name, describe_tensor(tensor, offset)) != 0)
      return false;
  }
  return true;
}

// Spaces after the text bring the tensors to a multiple of 8.
static void *print_header(const json_t *header, size_t *header_bytes) {
  size_t printed = json_dumpb(header, NULL, 0, JSON_COMPACT);
  uint64_t length = printed + -printed % sizeof length;
  char *bytes = printed ? calloc(1, sizeof length + length) : NULL;
  if (!bytes)
    return NULL;
  memcpy(bytes, &length, sizeof length);
  memset(bytes + sizeof length, ' ', length);
  *header_bytes = sizeof length + length;
  if (json_dumpb(header, bytes + sizeof length, length, JSON_COMPACT) == printed)
    return bytes;
  free(bytes);
  return NULL;
}

void *make_safetensors_header(StoredTensor *tensors, size_t count, json_t *metadata, size_t *header_bytes) {
  qsort(tensors, count, sizeof *tensors, by_width_and_name);
  json_t *header = json_object();
  void *bytes = describe_file(header, tensors, count, metadata) ? print_header(header, header_bytes) : NULL;
  json_decref(header);
  for (size_t t = 0; bytes && t < count; t++)
    tensors[t].offset = t == 0 ? *header_bytes : tensors[t - 1].offset + tensors[t - 1].bytes;
  return bytes;
}
