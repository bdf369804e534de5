// An IDX file is two zero bytes, a type, a rank, a big-endian 32-bit size for each dimension, and the elements.
#include "dense.h"

#include <endian.h>

enum { FIRST_TYPE = 0x08, LAST_TYPE = 0x0e };

static const Encoding encodings[LAST_TYPE + 1] = {
    [0x08] = {KIND_UNSIGNED, 1, true}, [0x09] = {KIND_SIGNED, 1, true}, [0x0b] = {KIND_SIGNED, 2, true},
    [0x0c] = {KIND_SIGNED, 4, true},   [0x0d] = {KIND_FLOAT, 4, true},  [0x0e] = {KIND_FLOAT, 8, true},
};

bool is_idx(const Stream *stream) {
  const unsigned char *head = stream->head;
  bool has_type = stream->head_bytes < 3 || (head[2] >= FIRST_TYPE && head[2] <= LAST_TYPE && encodings[head[2]].bytes);
  return stream->head_bytes > 0 && head[0] == 0 && head[1] == 0 && has_type;
}

bool read_idx(Stream *stream, DataInput *input) {
  struct {
    uint8_t zeros[2], type, rank;
  } magic;
  if (!read_exactly(stream, &magic, sizeof magic, "header"))
    return false;
  if (magic.rank > DATA_MAX_RANK)
    return FAIL(stream->error, "%s has %d dimensions, and the limit is %d", stream->path, magic.rank, DATA_MAX_RANK);
  uint32_t sizes[DATA_MAX_RANK];
  if (!read_exactly(stream, sizes, magic.rank * sizeof *sizes, "header"))
    return false;
  Block block = {.encoding = encodings[magic.type], .shape.rank = magic.rank};
  for (int dim = 0; dim < magic.rank; dim++)
    block.shape.sizes[dim] = be32toh(sizes[dim]);
  return read_block(stream, &block, input) && expect_end(stream);
}
