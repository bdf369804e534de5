// The copy is one block: the function, then the list of its arguments, then the arguments.
#include "sized.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DIMS = 8 };

typedef struct {
  nncc_tensor_info info;
  int64_t shape[MOST_DIMS], per_row[MOST_DIMS];
} SizedTensor;

nncc_function_info *function_at_sizes(const nncc_model *model, const nncc_function_info *function, int64_t rows,
                                      const int64_t *sizes) {
  int count = function->input_count + function->output_count;
  nncc_function_info *sized = calloc(1, sizeof *sized + count * (sizeof(nncc_tensor_info *) + sizeof(SizedTensor)));
  if (!sized)
    return NULL;
  const nncc_tensor_info **list = (const nncc_tensor_info **)(sized + 1);
  SizedTensor *tensors = (SizedTensor *)(list + count);
  *sized = *function;
  sized->inputs = list;
  sized->outputs = list + function->input_count;
  for (int a = 0; a < count; a++) {
    const nncc_tensor_info *own =
        a < function->input_count ? function->inputs[a] : function->outputs[a - function->input_count];
    SizedTensor *tensor = &tensors[a];
    tensor->info = *own;
    tensor->info.shape = tensor->shape;
    tensor->info.per_row = tensor->per_row;
    list[a] = &tensor->info;
    if (nncc_argument_at(model, function->name, a, rows, sizes, function->size_count, tensor->shape,
                         &tensor->info.index_limit) != NNCC_OK) {
      free(sized);
      return NULL;
    }
    for (int d = 0; d < own->rank; d++)
      if (own->per_row[d]) {
        tensor->per_row[d] = tensor->shape[d] / rows;
        tensor->shape[d] = tensor->per_row[d] * function->max_rows;
      }
  }
  return sized;
}

int find_size(const nncc_function_info *function, const char *name) {
  for (int s = 0; s < function->size_count; s++)
    if (strcmp(function->sizes[s]->name, name) == 0)
      return s;
  return -1;
}
