// Writes checkpoints. A file gets one piece of a variable at a time, so saving takes next to no memory.
#include "averages.h"
#include "checksums.h"
#include "common/arithmetic.h"
#include "common/crc.h"
#include "common/finite.h"
#include "convert.h"
#include "core/listing.h"
#include "core/selection.h"
#include "core/variables.h"
#include "notes.h"
#include "optimizers.h"
#include "originals.h"
#include "platform/replacement.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  nncc_model *model;
  const char *destination; // for messages
  const char *glob;
  StoredTensor *tensors; // in the order of the file
  uint32_t *checksums;   // of each, once it has been fetched
  size_t count;
  void *header;
  size_t header_bytes;
  Originals originals;          // in the file that is replaced
  const StoredTensor *original; // to be written in place of the variable in hand, or NULL
} Contents;

static nncc_status lack_memory(const Contents *contents) {
  return FAIL(NNCC_ERROR_RESOURCE, "out of memory for writing %s", contents->destination);
}

static nncc_status list_variable(Contents *contents, const char *name, const nncc_tensor_info *variable) {
  if (strcmp(name, "__metadata__") == 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "cannot write %s: safetensors reserves the name of variable %s",
                contents->destination, name);
  StoredTensor *tensor = &contents->tensors[contents->count++];
  *tensor = (StoredTensor){.name = name, .type = stored_type_of(variable->type), .rank = variable->rank};
  memcpy(tensor->shape, variable->shape, variable->rank * sizeof *tensor->shape);
  return NNCC_OK;
}

static json_t *describe_contents(const Contents *contents) {
  const nncc_model *model = contents->model;
  json_t *metadata = make_metadata(model, contents->glob == NULL);
  metadata = with_member(metadata, OPTIMIZERS_KEY, as_string(describe_optimizers(model->program)));
  metadata = with_table(metadata, AVERAGES_KEY, describe_averages(model, contents->glob));
  metadata = with_table(metadata, NOTES_KEY, copy_notes(model));
  return with_checksums(metadata, contents->tensors, contents->checksums, contents->count);
}

// It is made before the tensors are fetched, for their places; and again after, with their checksums.
static nncc_status make_header(Contents *contents) {
  json_t *metadata = describe_contents(contents);
  free(contents->header);
  contents->header =
      metadata ? make_safetensors_header(contents->tensors, contents->count, metadata, &contents->header_bytes) : NULL;
  json_decref(metadata);
  if (!contents->header)
    return FAIL(NNCC_ERROR_RESOURCE, "cannot write %s: out of memory, or a name is not UTF-8", contents->destination);
  if (contents->header_bytes > SAFETENSORS_MAX_HEADER_BYTES)
    return FAIL(NNCC_ERROR_ARGUMENT, "cannot write %s: names and notes take %zu bytes, and the header's limit is %d",
                contents->destination, contents->header_bytes, SAFETENSORS_MAX_HEADER_BYTES);
  return NNCC_OK;
}

// free_contents must follow, even if this fails.
static nncc_status list_contents(Contents *contents) {
  const nncc_model_info *info = &contents->model->info;
  TRY(check_glob(info, contents->glob));
  size_t most = info->variable_count;
  for (int v = 0; v < info->variable_count; v++)
    FOR_EACH_NAME (name, info->variables[v])
      most += name != info->variables[v]->name;
  contents->tensors = calloc(most, sizeof *contents->tensors);
  contents->checksums = calloc(most, sizeof *contents->checksums);
  if (!contents->tensors || !contents->checksums)
    return lack_memory(contents);
  for (int v = 0; v < info->variable_count; v++)
    FOR_EACH_NAME (name, info->variables[v])
      if (glob_matches(contents->glob, name))
        TRY(list_variable(contents, name, info->variables[v]));
  return make_header(contents);
}

static void free_contents(const Contents *contents) {
  free(contents->tensors);
  free(contents->checksums);
  free(contents->header);
}

static const nncc_tensor_info *variable_of(const Contents *contents, const StoredTensor *tensor) {
  return nncc_find_variable(contents->model, tensor->name);
}

static nncc_status fetch(Contents *contents, const StoredTensor *tensor, const Piece *piece, void *data) {
  nncc_model *model = contents->model;
  if (contents->original)
    TRY(read_original(&contents->originals, contents->original, piece, data));
  else
    TRY(fetch_piece(model, look_up_variable(model, tensor->name), piece, data));
  nncc_tensor_info part = *variable_of(contents, tensor);
  part.bytes = piece->bytes;
  const char *found = model->checkpoint.allows_not_finite ? NULL : find_not_finite(&part, data);
  if (found)
    return FAIL(NNCC_ERROR_FAULT, "cannot write %s: %s holds %s; allow_not_finite lets it be written",
                contents->destination, tensor->name, found);
  uint32_t *checksum = &contents->checksums[tensor - contents->tensors];
  *checksum = extend_crc(piece->offset ? *checksum : begin_checksum(tensor), data, piece->bytes);
  return NNCC_OK;
}

