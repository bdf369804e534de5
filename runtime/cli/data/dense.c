// Converts a block piece by piece, so that memory holds little but the result, and never more than the file bears out.
// A large block that needs no converting is mapped instead.
#include "dense.h"

#include "buffer.h"
#include "mapping.h"

#include <string.h>

enum { PIECE_BYTES = MAX_STRING_LENGTH * sizeof(uint32_t) };

static bool is_truncated(Stream *stream, int64_t found, int64_t declared) {
  return FAIL(stream->error, "%s is truncated: it has %" PRId64 " of the %" PRId64 " bytes of its elements",
              stream->path, found, declared);
}

static bool is_stored_as(Encoding from, nncc_type type) {
  Encoding to = encoding_of(type);
  return from.kind == to.kind && from.bytes == to.bytes && (!from.is_big_endian || from.bytes == 1) &&
         from.kind != KIND_BOOL;
}

static bool convert_numbers(const unsigned char *piece, const Block *block, int64_t first, int64_t count,
                            DataInput *input, DataMessage *error) {
  DataArray *array = &input->array;
  Encoding from = block->encoding;
  if (is_stored_as(from, array->type)) {
    memcpy((char *)array->elements + first * from.bytes, piece, (size_t)(count * from.bytes));
    return true;
  }
  for (int64_t k = 0; k < count; k++) {
    Number number = decode_number(from, piece + k * from.bytes);
    if (store_number(number, array->type, array->elements, first + k))
      continue;
    set_index_place(error, input, first + k, block->is_fortran);
    if (number.is_integer)
      extend_message(error, ": %" PRId64, number.integer);
    else
      extend_message(error, ": %.*g", from.bytes == 8 ? 17 : 9, number.real);
    explain_misfit(error, array);
    return false;
  }
  return true;
}

static int64_t row_major_index(const Shape *shape, int64_t fortran_index) {
  int64_t index = 0;
  for (int dim = 0; dim < shape->rank; dim++) {
    index = index * shape->sizes[dim] + fortran_index % shape->sizes[dim];
    fortran_index /= shape->sizes[dim];
  }
  return index;
}

// Follows each cycle of the permutation, which takes a bit for each element where a copy would double the memory.
static bool reorder(char *elements, size_t element_bytes, const Shape *shape, int64_t count) {
  uint8_t *placed = calloc((size_t)count / 8 + 1, 1);
  if (!placed)
    return false;
  for (int64_t start = 0; start < count; start++) {
    if (placed[start / 8] >> start % 8 & 1)
      continue;
    uint64_t carried = 0, displaced = 0;
    memcpy(&carried, elements + (size_t)start * element_bytes, element_bytes);
    int64_t index = start;
    do {
      index = row_major_index(shape, index);
      char *element = elements + (size_t)index * element_bytes;
      memcpy(&displaced, element, element_bytes);
      memcpy(element, &carried, element_bytes);
      carried = displaced;
      placed[index / 8] |= 1U << index % 8;
    } while (index != start);
  }
  free(placed);
  return true;
}

bool read_block(Stream *stream, const Block *block, DataInput *input) {
  if (!block->string_length && input->origin->are_all_classes)
    return FAIL(stream->error, "%s holds numbers, which are read as they are; leave out classes=yes", stream->path);
  input->origin->shape = block->shape;
  if (!fit_shape(input, &block->shape, stream->error))
    return false;
  int64_t count = element_count(block->shape.rank, block->shape.sizes), start = stream->position;
  int64_t stored_bytes = (int64_t)block->encoding.bytes * (block->string_length ? block->string_length : 1);
  int64_t declared = count * stored_bytes, piece_elements = PIECE_BYTES / stored_bytes;
  if (stream->size >= 0 && stream->size - start < declared)
    return is_truncated(stream, stream->size - start, declared);

  DataArray *array = &input->array;
  size_t capacity = 0, element_bytes = data_type_bytes(array->type);
  if (block->may_be_mapped && stream->size >= 0) {
    bool is_usable = !block->convert && !block->is_fortran && is_stored_as(block->encoding, array->type) &&
                     start % block->encoding.bytes == 0;
    array->elements = is_usable ? map_stream(stream, (size_t)declared) : NULL;
    if (array->elements)
      return skip_to(stream, start + declared);
    capacity = (size_t)count;
    array->elements = data_allocate(capacity * element_bytes);
    if (!array->elements)
      return OUT_OF_MEMORY(stream->error, stream->path);
  }
  for (int64_t first = 0; first < count; first += piece_elements) {
    unsigned char piece[PIECE_BYTES];
    int64_t taken = count - first < piece_elements ? count - first : piece_elements;
    size_t bytes = (size_t)(taken * stored_bytes), got;
    if (!read_some(stream, piece, bytes, &got))
      return false;
    if (got < bytes)
      return is_truncated(stream, stream->position - start, declared);
    size_t needed = (size_t)(stream->size >= 0 ? count : first + taken);
    if (needed > capacity && !grow_buffer(&array->elements, &capacity, needed, element_bytes))
      return OUT_OF_MEMORY(stream->error, stream->path);
    if (!(block->convert ? block->convert : convert_numbers)(piece, block, first, taken, input, stream->error))
      return false;
  }
  return !block->is_fortran || reorder(array->elements, element_bytes, &block->shape, count) ||
         OUT_OF_MEMORY(stream->error, stream->path);
}
