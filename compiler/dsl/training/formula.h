// How a number that is computed from one batch combines over several, so as to be what one batch of all the rows gives.
//
// The number is written as a formula of totals, each of which combines by a rule of its own:
//
//   sqrt(sum(e * e * mask) / sum(mask)) + max(x)    is    sqrt(a) + b,
//
// where a is a mean that is weighted by sum(mask), and b is a maximum.
#ifndef NNCC_DSL_TRAINING_FORMULA_H
#define NNCC_DSL_TRAINING_FORMULA_H

#include "dsl/training/totals.h"

typedef struct {
  TotalList totals;
  Graph *graph;         // has an f32 input for each total
  Node *result;         // in that graph
  bool is_plain;        // the number is its one total
  bool is_estimate;     // the rows of a batch affect one another, so no formula is exact
  const Node *sized_at; // as in Traits, of a total whose rows do not affect one another
} Formula;

// `number` has one element. Where no better is known, it is a mean that is weighted by rows.
Formula find_formula(Classifier *classifier, Node *number);

// Records the formula in the current function, on a value for each total.
Node *apply_formula(const Formula *formula, Node *const *values);

#endif
