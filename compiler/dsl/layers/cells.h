// One step of a GRU or an LSTM. As in PyTorch, a weight holds the matrices of all the gates, one below another.
#ifndef NNCC_DSL_LAYERS_CELLS_H
#define NNCC_DSL_LAYERS_CELLS_H

#include "dsl/layers/layers.h"

typedef enum { CELL_GRU, CELL_LSTM } CellKind;

typedef struct {
  CellKind kind;
  const char *name;
  const char *suffix; // of its parameters' names, such as "_l0"
  int64_t width;
  bool has_bias;
} Cell;

typedef struct {
  Node *h, *c; // a GRU has no c
} CellState;

CellState step_cell(const Cell *cell, Node *x, CellState state);

#endif
