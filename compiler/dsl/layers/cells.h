// One step of an RNN, a GRU or an LSTM. As in PyTorch, a weight holds the matrices of all the gates, one below another.
#ifndef NNCC_DSL_LAYERS_CELLS_H
#define NNCC_DSL_LAYERS_CELLS_H

#include "dsl/layers/layers.h"

typedef enum { CELL_TANH, CELL_RELU, CELL_GRU, CELL_LSTM } CellKind;

CellKind kind_of_rnn(const char *nonlinearity);

typedef struct {
  CellKind kind;
  const char *name;
  const char *suffix; // of its parameters' names, such as "_l0"
  int64_t width;
  bool has_bias;
} Cell;

typedef struct {
  Node *h, *c; // only an LSTM has a c
} CellState;

CellState step_cell(const Cell *cell, Node *x, CellState state);

#endif
