// Linearization: a custom gradient, written in ordinary nodes. Then the totals that its value and its gradient are made
// of can be found like any others.
//
//   y with the gradient dx = dy * s    becomes    y with the differential sum(x * detach(s))
#ifndef NNCC_DSL_TRAINING_LINEARIZATION_H
#define NNCC_DSL_TRAINING_LINEARIZATION_H

#include "dsl/call.h"

// A node with the same value and gradient; or NULL if the gradient is not linear in the upstream one. The callback's
// nodes are repeated for each element.
Node *linearize(Node *x);

#endif
