#include "state.h"

#include "tensors.h"

#include "common/crc.h"
#include "common/finite.h"

#include <math.h>
#include <stdlib.h>

typedef bool Filter(const nncc_tensor_info *variable);
typedef bool Visitor(const nncc_tensor_info *variable, const void *elements, void *context);

// Stops at the first failure. Not `allocate`, since a run that is short of memory may still be saved later.
static bool visit_variables(nncc_model *model, Filter *is_wanted, Visitor *visit, void *context) {
  const nncc_model_info *info = nncc_info(model);
  bool goes_on = true;
  for (int v = 0; goes_on && v < info->variable_count; v++) {
    const nncc_tensor_info *variable = info->variables[v];
    if (!is_wanted(variable))
      continue;
    void *elements = malloc(variable->bytes);
    goes_on = (elements || FAIL("out of memory for looking at %s", variable->name)) &&
              succeeds(nncc_get(model, variable->name, elements, variable->bytes)) &&
              visit(variable, elements, context);
    free(elements);
  }
  return goes_on;
}

static bool holds_floats(const nncc_tensor_info *variable) { return is_float(variable->type); }

static bool check_variable(const nncc_tensor_info *variable, const void *elements, void *when) {
  const char *found = find_not_finite(variable, elements);
  return !found || FAIL("%s holds %s %s", variable->name, found, (const char *)when);
}

// Each variable is fetched whole, and a frozen table may take a good part of the memory that a step leaves. With no
// optimizer at all, every parameter counts as frozen, and the model may update them itself.
static bool has_optimizer(const nncc_model_info *info) {
  for (int v = 0; v < info->variable_count; v++)
    if (info->variables[v]->role == NNCC_ROLE_PARAMETER)
      return true;
  return false;
}

static bool holds_unfrozen_floats(const nncc_tensor_info *variable) {
  return holds_floats(variable) && variable->role != NNCC_ROLE_FROZEN;
}

bool check_state(nncc_model *model, const char *when) {
  return visit_variables(model, holds_floats, check_variable, (void *)when);
}

bool recheck_state(nncc_model *model, const char *when) {
  Filter *filter = has_optimizer(nncc_info(model)) ? holds_unfrozen_floats : holds_floats;
  return visit_variables(model, filter, check_variable, (void *)when);
}

// A function that only evaluates may draw from a stream.
static bool is_no_stream(const nncc_tensor_info *variable) { return variable->role != NNCC_ROLE_RANDOM; }

static bool is_no_stream_nor_frozen(const nncc_tensor_info *variable) {
  return is_no_stream(variable) && variable->role != NNCC_ROLE_FROZEN;
}

static bool hash_variable(const nncc_tensor_info *variable, const void *elements, void *context) {
  uint32_t *hash = context;
  *hash = extend_crc(*hash, elements, variable->bytes);
  return true;
}

bool hash_state(nncc_model *model, uint32_t *hash) {
  *hash = 0;
  return visit_variables(model, has_optimizer(nncc_info(model)) ? is_no_stream_nor_frozen : is_no_stream, hash_variable,
                         hash);
}

typedef struct {
  int64_t rows;
  uint32_t hash;
} Tables;

static bool hash_table(const nncc_tensor_info *variable, const void *elements, void *context) {
  Tables *tables = context;
  return variable->rank == 0 || variable->shape[0] != tables->rows || hash_variable(variable, elements, &tables->hash);
}

uint32_t hash_tables(nncc_model *model, int64_t rows) {
  Tables tables = {.rows = rows};
  return rows > 0 && visit_variables(model, holds_parameters, hash_table, &tables) ? tables.hash : 0;
}

static bool is_trained(const nncc_tensor_info *variable) { return variable->role == NNCC_ROLE_PARAMETER; }

static bool raise_to_largest(const nncc_tensor_info *variable, const void *elements, void *context) {
  double *largest = context;
  for (int64_t k = 0, count = count_numbers(variable); k < count; k++)
    *largest = fmax(*largest, fabs(data_element(variable->type, elements, k)));
  return true;
}

double largest_parameter(nncc_model *model) {
  double largest = 0;
  return visit_variables(model, is_trained, raise_to_largest, &largest) ? largest : INFINITY;
}
