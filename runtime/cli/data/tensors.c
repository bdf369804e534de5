// One tensor out of a safetensors file.
#include "dense.h"

#include "common/safetensors.h"

#include <stdlib.h>
#include <string.h>

static const Kind kinds[STORED_OTHER] = {
    [STORED_BOOL] = KIND_BOOL,    [STORED_U8] = KIND_UNSIGNED,      [STORED_I8] = KIND_SIGNED,
    [STORED_U16] = KIND_UNSIGNED, [STORED_I16] = KIND_SIGNED,       [STORED_U32] = KIND_UNSIGNED,
    [STORED_I32] = KIND_SIGNED,   [STORED_U64] = KIND_UNSIGNED,     [STORED_I64] = KIND_SIGNED,
    [STORED_F16] = KIND_FLOAT,    [STORED_BF16] = KIND_BRAIN_FLOAT, [STORED_F32] = KIND_FLOAT,
    [STORED_F64] = KIND_FLOAT,
};

static const StoredTensor *choose_tensor(const Safetensors *file, const DataInput *input, DataMessage *error) {
  const char *key = input->origin->selector;
  if (!*key && file->count == 1)
    return file->tensors;
  const StoredTensor *tensor = find_stored_tensor(file, *key ? key : input->tensor->name);
  if (tensor)
    return tensor;
  set_message(error, "%s has no tensor %s%s", input->path, quoted(*key ? key : input->tensor->name).text,
              file->count ? "; put a colon after the path, and one of " : "");
  for (size_t k = 0; k < file->count; k++)
    list_name(error, k, file->count, file->tensors[k].name);
  return NULL;
}

static bool read_tensor(Stream *stream, const Safetensors *file, DataInput *input) {
  const StoredTensor *tensor = choose_tensor(file, input, stream->error);
  if (!tensor)
    return false;
  if (tensor->type == STORED_OTHER)
    return FAIL(stream->error, "%s: %s has the type %s, which cannot be read", stream->path, quoted(tensor->name).text,
                quoted(tensor->type_name).text);
  Block block = {.encoding = {kinds[tensor->type], (int)stored_type_bytes(tensor->type), false},
                 .shape.rank = tensor->rank,
                 .may_be_mapped = true};
  memcpy(block.shape.sizes, tensor->shape, sizeof tensor->shape);
  return skip_to(stream, (int64_t)tensor->offset) && read_block(stream, &block, input);
}

static bool read_with_header(Stream *stream, char *header, size_t header_bytes, DataInput *input) {
  if (!read_exactly(stream, header, header_bytes, "header"))
    return false;
  // A pipe or a compressed file does not tell its size beforehand, so it is held to what its header says.
  uint64_t size = stream->size >= 0 ? (uint64_t)stream->size : declared_safetensors_bytes(header, header_bytes);
  Safetensors file = {0};
  if (!open_safetensors(&file, header, size))
    return FAIL(stream->error, "%s: %s", stream->path, file.problem);
  bool is_read = read_tensor(stream, &file, input) && skip_to(stream, (int64_t)size) && expect_end(stream);
  close_safetensors(&file);
  return is_read;
}

bool read_safetensors(Stream *stream, DataInput *input) {
  Safetensors file = {0};
  size_t header_bytes;
  if (!measure_safetensors(&file, stream->head, stream->size >= 0 ? (uint64_t)stream->size : INT64_MAX, &header_bytes))
    return FAIL(stream->error, "%s: %s", stream->path, file.problem);
  char *header = malloc(header_bytes);
  if (!header)
    return OUT_OF_MEMORY(stream->error, stream->path);
  bool is_read = read_with_header(stream, header, header_bytes, input);
  free(header);
  return is_read;
}
