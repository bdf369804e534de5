// One shape stands for another if either comes from the other by joining neighbouring dimensions: 8 by 8 and 64.
// That keeps the meaning of every element. Equal counts alone do not: 32 by 32 by 3 is not 3 by 32 by 32.
#include "shape.h"

#include <string.h>

int64_t element_count(int rank, const int64_t *sizes) {
  int64_t count = 1;
  for (int dim = 0; dim < rank; dim++)
    if (__builtin_mul_overflow(count, sizes[dim], &count) || count > MAX_ELEMENTS)
      count = MAX_ELEMENTS + 1;
  return count;
}

int row_dimension(const nncc_tensor_info *tensor) {
  for (int dim = 0; dim < tensor->rank; dim++)
    if (tensor->per_row[dim])
      return dim;
  return -1;
}

DataMessage wanted_shape(const nncc_tensor_info *tensor) {
  DataMessage words = {"["};
  for (int dim = 0; dim < tensor->rank; dim++) {
    extend_message(&words, "%s", dim ? ", " : "");
    if (tensor->per_row[dim] > 1)
      extend_message(&words, "%" PRId64 " * ", tensor->per_row[dim]);
    if (tensor->per_row[dim])
      extend_message(&words, "rows");
    else
      extend_message(&words, "%" PRId64, tensor->shape[dim]);
  }
  extend_message(&words, "]");
  return words;
}

// The first dimension that starts after so many elements' worth of those before it, or -1.
static int dimension_after(const Shape *shape, int64_t outer) {
  for (int dim = 0; dim <= shape->rank; dim++)
    if (element_count(dim, shape->sizes) == outer)
      return dim;
  return -1;
}

static bool joins_into(const Shape *fine, const Shape *coarse) {
  for (int dim = 0; dim <= coarse->rank; dim++)
    if (dimension_after(fine, element_count(dim, coarse->sizes)) < 0)
      return false;
  return true;
}

static Shape shape_at(const nncc_tensor_info *tensor, int64_t rows) {
  Shape shape = {.rank = tensor->rank};
  for (int dim = 0; dim < tensor->rank; dim++)
    shape.sizes[dim] = tensor->per_row[dim] ? rows * tensor->per_row[dim] : tensor->shape[dim];
  return shape;
}

// Rows are never cut out of a dimension, or put together from two: the file must count them as the tensor does.
static int64_t count_rows(const nncc_tensor_info *tensor, const Shape *found) {
  int wanted = row_dimension(tensor);
  int dim = found->rank == tensor->rank ? wanted : dimension_after(found, element_count(wanted, tensor->shape));
  return dim < 0 ? 0 : (dim < found->rank ? found->sizes[dim] : 1) / tensor->per_row[wanted];
}

bool fit_shape(DataInput *input, const Shape *found, DataMessage *error) {
  if (input->found) {
    input->found->rank = found->rank;
    memcpy(input->found->shape, found->sizes, sizeof found->sizes);
    return FAIL(error, "only its shape was asked for");
  }
  const nncc_tensor_info *tensor = input->tensor;
  int64_t count = element_count(found->rank, found->sizes);
  Phrase sizes = bracketed(found->rank, found->sizes);
  if (count == 0)
    return FAIL(error, "%s is empty: its shape is %s", input->source, sizes.text);
  if (count > MAX_ELEMENTS)
    return FAIL(error, "%s is too large: its shape %s has more than 2^40 elements", input->source, sizes.text);

  input->rows = row_dimension(tensor) < 0 ? 0 : count_rows(tensor, found);
  Shape wanted = shape_at(tensor, input->rows);
  input->array.rank = wanted.rank;
  memcpy(input->array.shape, wanted.sizes, sizeof wanted.sizes);
  bool counts_agree = element_count(wanted.rank, wanted.sizes) == count;
  if (counts_agree && (joins_into(found, &wanted) || joins_into(&wanted, found)))
    return true;
  return FAIL(error, "%s has the shape %s, but %s takes %s%s", input->source, sizes.text, tensor->name,
              wanted_shape(tensor).text, counts_agree ? "; transpose or reshape the data before saving it" : "");
}

Shape coordinates_of(const Shape *shape, int64_t index, bool is_fortran) {
  Shape coordinates = {.rank = shape->rank};
  for (int k = 0; k < shape->rank; k++) {
    int dim = is_fortran ? k : shape->rank - 1 - k;
    coordinates.sizes[dim] = index % shape->sizes[dim];
    index /= shape->sizes[dim];
  }
  return coordinates;
}
