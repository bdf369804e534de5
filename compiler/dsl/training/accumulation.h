// An optimizer's .accumulate: several calls make the update that one call on all their rows would.
#ifndef NNCC_DSL_TRAINING_ACCUMULATION_H
#define NNCC_DSL_TRAINING_ACCUMULATION_H

#include "dsl/training/objective.h"
#include "dsl/variables.h"

// How one call changes a part of the loss, and so its gradient: after = keep * before + share * the call's own.
typedef struct {
  Node *keep, *share;
  Node *slope; // of the loss by this part, over all the calls so far; NULL if that is 1
} Blend;

// One call's part in it. All are scalars.
typedef struct {
  Node *is_counted; // unless NULL, the call changes nothing if this is false
  Node *is_due;     // this call ends with an update
  Node *is_sound;   // all the gradients since the last update were finite; NULL without a loss scaler
  Node *has_weight; // some label has counted since the last update; NULL if that is certain
  Node *is_carried; // the gradients go on to the next call
  Node *is_finite;  // the loss of all the calls so far, and its slopes; NULL if that follows from the totals
  Blend *blends;    // one for each part of the objective
} Accumulation;

// Rejects a loss whose calls cannot be combined.
Objective find_accumulated_objective(const char *optimizer, Node *loss);

// Counts the call. `is_in_range` is the scaler's verdict on its gradients, or NULL.
Accumulation begin_accumulation(const char *optimizer, int64_t calls, const Objective *objective, Node *is_counted,
                                Node *is_in_range);

// Adds a part's gradient to the one that the slot carries, and gives their term in the gradient of the loss.
Node *add_gradient(const Accumulation *accumulation, int part, Slot *carried, Node *gradient);

// The name of a variable that each part has one of: "opt.accumulated_value", "opt.accumulated_value_2", ...
const char *name_for_part(const char *name, int part);

// True if an accumulation could come to own a variable of this name; it would then be a scalar of this type.
bool is_accumulations_name(const char *name, Type *type);

#endif
