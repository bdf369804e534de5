#include "checksums.h"

#include "common/crc.h"
#include "platform/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define OF_METADATA "__metadata__" // which no tensor can be called

typedef struct {
  char text[9];
} Digits;

static Digits digits_of(uint32_t checksum) {
  Digits digits;
  snprintf(digits.text, sizeof digits.text, "%08" PRIx32, checksum);
  return digits;
}

uint32_t begin_checksum(const StoredTensor *tensor) {
  uint32_t crc = extend_crc(0, tensor->type_name, strlen(tensor->type_name));
  return extend_crc(crc, tensor->shape, tensor->rank * sizeof *tensor->shape);
}

// A sum, because other writers do not keep the members in order. They may also add their own.
static uint32_t checksum_of_metadata(json_t *metadata) {
  uint32_t sum = 0;
  const char *key = NULL;
  const json_t *value = NULL;
  json_object_foreach(metadata, key, value) {
    if (strncmp(key, "nncc.", strlen("nncc.")) == 0 && strcmp(key, CHECKSUMS_KEY) != 0)
      sum += extend_crc(extend_crc(0, key, strlen(key)), json_string_value(value), json_string_length(value));
  }
  return sum;
}

json_t *with_checksums(json_t *metadata, const StoredTensor *tensors, const uint32_t *checksums, size_t count) {
  json_t *table = json_pack("{s:s}", OF_METADATA, digits_of(checksum_of_metadata(metadata)).text);
  for (size_t t = 0; t < count; t++)
    table = with_member(table, tensors[t].name, json_string(digits_of(checksums[t]).text));
  return with_table(metadata, CHECKSUMS_KEY, table);
}

static nncc_status refuse(const char *origin, const char *name, const char *problem) {
  return FAIL(NNCC_ERROR_FORMAT,
              "%s is damaged: %s %s; if the file was edited on purpose, save it without " CHECKSUMS_KEY
              " in its metadata",
              origin, name, problem);
}

nncc_status verify_checksum(const json_t *checksums, const char *name, uint32_t checksum, const char *origin) {
  const char *wanted = json_string_value(json_object_get(checksums, name));
  if (checksums && (!wanted || strcmp(wanted, digits_of(checksum).text) != 0))
    return refuse(origin, name, "does not match its checksum");
  return NNCC_OK;
}

nncc_status verify_header(const json_t *checksums, const Safetensors *file, const char *origin) {
  for (size_t t = 0; checksums && t < file->count; t++)
    if (!json_object_get(checksums, file->tensors[t].name))
      return refuse(origin, file->tensors[t].name, "has no checksum");
  return verify_checksum(checksums, OF_METADATA, checksum_of_metadata(all_metadata(file)), origin);
}
