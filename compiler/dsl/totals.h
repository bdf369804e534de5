// How a number that is computed from one batch combines over several, so as to be what one batch of all the rows gives.
//
// The number is written as a formula of totals, each of which combines by a rule of its own:
//
//   sqrt(sum(e * e * mask) / sum(mask)) + max(x)    is    sqrt(a) + b,
//
// where a is a mean that is weighted by sum(mask), and b is a maximum.
#ifndef NNCC_DSL_TOTALS_H
#define NNCC_DSL_TOTALS_H

#include "dsl/call.h"

typedef struct {
  Combining rule;
  Node *value;    // in one batch; for COMBINE_RATIO, the numerator
  Node *weight;   // for COMBINE_RATIO: the denominator, a single number without a gradient
  Node *means[2]; // for COMBINE_CO_MOMENT: what the two factors were centred on
  bool is_fixed;  // it does not depend on the batch
  int64_t terms;  // that a row adds to each element of the weight or the co-moment
} Total;

typedef struct {
  LIST(Total) totals;
  Graph *graph;     // has an f32 input for each total
  Node *result;     // in that graph
  bool is_plain; // the number is its one total
  bool is_estimate; // the rows of a batch affect one another, so no formula is exact
} Formula;

// What is known of the current function's nodes. For a formula that will be differentiated, totals are scalars.
typedef struct Classifier Classifier;
Classifier *create_classifier(Arena *arena, bool for_gradient);

// `number` has one element. Where no better is known, it is a mean that is weighted by rows.
Formula find_formula(Classifier *classifier, Node *number);

// Records the formula in the current function, on a value for each total.
Node *apply_formula(const Formula *formula, Node *const *values);

#endif
