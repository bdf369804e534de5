// Splits each source into a path and a selector, tells the file's format by its content, and calls its reader.
#include "data.h"

#include "dense.h"
#include "table/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// A path may hold colons too, so it is the longest start of the source that names a file.
static bool split_source(DataInput *input, DataMessage *error) {
  input->path = strdup(input->source);
  input->origin = calloc(1, sizeof *input->origin);
  if (!input->path || !input->origin)
    return OUT_OF_MEMORY(error, input->source);
  struct stat status;
  while (stat(input->path, &status) != 0) {
    char *colon = strrchr(input->path, ':');
    if (!colon)
      return FAIL(error, "cannot open %s: %s", input->source, strerror(errno));
    *colon = '\0';
  }
  const char *rest = input->source + strlen(input->path);
  input->origin->selector = rest + (*rest == ':');
  return !S_ISDIR(status.st_mode) || FAIL(error, "%s is a folder; name a file in it", input->path);
}

static bool is_same_file(const char *path, const char *other_path) {
  struct stat file, other;
  return stat(path, &file) == 0 && stat(other_path, &other) == 0 && file.st_dev == other.st_dev &&
         file.st_ino == other.st_ino;
}

static bool refuse_other_formats(const Stream *stream) {
  static const struct {
    const char *magic, *advice;
  } others[] = {
      {"PK\3\4", "a zip archive, as .npz, .xlsx and .pt files are; save the data as .npy, CSV or safetensors"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
      {"PAR1\x15", "a Parquet file; save the data as .npy or CSV"},
      {"\x89HDF", "an HDF5 file; save the data as .npy"},
      {"BZh91AY", "compressed with bzip2; unpack it first"},
      {"\xfd"
       "7zXZ",
       "compressed with xz; unpack it first"},
      {"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it first"},
      {"\x1f\x8b", "compressed twice; unpack it first"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the file that it stands for"},
      {"<!DOCTYPE", "a web page; download the file again"},
      {"<html", "a web page; download the file again"},
  };
  for (size_t k = 0; k < sizeof others / sizeof *others; k++)
    if (memcmp(stream->head, others[k].magic, strlen(others[k].magic)) == 0)
      return FAIL(stream->error, "%s is %s", stream->path, others[k].advice);
  return stream->head_bytes > 0 || FAIL(stream->error, "%s is empty", stream->path);
}

// Reads the first of these inputs of one file; or all of them, if it is a table.
static bool read_stream(Stream *stream, DataInput *const *inputs, int count) {
  bool has_keys = is_safetensors(stream);
  if (!has_keys && !is_npy(stream) && !is_idx(stream))
    return refuse_other_formats(stream) && read_table(stream, inputs, count);
  if (count > 1 && !stream->is_regular)
    return FAIL(stream->error, "%s is a pipe, which can feed several inputs only with a table", stream->path);
  if (has_keys)
    return read_safetensors(stream, inputs[0]);
  const char *selector = inputs[0]->origin->selector;
  if (*selector)
    return FAIL(stream->error, "%s holds one array, which is read whole; leave out :%s", stream->path, selector);
  return is_npy(stream) ? read_npy(stream, inputs[0]) : read_idx(stream, inputs[0]);
}

static bool read_first(DataInput *inputs, int count, DataMessage *error) {
  DataInput *sharers[count];
  int sharer_count = 0;
  for (int k = 0; k < count; k++)
    if (k == 0 || is_same_file(inputs[0].path, inputs[k].path))
      sharers[sharer_count++] = &inputs[k];
  Stream stream;
  bool is_read = open_stream(&stream, inputs[0].path, error) && read_stream(&stream, sharers, sharer_count);
  close_stream(&stream);
  return is_read;
}

bool data_read(DataInput *inputs, int count, DataMessage *error) {
  for (DataInput *input = inputs; input < inputs + count; input++)
    *input = (DataInput){input->source, input->tensor, input->known_classes,
                         .array = {input->tensor->name, input->tensor->type}};
  for (int k = 0; k < count; k++)
    if (!split_source(&inputs[k], error))
      return false;
  for (int k = 0; k < count; k++)
    if (!inputs[k].array.elements && !read_first(inputs + k, count - k, error))
      return false;
  return true;
}

void data_free(DataInput *inputs, int count) {
  for (DataInput *input = inputs; input < inputs + count; input++) {
    free(input->path);
    free(input->array.elements);
    free_origin(input->origin);
    *input = (DataInput){.source = input->source, .tensor = input->tensor, .known_classes = input->known_classes};
  }
}