nncc_status nncc_allow_not_finite(nncc_model *model, int allow) {
  REQUIRE(model);
  model->checkpoint.allows_not_finite = allow != 0;
  return NNCC_OK;
}

// To a file

static nncc_status written(const Replacement *file, bool has_succeeded) {
  return has_succeeded ? NNCC_OK : FAIL(NNCC_ERROR_FILE, "%s", file->problem);
}

static nncc_status fill_file(Contents *contents, Replacement *file, void *buffer) {
  TRY(written(file, begin_replacement(file, contents->destination)));
  TRY(written(file, append_to_replacement(file, contents->header, contents->header_bytes)));
  for (const StoredTensor *tensor = contents->tensors; tensor < contents->tensors + contents->count; tensor++) {
    const nncc_tensor_info *variable = variable_of(contents, tensor);
    TRY(find_original(&contents->originals, look_up_variable(contents->model, tensor->name), &contents->original));
    FOR_EACH_PIECE (piece, variable) {
      TRY(fetch(contents, tensor, &piece, buffer));
      TRY(written(file, append_to_replacement(file, buffer, piece.bytes)));
    }
  }
  TRY(make_header(contents));
  TRY(written(file, rewind_replacement(file)));
  return written(file, append_to_replacement(file, contents->header, contents->header_bytes));
}

static nncc_status write_file(Contents *contents) {
  size_t most_bytes = 1;
  for (size_t t = 0; t < contents->count; t++)
    most_bytes = MAX(most_bytes, first_piece(variable_of(contents, &contents->tensors[t])).bytes);
  void *buffer = calloc(1, most_bytes);
  if (!buffer)
    return lack_memory(contents);
  nncc_status status = open_originals(&contents->originals, contents->model, contents->destination);
  bool is_begun = status == NNCC_OK;
  Replacement file;
  status = is_begun ? fill_file(contents, &file, buffer) : status;
  close_originals(&contents->originals); // first, as Windows does not replace a file that is open
  status = status == NNCC_OK ? written(&file, commit_replacement(&file)) : status;
  if (is_begun)
    end_replacement(&file);
  free(buffer);
  return status;
}

nncc_status nncc_save_matching(nncc_model *model, const char *path, const char *glob) {
  REQUIRE(model);
  REQUIRE(path);
  Contents contents = {.model = model, .destination = path, .glob = glob};
  nncc_status status = list_contents(&contents);
  if (status == NNCC_OK)
    status = write_file(&contents);
  free_contents(&contents);
  return status;
}

nncc_status nncc_save(nncc_model *model, const char *path) {
  REQUIRE(model);
  REQUIRE(path);
  return nncc_save_matching(model, path, NULL);
}

// To memory

static nncc_status fill_memory(Contents *contents, char *data) {
  for (const StoredTensor *tensor = contents->tensors; tensor < contents->tensors + contents->count; tensor++) {
    const nncc_tensor_info *variable = variable_of(contents, tensor);
    FOR_EACH_PIECE (piece, variable)
      TRY(fetch(contents, tensor, &piece, data + tensor->offset + piece.offset));
  }
  TRY(make_header(contents));
  memcpy(data, contents->header, contents->header_bytes);
  return NNCC_OK;
}

static nncc_status write_memory(Contents *contents, void **data, size_t *bytes) {
  size_t total = contents->header_bytes;
  for (size_t t = 0; t < contents->count; t++)
    total += contents->tensors[t].bytes;
  char *memory = calloc(1, total);
  if (!memory)
    return lack_memory(contents);
  nncc_status status = fill_memory(contents, memory);
  if (status == NNCC_OK)
    *data = memory, *bytes = total;
  else
    free(memory);
  return status;
}

nncc_status nncc_save_memory(nncc_model *model, void **data, size_t *bytes, const char *glob) {
  REQUIRE(data);
  *data = NULL;
  REQUIRE(bytes);
  *bytes = 0;
  REQUIRE(model);
  Contents contents = {.model = model, .destination = "a checkpoint in memory", .glob = glob};
  nncc_status status = list_contents(&contents);
  if (status == NNCC_OK)
    status = write_memory(&contents, data, bytes);
  free_contents(&contents);
  return status;
}

void nncc_free(void *data) { free(data); }
