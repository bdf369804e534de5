// Scatters: a table, with values added to it or copied into it at the places that an index picks.
//
//   result = table;   if condition:  for each i, j:  result[index[i, j], j] += values[i, j]        or  = values[i, j]
//
// Of values that are copied to one place, the last wins. Only their order along one dimension is defined, so those that
// collide along several must be equal.
#ifndef NNCC_GRAPH_SCATTER_H
#define NNCC_GRAPH_SCATTER_H

#include "graph/graph.h"

enum { SCATTER_VALUES, SCATTER_INDEX, SCATTER_TABLE, SCATTER_CONDITION }; // the last is a boolean scalar

bool has_scatter(const Graph *graph);

// The wide dimensions of the values along which several may go to one place.
Bits colliding_dims(const Node *scatter);

// Whether it is unconditional, its table is zeros, and the values run along all of each dimension that is not picked.
bool only_sums_values(const Node *scatter);

// Scatters form a chain, each being the table of the next. This is the first table, or `node` if that is no scatter.
Node *chain_start(Node *node);

// The scatter's index, with a size of 1 in each of the table's dimensions along which it only repeats.
Node *build_unrepeated_index(Graph *graph, const Node *scatter);

#endif
