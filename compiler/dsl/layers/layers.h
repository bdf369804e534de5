// What the layers share: the feature dimension of their inputs, and their variables.
#ifndef NNCC_DSL_LAYERS_LAYERS_H
#define NNCC_DSL_LAYERS_LAYERS_H

#include "dsl/compose.h"
#include "dsl/variables.h"

#define CUBIC_SLOPE (-0.75) // of Keys's cubic convolution kernel at 1, as in PyTorch

static inline Dim last_dim(const Node *x) { return x->shape.dims[x->shape.rank - 1]; }

// The last dimension of a float tensor, which must be fixed.
Dim feature_dim(Node *x);

// The shape with two fixed dimensions in the place of one.
Shape split_dim(const Shape *shape, int dim, int64_t outer, int64_t inner);

// Room for numbers that are worked out while recording, and the f32 vector that holds them.
float *new_reals(int64_t count);
Node *real_vector(const float *values, int64_t count);

// A float tensor of this shape that the user gives a layer, or NULL if the option is absent.
Node *given_weight(nn_tensor option, const Shape *shape, const char *what);

// It starts uniform within 1 / sqrt(fan_in), as in PyTorch's layers.
Slot *random_parameter(const char *layer, const char *member, const Shape *shape, int64_t fan_in);

// An f32 variable whose elements all start as `value`.
Slot *filled_variable(const char *layer, const char *member, const Shape *shape, Role role, double value);

#endif
