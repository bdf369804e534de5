#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool is_float(nncc_type type) { return type == NNCC_F32 || type == NNCC_F16 || type == NNCC_BF16; }

bool has_rows(const nncc_tensor_info *tensor) {
  for (int d = 0; d < tensor->rank; d++)
    if (tensor->per_row[d])
      return true;
  return false;
}

bool is_single_number(const nncc_tensor_info *tensor) {
  return !has_rows(tensor) && tensor->bytes == data_type_bytes(tensor->type);
}

bool holds_parameters(const nncc_tensor_info *variable) {
  return variable->role == NNCC_ROLE_PARAMETER || variable->role == NNCC_ROLE_FROZEN;
}

bool is_optimizer_field(const nncc_tensor_info *variable, const char *suffix) {
  const char *field = strrchr(variable->name, '.');
  return variable->role == NNCC_ROLE_OPTIMIZER && variable->type == NNCC_F32 && is_single_number(variable) && field &&
         strcmp(field, suffix) == 0;
}

// The losses are the single floats with "loss" in their names; failing those, the first single float.
bool is_loss(const nncc_function_info *function, int output) {
  int first = -1;
  bool any_is_named = false;
  for (int o = function->output_count - 1; o >= 0; o--) {
    const nncc_tensor_info *tensor = function->outputs[o];
    if (!is_single_number(tensor) || !is_float(tensor->type))
      continue;
    bool is_named = strcasestr(tensor->name, "loss");
    if (is_named && o == output)
      return true;
    any_is_named |= is_named;
    first = o;
  }
  return !any_is_named && output == first;
}

DataArray array_for(const nncc_tensor_info *tensor, int64_t rows) {
  DataArray array = {.name = tensor->name, .type = tensor->type, .rank = tensor->rank};
  for (int d = 0; d < tensor->rank; d++)
    array.shape[d] = tensor->per_row[d] ? rows * tensor->per_row[d] : tensor->shape[d];
  return array;
}

int64_t element_count(const DataArray *array) {
  int64_t count = 1;
  for (int d = 0; d < array->rank; d++)
    if (__builtin_mul_overflow(count, array->shape[d], &count))
      return INT64_MAX;
  return count;
}

int64_t count_numbers(const nncc_tensor_info *variable) {
  return (int64_t)(variable->bytes / data_type_bytes(variable->type));
}

int64_t integer_at(nncc_type type, const void *elements, int64_t index) {
  if (type == NNCC_I64)
    return ((const int64_t *)elements)[index];
  return type == NNCC_I32 ? ((const int32_t *)elements)[index] : ((const uint8_t *)elements)[index];
}

void set_integer(nncc_type type, void *elements, int64_t index, int64_t value) {
  if (type == NNCC_I64)
    ((int64_t *)elements)[index] = value;
  else if (type == NNCC_I32)
    ((int32_t *)elements)[index] = (int32_t)value;
  else
    ((uint8_t *)elements)[index] = type == NNCC_BOOL ? value != 0 : (uint8_t)value;
}

Words describe_element(nncc_type type, const void *elements, int64_t index) {
  Words words = {0};
  double real = data_element(type, elements, index);
  if (is_float(type))
    append(&words, "%.6g", isnan(real) ? NAN : real); // a NaN's sign means nothing
  else
    append(&words, "%" PRId64, integer_at(type, elements, index));
  return words;
}

Words describe_shape(const nncc_tensor_info *tensor) {
  Words words = {"["};
  for (int d = 0; d < tensor->rank; d++) {
    if (tensor->formulas && tensor->formulas[d]) {
      append(&words, "%s%s", d ? ", " : "", tensor->formulas[d]);
      continue;
    }
    append(&words, "%s%s", d ? ", " : "", tensor->per_row[d] ? "rows" : "");
    if (tensor->per_row[d] > 1)
      append(&words, "*%" PRId64, tensor->per_row[d]);
    else if (!tensor->per_row[d])
      append(&words, "%" PRId64, tensor->shape[d]);
  }
  append(&words, "]");
  return words;
}

Words list_names(const nncc_tensor_info *const *tensors, int count) {
  Words list = {0};
  for (int t = 0; t < count; t++)
    append_item(&list, tensors[t]->name);
  return count ? list : (Words){"none"};
}

int find_tensor(const nncc_tensor_info *const *tensors, int count, const char *name) {
  for (int t = 0; t < count; t++)
    if (strcmp(tensors[t]->name, name) == 0)
      return t;
  return -1;
}
