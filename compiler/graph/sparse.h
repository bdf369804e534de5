// Sparse tensors. The gradient of a lookup is a scatter into zeros, and so is zero but for a few rows. Coalescing adds
// up the terms of each such row in a compact table, on which any function that keeps zeros can then work.
//
//   before:  g = scatter_add(zeros[1000, 2], ids = {7, 3, 7}, {a, b, c});   y = 2 * g
//   after:   rows = {3, 7, 7};   values = 2 * {b, a + c, 0};   y would be scatter_add(zeros[1000, 2], rows, values)
#ifndef NNCC_GRAPH_SPARSE_H
#define NNCC_GRAPH_SPARSE_H

#include "graph/graph.h"

enum { MAX_COALESCED = 1 << 24 }; // indices, whose places a scan carries as f32

// Equal indices, found by sorting along one dimension. Each member has the shape of the indices.
typedef struct {
  Node *sorted;
  Node *starts; // for each of those, where its run of equal ones starts
  Node *slots;  // the same for each index in its first order
} Runs;

Runs build_runs(Graph *graph, Node *indices, int dim);

typedef struct {
  int64_t indices; // how many go into the node at the full batch, or 0 if it is not sparse
  int dim;         // the one that they pick
} Sparsity;

// By node id, for the nodes that the graph has now.
const Sparsity *find_sparsity(const Graph *graph);

typedef struct {
  Node *values; // the tensor's shape, but for one row for each index; only the first row of a run is not zero
  Node *rows;   // of that shape too: where each element belongs
  Node *starts; // and where the first row of its run is
  int8_t index_dim[MAX_RANK];
} SparseRows;

// `x` is a sparse node of `source`. If that is being rebuilt as `graph`, `rebuilt` has the new node for each of its
// ids; otherwise its own nodes.
SparseRows build_sparse_rows(Graph *graph, const Graph *source, Node *const *rebuilt, const Sparsity *sparsity,
                             const Node *x);

#endif
