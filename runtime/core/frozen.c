// The back ends move these weights as they are stored. A piece is converted in parts, through a buffer.
#include "frozen.h"

#include "common/arithmetic.h"
#include "narrow.h"
#include "platform/memory.h"

#include <string.h>

// An instance on a CPU may not allocate, so its parts are small. Each copy to a GPU takes long, so its are large.
enum { SMALL_PART_ELEMENTS = STACK_BUFFER_BYTES / (2 * sizeof(uint16_t)) };

typedef struct {
  nncc_model *model;
  int variable;
  Piece part;
  char *values; // the part's
  void *stored;
  NarrowBox box;
} Conversion;

typedef nncc_status Move(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                         const Piece *piece, void *data);

static nncc_status get(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                       const Piece *piece, void *data) {
  return model->backend->get(model, tensor, placement, piece, data);
}

static nncc_status set(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                       const Piece *piece, void *data) {
  return model->backend->set(model, tensor, placement, piece, data);
}

static nncc_status move_as(const Conversion *c, Move *move, nncc_type type, const nncc_abi_placement *placement,
                           Piece box, void *data) {
  nncc_tensor_info tensor = *c->model->info.variables[c->variable];
  tensor.type = type;
  box.bytes = element_count(tensor.rank, box.shape.dims) * type_bytes(type);
  return move(c->model, &tensor, placement, &box, data);
}

static nncc_status move_weights(const Conversion *c, Move *move) {
  return move_as(c, move, has_scales(c->model, c->variable) ? NNCC_U8 : NNCC_BF16,
                 c->model->variant->placements[c->variable], c->part, c->stored);
}

// Those of the part's channels, if there are any.
static nncc_status move_scales(Conversion *c, Move *move) {
  if (!has_scales(c->model, c->variable))
    return NNCC_OK;
  const nncc_abi_placement *placement = c->model->variant->placements[c->variable]->scales;
  Piece channels = c->part;
  for (int d = 0; d < c->box.rank; d++)
    channels.shape.dims[d] = placement->strides[d] ? channels.shape.dims[d] : 1;
  c->box.scale_strides = dense_strides(c->box.rank, channels.shape.dims);
  for (int d = 0; d < c->box.rank; d++)
    c->box.scale_strides.dims[d] *= placement->strides[d] != 0;
  return move_as(c, move, NNCC_BF16, placement, channels, c->box.scales);
}

static nncc_status fetch_part(Conversion *c) {
  TRY(move_scales(c, get));
  TRY(move_weights(c, get));
  widen_values(&c->box, c->values, c->stored);
  return NNCC_OK;
}

static nncc_status store_part(Conversion *c) {
  TRY(move_scales(c, get));
  narrow_values(&c->box, c->stored, c->values);
  return move_weights(c, set);
}

// A part that starts its channels is the first to touch their scales.
static bool starts_channels(const Conversion *c) {
  for (int d = 0; d < c->box.rank; d++)
    if (c->box.scale_strides.dims[d] == 0 && c->part.start.dims[d] > 0)
      return false;
  return true;
}

static nncc_status measure_part(Conversion *c) {
  TRY(move_scales(c, get));
  if (starts_channels(c))
    memset(c->box.scales, 0, c->part.bytes / sizeof(float) * sizeof *c->box.scales);
  raise_scales(&c->box, c->values);
  return move_scales(c, set);
}

static nncc_status for_each_part(nncc_model *model, int variable, const Piece *piece, void *data,
                                 nncc_status (*work)(Conversion *c)) {
  const nncc_tensor_info *tensor = model->info.variables[variable];
  uint16_t small[2 * SMALL_PART_ELEMENTS];
  size_t elements = piece->bytes / sizeof(float), end = piece->offset + piece->bytes;
  uint16_t *large = model->info.device >= 0 ? allocate_memory(2 * elements, sizeof *large) : NULL;
  elements = large ? elements : SMALL_PART_ELEMENTS;
  Conversion c = {model, variable, .stored = large ? large : small,
                  .box = {.storage = storage_of(model, variable), .rank = tensor->rank}};
  c.box.scales = (uint16_t *)c.stored + elements;
  nncc_status status = NNCC_OK;
  for (size_t offset = piece->offset; status == NNCC_OK && offset < end; offset += c.part.bytes) {
    c.part = piece_at(tensor, offset, MIN(end - offset, elements * sizeof(float)));
    c.values = (char *)data + (offset - piece->offset);
    c.box.shape = c.part.shape;
    status = work(&c);
  }
  if (large)
    free_memory(large);
  return status;
}

// A back end refuses data that the host cannot reach, even if it is to move none of it.
static nncc_status check_reachable(nncc_model *model, int variable, void *data) {
  return get(model, model->info.variables[variable], model->variant->placements[variable], &(Piece){0}, data);
}

nncc_status check_storable(nncc_model *model, int variable, const Piece *piece, const void *data, const char *file) {
  if (constant_of(model, variable))
    return FAIL(NNCC_ERROR_UNSUPPORTED, "%s is frozen and stays in flash, with the value that the model file gives it",
                model->info.variables[variable]->name);
  if (!is_narrow_weight(model, variable))
    return NNCC_OK;
  TRY(check_reachable(model, variable, (void *)data));
  int storage = storage_of(model, variable);
  size_t count = piece->bytes / sizeof(float), found = find_unstorable(storage, data, count);
  if (found == count)
    return NNCC_OK;
  float value = 0;
  memcpy(&value, (const char *)data + found * sizeof value, sizeof value);
  return FAIL(file ? NNCC_ERROR_FORMAT : NNCC_ERROR_ARGUMENT,
              "%s%s element %zu of %s is %g, which -frozen %s cannot store", file ? file : "the", file ? ": the" : "",
              piece->offset / sizeof value + found, model->info.variables[variable]->name, value,
              storage_name(storage));
}

nncc_status measure_piece(nncc_model *model, int variable, const Piece *piece, const void *data) {
  return for_each_part(model, variable, piece, (void *)data, measure_part);
}

nncc_status fetch_narrow_piece(nncc_model *model, int variable, const Piece *piece, void *data) {
  TRY(check_reachable(model, variable, data));
  return for_each_part(model, variable, piece, data, fetch_part);
}

nncc_status store_narrow_piece(nncc_model *model, int variable, const Piece *piece, const void *data) {
  return for_each_part(model, variable, piece, (void *)data, store_part);
}
