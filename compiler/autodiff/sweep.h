// A backward sweep over a range of a graph's nodes.
#ifndef NNCC_AUTODIFF_SWEEP_H
#define NNCC_AUTODIFF_SWEEP_H

#include "autodiff/slices.h"

// The arrays go by node id.
typedef struct {
  Graph *graph;
  Arena *arena;
  Node *scale;  // of the loss, or NULL
  bool *active; // a gradient could flow from the node to one that is wanted
  Node **gradient_of, **rounding_of;
  SliceGradients *slices_of; // not yet in gradient_of
  NodeList *results_of;      // of the end of a loop: those of its results that have a gradient
} Sweep;

// For the nodes that the graph has now. None is active.
Sweep begin_sweep(Graph *graph, Arena *arena, Node *scale);

// Each contribution is added at once, so that it need not be kept until the last one arrives.
void contribute(const Sweep *sweep, const Node *to, Node *contribution);

// The sum of all contributions so far, or NULL.
Node *total_gradient(const Sweep *sweep, const Node *node);

// Passes the node's gradient on to its operands.
void pass_back(const Sweep *sweep, Node *node);

// loops.c: the same for a whole loop, from its results to what it reads.
void pass_through_loop(const Sweep *outer, Node *end);

#endif
