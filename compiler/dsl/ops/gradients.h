// Gradients in the function that is being recorded.
#ifndef NNCC_DSL_OPS_GRADIENTS_H
#define NNCC_DSL_OPS_GRADIENTS_H

#include "dsl/call.h"

// The user's float of one element, as an f32 scalar.
Node *differentiable_scalar(Node *x, const char *what);

// As differentiate_scaled.
void add_gradients(Node *scalar, Node *scale, int count, Node *const *wrt, Node **gradients);

// For an x that no gradient of the scalar reaches. It must not be a view of a tensor that one does.
Node *zero_gradient(Node *scalar, Node *x);

#endif
