// nncc_copy. Every pair is checked first; then one piece at a time crosses through a buffer on the host.
#include "common/arithmetic.h"
#include "frozen.h"
#include "listing.h"
#include "platform/error.h"
#include "platform/memory.h"
#include "selection.h"
#include "tensor.h"
#include "variables.h"

#include <string.h>

static nncc_status check_pair(const nncc_tensor_info *to, const nncc_tensor_info *from) {
  if (to->type == from->type && to->rank == from->rank &&
      memcmp(to->shape, from->shape, to->rank * sizeof *to->shape) == 0)
    return NNCC_OK;
  set_error("nncc_copy: variable %s is %s", to->name, type_name(to->type));
  extend_error_with_shape(to->rank, to->shape);
  extend_error(", but %s", type_name(from->type));
  extend_error_with_shape(from->rank, from->shape);
  extend_error(" in the instance to copy from");
  return NNCC_ERROR_ARGUMENT;
}

// The variables of `from` under the selected names of this one: the first, and another or NO_VARIABLE.
typedef struct {
  int first, other;
} Namesakes;

static Namesakes find_namesakes(const nncc_tensor_info *variable, const nncc_model *from, const char *glob) {
  Namesakes found = {NO_VARIABLE, NO_VARIABLE};
  FOR_EACH_NAME (name, variable) {
    int source = (glob ? glob_matches(glob, name) : is_weight(variable)) ? look_up_variable(from, name) : NO_VARIABLE;
    if (found.first == NO_VARIABLE)
      found.first = source;
    else if (source != NO_VARIABLE && source != found.first)
      found.other = source;
  }
  return found;
}

// An nn_ema copy that has no source of its own takes that of the variable which it follows.
static int find_source(const nncc_model *to, int variable, const nncc_model *from, const char *glob) {
  const nncc_tensor_info *info = to->info.variables[variable];
  int source = find_namesakes(info, from, glob).first;
  return source == NO_VARIABLE && info->follows ? find_source(to, ema_source_of(to, variable), from, glob) : source;
}

// Gives each variable of `to` the index of its source, or NO_VARIABLE.
static nncc_status pair_variables(const nncc_model *to, const nncc_model *from, const char *glob, int *sources) {
  for (int v = 0; v < to->info.variable_count; v++) {
    const nncc_tensor_info *variable = to->info.variables[v];
    sources[v] = find_source(to, v, from, glob);
    int other = find_namesakes(variable, from, glob).other;
    if (other != NO_VARIABLE)
      return FAIL(NNCC_ERROR_NAME,
                  "nncc_copy: %s and %s are tied, but not in the instance to copy from; a glob can leave one out",
                  from->info.variables[sources[v]]->name, from->info.variables[other]->name);
    if (sources[v] != NO_VARIABLE)
      TRY(check_pair(variable, from->info.variables[sources[v]]));
    else if (glob ? is_selected(glob, variable) : is_parameter(variable))
      return FAIL(NNCC_ERROR_NAME, "nncc_copy: %s has no variable \"%s\" to copy from; a glob can leave it out",
                  from->info.name, variable->name);
  }
  return NNCC_OK;
}

static nncc_status check_values(nncc_model *to, int variable, nncc_model *from, int source, void *buffer) {
  FOR_EACH_PIECE (piece, to->info.variables[variable]) {
    TRY(fetch_piece(from, source, &piece, buffer));
    TRY(check_storable(to, variable, &piece, buffer, NULL));
  }
  return NNCC_OK;
}

static nncc_status copy_variable(nncc_model *to, int variable, nncc_model *from, int source, void *buffer) {
  if (has_scales(to, variable))
    FOR_EACH_PIECE (piece, to->info.variables[variable]) {
      TRY(fetch_piece(from, source, &piece, buffer));
      TRY(measure_piece(to, variable, &piece, buffer));
    }
  FOR_EACH_PIECE (piece, to->info.variables[variable]) {
    TRY(fetch_piece(from, source, &piece, buffer));
    TRY(store_piece(to, variable, &piece, buffer));
  }
  return NNCC_OK;
}

static nncc_status copy_variables(nncc_model *to, nncc_model *from, const int *sources) {
  size_t most_bytes = 1;
  for (int v = 0; v < to->info.variable_count; v++)
    if (sources[v] != NO_VARIABLE)
      most_bytes = MAX(most_bytes, first_piece(to->info.variables[v]).bytes);
  void *buffer = allocate_memory(1, most_bytes);
  if (!buffer)
    return FAIL(NNCC_ERROR_RESOURCE, "nncc_copy: out of memory for a buffer of %zu bytes", most_bytes);
  nncc_status status = NNCC_OK;
  for (int v = 0; status == NNCC_OK && v < to->info.variable_count; v++)
    if (sources[v] != NO_VARIABLE && is_narrow_weight(to, v))
      status = check_values(to, v, from, sources[v], buffer);
  for (int v = 0; status == NNCC_OK && v < to->info.variable_count; v++)
    if (sources[v] != NO_VARIABLE && (to != from || sources[v] != v)) // scales would be measured from themselves
      status = copy_variable(to, v, from, sources[v], buffer);
  free_memory(buffer);
  return status;
}

nncc_status nncc_copy(nncc_model *to, nncc_model *from, const char *glob) {
  REQUIRE(to);
  REQUIRE(from);
  TRY(check_glob(&to->info, glob));
  TRY(check_all_loaded(from));
  int *sources = allocate_memory(to->info.variable_count, sizeof *sources);
  if (!sources)
    return FAIL(NNCC_ERROR_RESOURCE, "nncc_copy: out of memory");
  nncc_status status = pair_variables(to, from, glob, sources);
  if (status == NNCC_OK)
    status = copy_variables(to, from, sources);
  free_memory(sources);
  return status;
}
