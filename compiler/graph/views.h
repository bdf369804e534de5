// A view is never computed: it names elements of its operand. Simplification replaces the reshapes that cannot be that.
#ifndef NNCC_GRAPH_VIEWS_H
#define NNCC_GRAPH_VIEWS_H

#include "graph/graph.h"

// The first node under a chain of views.
Node *view_base(Node *node);

// A reshape's runs. False if the node is malformed.
bool find_reshape_runs(const Node *reshape, Regrouping *runs);

// The dimensions along which the node's elements may differ.
Bits varying_dims(const Node *node);

// Whether the node is a reshape that takes several of its operand's dimensions as one. The index into each would
// need a division, so the operand is stored with those dimensions collapsed together instead.
bool merges_dims(const Node *node);

#endif
