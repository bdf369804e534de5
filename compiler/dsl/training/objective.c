#include "dsl/training/objective.h"

#include "dsl/compose.h"
#include "dsl/faults.h"

Node *one_if_zero(Node *weight) { return choose(is_zero(weight), real(1), weight); }

Node *has_any_weight(const Formula *formula, Node *const *weights) {
  Node *any = NULL;
  for (int t = 0; t < formula->totals.count; t++) {
    if (!weights[t] && !formula->totals.items[t].is_fixed)
      return NULL;
    Node *counts = weights[t] ? combine(OP_NE, weights[t], real(0)) : NULL;
    any = any && counts ? either(any, counts) : any ? any : counts;
  }
  return any;
}

// Something over nothing is still infinite.
static Node *quotient(Objective *objective, Node *numerator, Node *weight) {
  Node *has_weight = combine(OP_NE, weight, real(0)), *is_defined = either(has_weight, is_zero(numerator));
  objective->is_finite = all_of(objective->is_finite, is_defined);
  return divide(numerator, one_if_zero(weight));
}

// Every update waits for the verdict, so that does not wait for a division too.
static Node *before_averaging(Node *x) { return note_of(x)->is_mean ? x->operands[0] : x; }

Objective find_objective(Node *loss, bool accumulates) {
  Arena *arena = arena_create();
  Objective objective = {.formula = find_formula(create_classifier(arena, true), loss)};
  arena_destroy(arena);
  int count = objective.formula.totals.count;
  Node **values = NEW_ARRAY(recorder.arena, Node *, count), **weights = NEW_ARRAY(recorder.arena, Node *, count);
  for (int t = 0; t < count; t++) {
    const Total *total = &objective.formula.totals.items[t];
    values[t] = as_scalar(total->value, "a total");
    weights[t] = total->weight ? as_scalar(total->weight, "a weight") : NULL;
    if (weights[t])
      values[t] = quotient(&objective, values[t], weights[t]);
  }
  if (!accumulates) {
    values[0] = objective.is_finite ? apply_formula(&objective.formula, values) : loss;
    count = 1;
  }
  for (int part = 0; part < count; part++)
    objective.is_finite = all_of(objective.is_finite, is_finite(before_averaging(values[part])));
  objective.parts = values;
  objective.weights = weights;
  objective.part_count = count;
  objective.has_weight = has_any_weight(&objective.formula, weights);
  return objective;
}
