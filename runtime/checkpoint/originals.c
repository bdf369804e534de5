#include "originals.h"

#include "common/arithmetic.h"
#include "convert.h"
#include "core/frozen.h"
#include "core/narrow.h"
#include "platform/float_mode.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static nncc_status lack_memory(const Originals *originals) {
  return FAIL(NNCC_ERROR_RESOURCE, "out of memory for writing %s", originals->path);
}

static bool has_narrow_weights(const nncc_model *model) {
  for (int v = 0; v < model->info.variable_count; v++)
    if (is_narrow_weight(model, v))
      return true;
  return false;
}

static nncc_status read_header(Originals *originals) {
  char length[SAFETENSORS_LENGTH_BYTES];
  size_t bytes = 0, total = originals->stamp.bytes;
  TRY(read_input_file(originals->handle, originals->path, 0, length, MIN(sizeof length, total)));
  if (!measure_safetensors(&originals->file, length, total, &bytes))
    return NNCC_OK;
  char *header = calloc(bytes, 1);
  nncc_status status =
      header ? read_input_file(originals->handle, originals->path, 0, header, bytes) : lack_memory(originals);
  if (status == NNCC_OK && !open_safetensors(&originals->file, header, total))
    status = originals->file.is_out_of_memory ? lack_memory(originals) : NNCC_OK;
  free(header);
  return status;
}

nncc_status open_originals(Originals *originals, nncc_model *model, const char *path) {
  *originals = (Originals){.model = model, .path = path, .handle = NO_FILE};
  if (!has_narrow_weights(model) || !is_regular_file(path))
    return NNCC_OK;
  originals->ours = calloc(MOST_PIECE_BYTES, 1);
  originals->theirs = calloc(MOST_PIECE_BYTES, 1);
  originals->bytes = calloc(MOST_PIECE_BYTES / sizeof(float) * sizeof(double), 1);
  if (!originals->ours || !originals->theirs || !originals->bytes)
    return lack_memory(originals);
  TRY(open_input_file(path, &originals->handle, &originals->stamp));
  return read_header(originals);
}

void close_originals(Originals *originals) {
  close_input_file(originals->handle);
  close_safetensors(&originals->file);
  free(originals->ours);
  free(originals->theirs);
  free(originals->bytes);
}

nncc_status read_original(Originals *originals, const StoredTensor *original, const Piece *piece, void *values) {
  size_t width = stored_type_bytes(original->type), count = piece->bytes / sizeof(float);
  TRY(read_input_file(originals->handle, originals->path, original->offset + piece->offset / sizeof(float) * width,
                      originals->bytes, count * width));
  if (!has_stamp(originals->handle, originals->stamp))
    return FAIL(NNCC_ERROR_FILE, "cannot write %s: it changed while it was being read", originals->path);
  FloatMode callers_mode = enter_ieee_mode();
  convert_elements(NNCC_F32, values, original->type, originals->bytes, count);
  set_float_mode(callers_mode);
  return NNCC_OK;
}

// Comparing

// For the whole variable. Its scales are allocated, or NULL if memory runs out.
static NarrowBox whole_box(const nncc_model *model, int variable) {
  const nncc_tensor_info *tensor = model->info.variables[variable];
  NarrowBox box = {.storage = storage_of(model, variable), .rank = tensor->rank};
  int64_t channels = 1;
  for (int d = 0; has_scales(model, variable) && d < tensor->rank; d++)
    if (model->variant->placements[variable]->scales->strides[d]) {
      box.scale_strides.dims[d] = channels;
      channels *= tensor->shape[d];
    }
  box.scales = calloc(channels, sizeof *box.scales);
  return box;
}

static NarrowBox box_of(NarrowBox box, const Piece *piece) {
  box.shape = piece->shape;
  box.scales += offset_of(box.rank, piece->start.dims, box.scale_strides.dims);
  return box;
}

static nncc_status compare_rounded(Originals *o, int variable, const StoredTensor *tensor, NarrowBox whole,
                                   bool *is_same) {
  const nncc_tensor_info *weight = o->model->info.variables[variable];
  if (has_scales(o->model, variable))
    FOR_EACH_PIECE (piece, weight) {
      NarrowBox box = box_of(whole, &piece);
      TRY(read_original(o, tensor, &piece, o->theirs));
      raise_scales(&box, o->theirs);
    }
  FOR_EACH_PIECE (piece, weight) {
    NarrowBox box = box_of(whole, &piece);
    TRY(read_original(o, tensor, &piece, o->theirs));
    TRY(fetch_piece(o->model, variable, &piece, o->ours));
    narrow_values(&box, o->bytes, o->theirs);
    widen_values(&box, o->theirs, o->bytes);
    if (memcmp((void *)o->ours, (void *)o->theirs, piece.bytes) != 0)
      return NNCC_OK;
  }
  *is_same = true;
  return NNCC_OK;
}

static nncc_status try_tensor(Originals *originals, int variable, const StoredTensor *tensor,
                              const StoredTensor **original) {
  NarrowBox whole = whole_box(originals->model, variable);
  bool is_same = false;
  nncc_status status =
      whole.scales ? compare_rounded(originals, variable, tensor, whole, &is_same) : lack_memory(originals);
  free(whole.scales);
  *original = is_same ? tensor : NULL;
  return status;
}

static bool may_be_original(const StoredTensor *tensor, const nncc_tensor_info *weight) {
  bool is_float = tensor->type == STORED_F16 || tensor->type == STORED_BF16 || tensor->type == STORED_F32 ||
                  tensor->type == STORED_F64;
  return is_float && tensor->rank == weight->rank &&
         memcmp(tensor->shape, weight->shape, weight->rank * sizeof *weight->shape) == 0;
}

// Rounding changes no sign, so the first few elements rule out nearly every other tensor.
static nncc_status compare_signs(Originals *o, int variable, const StoredTensor *tensor, bool *agree) {
  enum { FEW_BYTES = 256 };
  Piece start = piece_at(o->model->info.variables[variable], 0, FEW_BYTES);
  TRY(read_original(o, tensor, &start, o->theirs));
  TRY(fetch_piece(o->model, variable, &start, o->ours));
  *agree = true;
  for (size_t i = 0; i < start.bytes / sizeof(float); i++)
    *agree &= o->ours[i] == 0 || !signbit(o->ours[i]) == !signbit(o->theirs[i]);
  return NNCC_OK;
}

// A load may have renamed the keys, so without a namesake any tensor of that shape is tried.
nncc_status find_original(Originals *originals, int variable, const StoredTensor **original) {
  const nncc_tensor_info *weight = originals->model->info.variables[variable];
  *original = NULL;
  if (!is_narrow_weight(originals->model, variable) || !originals->file.count)
    return NNCC_OK;
  const StoredTensor *namesake = find_stored_tensor(&originals->file, weight->name);
  for (size_t t = 0; !*original && t < (namesake ? 1 : originals->file.count); t++) {
    const StoredTensor *tensor = namesake ? namesake : &originals->file.tensors[t];
    bool agree = false;
    if (may_be_original(tensor, weight))
      TRY(compare_signs(originals, variable, tensor, &agree));
    if (agree)
      TRY(try_tensor(originals, variable, tensor, original));
  }
  return NNCC_OK;
}
