// Reverse-mode differentiation. A gradient is built from ordinary nodes, so it can be differentiated again.
#ifndef NNCC_AUTODIFF_AUTODIFF_H
#define NNCC_AUTODIFF_AUTODIFF_H

#include "graph/graph.h"

// Sets gradients[i] to the gradient of `scalar`, a float of one element, with respect to any node wrt[i]; or to NULL
// where no gradient reaches it. Builds nodes only along paths to those, each with the source of its forward node.
void differentiate(Graph *graph, Node *scalar, int count, Node *const *wrt, Node **gradients);

// The same for a loss that has been multiplied by the scalar `scale`, which custom gradients must not see.
void differentiate_scaled(Graph *graph, Node *scalar, Node *scale, int count, Node *const *wrt, Node **gradients);

// The same from a float of any shape, whose own gradient is `upstream`.
void pull_back(Graph *graph, Node *result, Node *upstream, int count, Node *const *wrt, Node **gradients);

#endif
