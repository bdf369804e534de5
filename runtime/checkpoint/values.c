// Reads the values of a load in two passes, so that it needs no second copy of the variables. The first reads, converts
// and checks everything, and changes nothing. The second reads each piece again, and stores it.
//
// A file may change in between. The first pass keeps as many pieces as fit in a few megabytes, so a small checkpoint is
// read only once. Of the others it keeps a CRC, and a piece that no longer has it is never stored. But the pieces
// before it have been, so the instance then refuses to go on with those variables.
#include "checksums.h"
#include "common/arithmetic.h"
#include "common/crc.h"
#include "convert.h"
#include "core/frozen.h"
#include "loading.h"
#include "platform/memory.h"

#include <string.h>

enum { MOST_KEPT_BYTES = 4 << 20 };

// What the first pass remembers of a piece.
typedef struct {
  void *values;      // or NULL if they were not kept
  uint32_t checksum; // of its tensor, up to its end
} Reading;

typedef struct {
  Load *load;
  Reading *readings, *next; // for each piece of each chosen variable, in order
  size_t kept_bytes;
  void *buffer; // for a piece that is not kept
  char *pair;   // for a piece of each of two tied keys
  bool has_stored;
} Reader;

#define FOR_EACH_CHOSEN(variable, load)                                                                                \
  for (int variable = 0; variable < (load)->model->info.variable_count; variable++)                                    \
    if ((load)->chosen[variable])

static nncc_status check_tensor(const Key *key, const nncc_tensor_info *variable) {
  const StoredTensor *tensor = key->tensor;
  if (tensor->type == STORED_OTHER)
    return FAIL(NNCC_ERROR_FORMAT, "%s: %s has the type %s, which cannot be converted to %s", key->source->name,
                key->stored_name, tensor->type_name, type_name(variable->type));
  if (tensor->rank == variable->rank &&
      memcmp(tensor->shape, variable->shape, tensor->rank * sizeof *tensor->shape) == 0)
    return NNCC_OK;
  set_error("%s: %s has the shape", key->source->name, key->stored_name);
  extend_error_with_shape(tensor->rank, tensor->shape);
  extend_error(", but the variable has");
  extend_error_with_shape(variable->rank, variable->shape);
  extend_error("; the option skip can pass over %s", key->name);
  return NNCC_ERROR_FORMAT;
}

static nncc_status read_and_sum(const Key *key, uint64_t offset, void *data, size_t bytes, uint32_t *checksum) {
  TRY(read_at(key->source, key->tensor->offset + offset, data, bytes));
  *checksum = extend_crc(*checksum, data, bytes);
  return NNCC_OK;
}

static nncc_status read_piece(const Key *key, nncc_type type, const Piece *piece, char *values, uint32_t *checksum) {
  const StoredTensor *tensor = key->tensor;
  if (tensor->type == stored_type_of(type))
    return read_and_sum(key, piece->offset, values, piece->bytes, checksum);
  char chunk[16 << 10];
  size_t width = stored_type_bytes(tensor->type), first = piece->offset / type_bytes(type);
  for (size_t done = 0, total = piece->bytes / type_bytes(type); done < total;) {
    size_t count = MIN(total - done, sizeof chunk / width);
    TRY(read_and_sum(key, (first + done) * width, chunk, count * width, checksum));
    size_t converted = convert_elements(type, values + done * type_bytes(type), tensor->type, chunk, count);
    done += converted;
    if (converted < count)
      return FAIL(NNCC_ERROR_FORMAT, "%s: %s is %s, and its element %zu has no exact value in the variable's %s",
                  key->source->name, key->stored_name, tensor->type_name, first + done, type_name(type));
  }
  return NNCC_OK;
}

static nncc_status refuse_changed(const Source *source) {
  return FAIL(NNCC_ERROR_FORMAT, "%s: changed while it was being read", source->name);
}

// The first pass

static nncc_status check_variable(Reader *reader, int v) {
  nncc_model *model = reader->load->model;
  const nncc_tensor_info *variable = model->info.variables[v];
  const Key *key = reader->load->chosen[v];
  uint32_t checksum = begin_checksum(key->tensor);
  void *values = NULL;
  FOR_EACH_PIECE (piece, variable) {
    Reading *reading = reader->next++;
    if (reader->kept_bytes + piece.bytes <= MOST_KEPT_BYTES) {
      ALLOCATE(reader->load, reading->values, piece.bytes);
      reader->kept_bytes += piece.bytes;
    } else if (!reader->buffer) {
      ALLOCATE(reader->load, reader->buffer, MOST_PIECE_BYTES);
    }
    values = reading->values ? reading->values : reader->buffer;
    TRY(read_piece(key, variable->type, &piece, values, &checksum));
    TRY(check_storable(model, v, &piece, values, key->source->name));
    reading->checksum = checksum;
  }
  TRY(verify_checksum(key->source->checksums, key->tensor->name, checksum, key->source->name));
  return check_setting(variable, values, NNCC_ERROR_FORMAT, key->source->name);
}

