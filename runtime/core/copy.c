// nncc_copy. Every pair is checked first; then one piece at a time crosses through a buffer on the host.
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

static nncc_status check_pairs(const nncc_model *to, const nncc_model *from, const char *glob) {
  for (int v = 0; v < to->info.variable_count; v++) {
    const nncc_tensor_info *variable = to->info.variables[v];
    int source = find_source(to, v, from, glob), other = find_namesakes(variable, from, glob).other;
    if (other != NO_VARIABLE)
      return FAIL(NNCC_ERROR_NAME,
                  "nncc_copy: %s and %s are tied, but not in the instance to copy from; a glob can leave one out",
                  from->info.variables[source]->name, from->info.variables[other]->name);
    if (source != NO_VARIABLE)
      TRY(check_pair(variable, from->info.variables[source]));
    else if (glob ? is_selected(glob, variable) : is_parameter(variable))
      return FAIL(NNCC_ERROR_NAME, "nncc_copy: %s has no variable \"%s\" to copy from; a glob can leave it out",
                  from->info.name, variable->name);
  }
  return NNCC_OK;
}

typedef struct {
  nncc_model *to, *from;
  const char *glob;
  void *buffer;
  size_t buffer_bytes;
} Copy;

typedef nncc_status PieceTask(nncc_model *model, int variable, const Piece *piece, const void *data);

static nncc_status pass_pieces(const Copy *copy, int variable, int source, PieceTask *task) {
  const nncc_tensor_info *tensor = copy->to->info.variables[variable];
  for (size_t offset = 0; offset < tensor->bytes;) {
    Piece piece = piece_at(tensor, offset, copy->buffer_bytes);
    TRY(fetch_piece(copy->from, source, &piece, copy->buffer));
    TRY(task(copy->to, variable, &piece, copy->buffer));
    offset += piece.bytes;
  }
  return NNCC_OK;
}

static nncc_status check_piece(nncc_model *model, int variable, const Piece *piece, const void *data) {
  return check_storable(model, variable, piece, data, NULL);
}

// NO_VARIABLE also if the two are the same memory, whose scales would be measured from themselves.
static int source_to_copy(const Copy *copy, int variable) {
  int source = find_source(copy->to, variable, copy->from, copy->glob);
  const void *constant = constant_of(copy->to, variable);
  bool is_same = source != NO_VARIABLE && (constant ? constant == constant_of(copy->from, source)
                                                    : copy->to == copy->from && source == variable);
  return is_same ? NO_VARIABLE : source;
}

static nncc_status copy_variables(const Copy *copy) {
  for (int v = 0; v < copy->to->info.variable_count; v++)
    if ((is_narrow_weight(copy->to, v) || constant_of(copy->to, v)) && source_to_copy(copy, v) != NO_VARIABLE)
      TRY(pass_pieces(copy, v, source_to_copy(copy, v), check_piece));
  for (int v = 0; v < copy->to->info.variable_count; v++) {
    int source = source_to_copy(copy, v);
    if (source != NO_VARIABLE && has_scales(copy->to, v))
      TRY(pass_pieces(copy, v, source, measure_piece));
    if (source != NO_VARIABLE)
      TRY(pass_pieces(copy, v, source, store_piece));
  }
  return NNCC_OK;
}

// Instances on a CPU need no allocator. Each copy to or from a GPU takes long, so there the pieces are large.
nncc_status nncc_copy(nncc_model *to, nncc_model *from, const char *glob) {
  REQUIRE(to);
  REQUIRE(from);
  TRY(check_glob(&to->info, glob));
  TRY(check_all_loaded(from));
  TRY(check_pairs(to, from, glob));
  int64_t small[STACK_BUFFER_BYTES / sizeof(int64_t)];
  Copy copy = {to, from, glob, small, sizeof small};
  if (to->info.device < 0 && from->info.device < 0)
    return copy_variables(&copy);
  copy.buffer_bytes = MOST_PIECE_BYTES;
  copy.buffer = allocate_memory(1, copy.buffer_bytes);
  if (!copy.buffer)
    return FAIL(NNCC_ERROR_RESOURCE, "nncc_copy: out of memory for a buffer of %zu bytes", copy.buffer_bytes);
  nncc_status status = copy_variables(&copy);
  free_memory(copy.buffer);
  return status;
}
