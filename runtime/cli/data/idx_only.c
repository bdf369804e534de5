// For a program that reads only MNIST's files, and should not depend on the libraries of the other formats.
#include "dense.h"
#include "formats.h"

bool read_stream(Stream *stream, DataInput *const *inputs, int count) {
  (void)count;
  if (is_idx(stream))
    return read_idx(stream, inputs[0]);
  return refuse_other_formats(stream) && FAIL(stream->error, "%s is not an IDX file", stream->path);
}
