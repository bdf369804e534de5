// A loss as an optimizer takes it: a batch in which no label counts gives 0 / 0, which must weigh nothing.
#ifndef NNCC_DSL_TRAINING_OBJECTIVE_H
#define NNCC_DSL_TRAINING_OBJECTIVE_H

#include "dsl/training/formula.h"

// A scalar that gets a backward pass of its own.
typedef struct {
  Node *value;
  int total;
  int64_t element; // of that total
} Part;

typedef struct {
  Formula formula;
  TotalList totals; // the formula's; but if calls accumulate, a co-moment is replaced by a sum and its means
  Node **values;    // of each total, as f32
  Node **weights;   // of each total, or NULL where it is no ratio
  LIST(Part) parts; // the totals' elements if calls accumulate, and else the whole loss
  Node *is_finite;
  Node *has_weight; // in this call; NULL if that is certain
} Objective;

// For an update by one call.
Objective find_objective(Node *loss);

// For several calls, which combine these totals.
Objective objective_in_parts(Formula formula, TotalList totals);

Formula formula_of_loss(Node *loss, Purpose purpose);

// Given the weight of each total that is a ratio. NULL if another total has rows, and so always counts.
Node *has_any_weight(const TotalList *totals, Node *const *weights);

// Any call has what does not depend on the batch, such as a table. Only a float scalar may be a draw, or a schedule.
static inline bool is_carried(const Total *total) {
  return !total->is_fixed || total->learns ||
         (is_float(total->value->type) && element_count(&total->value->shape) == 1);
}

Node *one_if_zero(Node *weight);
Node *is_all_finite(Node *x);

// As a scalar. A single number stands for any element.
Node *element_of(Node *x, int64_t element);

#endif
