// Tells a file's format by its content, and calls its reader.
#include "formats.h"

#include "classes.h"
#include "dense.h"
#include "table/table.h"

static bool call_reader(Stream *stream, DataInput *const *inputs, int count) {
  bool has_keys = is_safetensors(stream);
  if (!has_keys && is_zip(stream))
    return read_npz(stream, inputs, count);
  if (!has_keys && !is_npy(stream) && !is_idx(stream))
    return refuse_other_formats(stream) && read_table(stream, inputs, count);
  if (count > 1 && !stream->is_regular)
    return FAIL(stream->error, "%s is a pipe, which can feed several inputs only with a table or .npz", stream->path);
  if (has_keys)
    return read_safetensors(stream, inputs[0]);
  const char *selector = inputs[0]->origin->selector;
  if (*selector)
    return FAIL(stream->error, "%s holds one array, which is read whole; leave out :%s", stream->path, selector);
  return is_npy(stream) ? read_npy(stream, inputs[0]) : read_idx(stream, inputs[0]);
}

bool read_stream(Stream *stream, DataInput *const *inputs, int count) {
  bool is_read = call_reader(stream, inputs, count);
  for (int k = 0; k < count; k++) {
    is_read = is_read && settle_classes(inputs[k], stream->error);
    end_classes(inputs[k]);
  }
  return is_read;
}
