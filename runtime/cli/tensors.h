// Sizes, elements and descriptions of the tensors that the runtime lists.
#ifndef NNCC_RUNTIME_CLI_TENSORS_H
#define NNCC_RUNTIME_CLI_TENSORS_H

#include "message.h"

#include "data/data.h"

// Room for one element of any type.
typedef union {
  float real;
  uint16_t half;
  int64_t integer;
  int32_t narrow_integer;
} Number;

bool is_float(nncc_type type);

bool has_rows(const nncc_tensor_info *tensor);
bool is_single_number(const nncc_tensor_info *tensor);
bool holds_parameters(const nncc_tensor_info *variable);                       // frozen or not
bool is_optimizer_field(const nncc_tensor_info *variable, const char *suffix); // a single f32, such as ".lr"
bool is_loss(const nncc_function_info *function, int output);

// The tensor's shape in a call with so many rows, with no elements yet.
DataArray array_for(const nncc_tensor_info *tensor, int64_t rows);
int64_t element_count(const DataArray *array); // INT64_MAX if there are more
int64_t count_numbers(const nncc_tensor_info *variable);

// For any type but a float.
int64_t integer_at(nncc_type type, const void *elements, int64_t index);
void set_integer(nncc_type type, void *elements, int64_t index, int64_t value);

Words describe_element(nncc_type type, const void *elements, int64_t index);
Words describe_shape(const nncc_tensor_info *tensor); // [rows, 64]
Words list_names(const nncc_tensor_info *const *tensors, int count);

// Its index, or -1.
int find_tensor(const nncc_tensor_info *const *tensors, int count, const char *name);

#endif