// It reads on past a difference, so that a damaged file is called that.
static nncc_status check_tie(Reader *reader, const Key *key, const Key *tied, const nncc_tensor_info *variable) {
  TRY(check_tensor(tied, variable));
  if (!reader->pair)
    ALLOCATE(reader->load, reader->pair, (size_t)2 * MOST_PIECE_BYTES);
  char *ours = reader->pair, *theirs = ours + MOST_PIECE_BYTES;
  uint32_t verified_already = 0, checksum = begin_checksum(tied->tensor);
  bool are_equal = true;
  FOR_EACH_PIECE (piece, variable) {
    TRY(read_piece(key, variable->type, &piece, ours, &verified_already));
    TRY(read_piece(tied, variable->type, &piece, theirs, &checksum));
    are_equal &= memcmp(ours, theirs, piece.bytes) == 0;
  }
  TRY(verify_checksum(tied->source->checksums, tied->tensor->name, checksum, tied->source->name));
  if (!are_equal)
    return FAIL(NNCC_ERROR_FORMAT,
                "%s: %s and %s have different values, but %s ties them; the option skip can pass over %s or %s",
                reader->load->origin, key->stored_name, tied->stored_name, reader->load->model->info.name, key->name,
                tied->name);
  return NNCC_OK;
}

// An nn_ema copy may have its leader's key, which is checked there.
static nncc_status check_ties(Reader *reader, int v) {
  const Key *key = reader->load->chosen[v];
  for (const Key *tied = key->tied; tied && key->variable == v; tied = tied->tied)
    if (tied->tensor != key->tensor)
      TRY(check_tie(reader, key, tied, reader->load->model->info.variables[v]));
  return NNCC_OK;
}

static nncc_status check_values(Reader *reader) {
  Load *load = reader->load;
  const nncc_tensor_info *const *variables = load->model->info.variables;
  size_t pieces = 0;
  FOR_EACH_CHOSEN (v, load) {
    TRY(check_tensor(load->chosen[v], variables[v]));
    FOR_EACH_PIECE (piece, variables[v])
      pieces++;
  }
  ALLOCATE(load, reader->readings, pieces * sizeof *reader->readings);
  reader->next = reader->readings;
  FOR_EACH_CHOSEN (v, load)
    TRY(check_variable(reader, v));
  FOR_EACH_CHOSEN (v, load)
    TRY(check_ties(reader, v));
  FOR_EACH_SOURCE (source, load)
    if (!source->memory && !has_stamp(source->handle, source->stamp))
      return refuse_changed(source);
  return NNCC_OK;
}

// The second pass

static nncc_status reread_pieces(Reader *reader, int v, __typeof__(store_piece) *take) {
  nncc_model *model = reader->load->model;
  const nncc_tensor_info *variable = model->info.variables[v];
  const Key *key = reader->load->chosen[v];
  FOR_EACH_PIECE (piece, variable) {
    const Reading *reading = reader->next++;
    if (!reading->values) {
      uint32_t checksum = piece.offset ? reading[-1].checksum : begin_checksum(key->tensor);
      TRY(read_piece(key, variable->type, &piece, reader->buffer, &checksum));
      if (checksum != reading->checksum)
        return refuse_changed(key->source);
    }
    TRY(take(model, v, &piece, reading->values ? reading->values : reader->buffer));
    reader->has_stored = true;
  }
  return NNCC_OK;
}

static nncc_status store_values(Reader *reader) {
  reader->next = reader->readings;
  FOR_EACH_CHOSEN (v, reader->load) {
    Reading *first = reader->next;
    if (has_scales(reader->load->model, v))
      TRY(reread_pieces(reader, v, measure_piece));
    reader->next = first;
    TRY(reread_pieces(reader, v, store_piece));
  }
  return NNCC_OK;
}

static void mark_unfinished(const Load *load) {
  FOR_EACH_CHOSEN (v, load)
    load->model->is_unfinished[v] = true;
  load->model->has_stale_copies = true;
  extend_error("; some variables had been stored by then, so load again before using the instance");
}

nncc_status load_values(Load *load) {
  nncc_model *model = load->model;
  Reader reader = {.load = load};
  TRY(check_values(&reader));
  if (!model->is_unfinished)
    model->is_unfinished = allocate_memory(model->info.variable_count + 1, sizeof(bool));
  if (!model->is_unfinished)
    return lack_memory_to_load(load);
  nncc_status status = store_values(&reader);
  if (status != NNCC_OK && reader.has_stored)
    mark_unfinished(load);
  return status;
}
