#include "dsl/training/objective.h"

#include "dsl/compose.h"
#include "dsl/faults.h"

Node *one_if_zero(Node *weight) { return choose(is_zero(weight), real(1), weight); }

Node *is_all_finite(Node *x) {
  return x->shape.rank == 0 ? is_finite(x) : is_zero(sum_all(multiply(to_float(x), real(0))));
}

Node *element_of(Node *x, int64_t element) {
  int64_t count = element_count(&x->shape);
  if (count > 1)
    x = build_slice(current_graph(), reshape(x, &(Shape){1, {fixed_dim(count)}}), 0, element, 1);
  return as_scalar(x, "an element");
}

Node *has_any_weight(const TotalList *totals, Node *const *weights) {
  Node *any = NULL;
  for (int t = 0; t < totals->count; t++) {
    if (!weights[t] && !totals->items[t].is_fixed)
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

Formula formula_of_loss(Node *loss, Purpose purpose) {
  Arena *arena = arena_create();
  Formula formula = find_formula(create_classifier(arena, purpose), loss);
  arena_destroy(arena);
  return formula;
}

static Objective evaluate_totals(Formula formula, TotalList totals) {
  Objective objective = {formula, totals, .values = NEW_ARRAY(recorder.arena, Node *, totals.count)};
  objective.weights = NEW_ARRAY(recorder.arena, Node *, totals.count);
  for (int t = 0; t < totals.count; t++) {
    const Total *total = &totals.items[t];
    Node *value = element_count(&total->value->shape) == 1 ? element_of(total->value, 0) : to_float(total->value);
    objective.weights[t] = total->weight ? as_scalar(total->weight, "a weight") : NULL;
    objective.values[t] = total->weight ? quotient(&objective, value, objective.weights[t]) : value;
  }
  objective.has_weight = has_any_weight(&totals, objective.weights);
  return objective;
}

Objective find_objective(Node *loss) {
  Formula formula = formula_of_loss(loss, FOR_UPDATE);
  Objective objective = evaluate_totals(formula, formula.totals);
  Node *whole = objective.is_finite ? apply_formula(&formula, objective.values) : loss;
  objective.is_finite = all_of(objective.is_finite, is_finite(before_averaging(whole)));
  PUSH(recorder.arena, objective.parts, (Part){.value = whole});
  return objective;
}

Objective objective_in_parts(Formula formula, TotalList totals) {
  Objective objective = evaluate_totals(formula, totals);
  for (int t = 0; t < totals.count; t++) {
    Node *value = objective.values[t];
    if (is_carried(&totals.items[t]))
      objective.is_finite = all_of(objective.is_finite, is_all_finite(before_averaging(value)));
    for (int64_t e = 0; totals.items[t].learns && e < element_count(&value->shape); e++)
      PUSH(recorder.arena, objective.parts, (Part){element_of(value, e), t, e});
  }
  return objective;
}
