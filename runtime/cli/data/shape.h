// Whether the shape that a file has can stand for the shape that a tensor wants.
#ifndef NNCC_RUNTIME_CLI_DATA_SHAPE_H
#define NNCC_RUNTIME_CLI_DATA_SHAPE_H

#include "message.h"

#define MAX_ELEMENTS (INT64_C(1) << 40)

typedef struct {
  int rank;
  int64_t sizes[DATA_MAX_RANK];
} Shape;

// Gives MAX_ELEMENTS + 1 for anything more.
int64_t element_count(int rank, const int64_t *sizes);

// The dimension that counts a tensor's rows, or -1.
int row_dimension(const nncc_tensor_info *tensor);

// Such as "[rows, 64]".
DataMessage wanted_shape(const nncc_tensor_info *tensor);

// Gives the input its rows, and its array a shape.
bool fit_shape(DataInput *input, const Shape *found, DataMessage *error);

// The coordinates of a flat index, in which the last dimension runs fastest; or in Fortran's order, the first.
Shape coordinates_of(const Shape *shape, int64_t index, bool is_fortran);

#endif
