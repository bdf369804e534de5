// A loss as an optimizer takes it: a batch in which no label counts gives 0 / 0, which must weigh nothing.
#ifndef NNCC_DSL_TRAINING_OBJECTIVE_H
#define NNCC_DSL_TRAINING_OBJECTIVE_H

#include "dsl/training/formula.h"

typedef struct {
  Formula formula;
  // To be differentiated one by one, as f32 scalars: each total if calls accumulate, and else the whole loss.
  Node **parts;
  int part_count;
  Node **weights; // of each total, or NULL where it is no ratio
  Node *is_finite;
  Node *has_weight; // in this call; NULL if that is certain
} Objective;

Objective find_objective(Node *loss, bool accumulates);

// Given the weight of each total that is a ratio. NULL if another total has rows, and so always counts.
Node *has_any_weight(const Formula *formula, Node *const *weights);

Node *one_if_zero(Node *weight);

#endif
