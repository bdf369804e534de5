// Finds the variable that nncc_get or nncc_set names, and checks the size that the caller gives; and reseeds the
// streams.
#include "variables.h"

#include "frozen.h"
#include "listing.h"
#include "platform/error.h"
#include "tensor.h"

#include <string.h>

static nncc_status check_loaded(const nncc_model *model, int variable) {
  if (model->ranks && model->ranks->is_spoilt)
    return FAIL(NNCC_ERROR_RANKS, "a rank was lost in the middle of a step, so the variables of %s are not whole",
                model->info.name);
  if (model->is_unfinished && model->is_unfinished[variable])
    return FAIL(NNCC_ERROR_FORMAT, "a load failed half way, and left %s without a value; load or set it, or reset %s",
                model->info.variables[variable]->name, model->info.name);
  return NNCC_OK;
}

nncc_status check_all_loaded(const nncc_model *model) {
  for (int v = 0; model->is_unfinished && v < model->info.variable_count; v++)
    TRY(check_loaded(model, v));
  return NNCC_OK;
}

nncc_status fetch_piece(nncc_model *model, int variable, const Piece *piece, void *data) {
  TRY(check_loaded(model, variable));
  if (is_narrow_weight(model, variable))
    return fetch_narrow_piece(model, variable, piece, data);
  return model->backend->get(model, model->info.variables[variable], model->variant->placements[variable], piece, data);
}

nncc_status store_piece(nncc_model *model, int variable, const Piece *piece, const void *data) {
  if (model->ranks)
    model->ranks->is_unchecked[variable] = true;
  if (model->variant->placements[variable]->is_copied) // first, as a GPU that fails may have changed part of it
    model->has_stale_copies = true;
  if (is_narrow_weight(model, variable))
    TRY(store_narrow_piece(model, variable, piece, data));
  else
    TRY(model->backend->set(model, model->info.variables[variable], model->variant->placements[variable], piece, data));
  if (variable == model->program->seed_variable)
    memcpy(&model->seed, data, sizeof model->seed);
  if (model->is_unfinished && piece->offset + piece->bytes == model->info.variables[variable]->bytes)
    model->is_unfinished[variable] = false;
  return NNCC_OK;
}

nncc_status store_variable(nncc_model *model, int variable, const void *data) {
  const nncc_tensor_info *tensor = model->info.variables[variable];
  FOR_EACH_PIECE (piece, tensor)
    TRY(check_storable(model, variable, &piece, (const char *)data + piece.offset, NULL));
  if (has_scales(model, variable))
    FOR_EACH_PIECE (piece, tensor)
      TRY(measure_piece(model, variable, &piece, (const char *)data + piece.offset));
  FOR_EACH_PIECE (piece, tensor)
    TRY(store_piece(model, variable, &piece, (const char *)data + piece.offset));
  return NNCC_OK;
}

int ema_source_of(const nncc_model *model, int variable) {
  return look_up_variable(model, model->info.variables[variable]->follows);
}

static nncc_status find_matching(const nncc_model *model, const char *name, const void *data, size_t bytes,
                                 int *index) {
  TRY(find_variable(model, name, index));
  if (!data)
    return FAIL(NNCC_ERROR_ARGUMENT, "variable %s: data is NULL", name);
  const nncc_tensor_info *tensor = model->info.variables[*index];
  if (bytes == tensor->bytes)
    return NNCC_OK;
  set_error("variable %s is %s", name, type_name(tensor->type));
  extend_error_with_shape(tensor->rank, tensor->shape);
  extend_error(", which is %zu bytes, not %zu", tensor->bytes, bytes);
  return NNCC_ERROR_ARGUMENT;
}

nncc_status check_setting(const nncc_tensor_info *variable, const void *data, nncc_status failure, const char *origin) {
  const SettingRange *range = range_of(variable);
  float value = 0;
  if (range)
    memcpy(&value, data, sizeof value);
  if (range && !lies_in(range, value))
    return FAIL(failure, "%s: %s must be %s, but is %.9g", origin, variable->name, range->text, value);
  return NNCC_OK;
}

nncc_status nncc_get(nncc_model *model, const char *name, void *data, size_t bytes) {
  REQUIRE(model);
  REQUIRE(name);
  int index = 0;
  TRY(find_matching(model, name, data, bytes, &index));
  FOR_EACH_PIECE (piece, model->info.variables[index])
    TRY(fetch_piece(model, index, &piece, (char *)data + piece.offset));
  return NNCC_OK;
}

nncc_status nncc_set(nncc_model *model, const char *name, const void *data, size_t bytes) {
  REQUIRE(model);
  REQUIRE(name);
  int index = 0;
  TRY(find_matching(model, name, data, bytes, &index));
  TRY(check_setting(model->info.variables[index], data, NNCC_ERROR_ARGUMENT, "nncc_set"));
  return store_variable(model, index, data);
}

nncc_status nncc_reseed(nncc_model *model, uint64_t seed) {
  REQUIRE(model);
  const uint64_t no_draws = 0;
  for (int v = 0; v < model->info.variable_count; v++)
    if (model->info.variables[v]->role == NNCC_ROLE_RANDOM && model->info.variables[v]->bytes == sizeof seed)
      TRY(store_variable(model, v, v == model->program->seed_variable ? &seed : &no_draws));
  FOR_EACH_EXTENSION (extension)
    (*extension)->reseed(model);
  return NNCC_OK;
}
