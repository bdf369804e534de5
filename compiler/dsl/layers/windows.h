// A window that slides over the last one to three dimensions of a tensor: what convolutions and pools share.
#ifndef NNCC_DSL_LAYERS_WINDOWS_H
#define NNCC_DSL_LAYERS_WINDOWS_H

#include "dsl/ops/products.h"

enum { MAX_AXES = MAX_WINDOWS };

// The window's way along one dimension.
typedef struct {
  Dim in, out;
  int64_t kernel, stride, padding, dilation;
} Axis;

static inline int64_t reach_of(Axis axis) { return axis.dilation * (axis.kernel - 1) + 1; }

// Checks for [batch, channels, so many axes], with or without the batch, and gives the dimension of the first axis.
int first_axis_dim(Node *x, int axis_count);

// An option has one number for all the axes, or one for each.
int64_t axis_option(const nn_numbers_ *numbers, int axis, int axis_count, int64_t least, const char *option);

// How many places the window has. With `ceil_mode`, the last may reach past the padding.
Dim count_windows(const Node *x, Axis axis, bool ceil_mode);

// Calls that are too small to give the layer a result are refused from now on.
Dim checked_output(const Node *x, Dim size);

enum { FIRST_FREE_LABEL = 3 * MAX_AXES }; // those below are the windows'

// Adds the axis to a product of an input, a kernel and an output. A transposed window slides over the output.
void append_window(Labelled tensors[3], Product *product, Axis axis, bool transposed);

#endif
