// Loss scaling, for one step of an optimizer. Like an update, it is ordinary nodes.
#ifndef NNCC_DSL_TRAINING_SCALER_H
#define NNCC_DSL_TRAINING_SCALER_H

#include "dsl/variables.h"

struct ScaledStep {
  Region region;
  Scaler *scaler;
  Node *scale;        // multiply the loss by this
  Node *unscaling;    // the scale's reciprocal
  Node *peak;         // the largest magnitude among the scaled gradients so far, or NaN; NULL before the first
  Node *are_finite;   // the gradients that the model gave; NULL if it gave none
  NodeList roundings; // of gradients, to 16 bits
};

// Goes on with a step that has `begun`, unless that is NULL. Otherwise NULL if the loss depends on no 16-bit region.
ScaledStep *begin_scaling(const char *optimizer, const Node *loss, ScaledStep *begun);

// The optimizer counts its updates in `steps`, and each takes `calls`.
void attach_scaler(const ScaledStep *step, const Variable *steps, int64_t calls);

// The nodes from this one on are a backward pass.
void note_roundings(ScaledStep *step, int first_node);

// Give it each parameter's gradient.
Node *unscale(ScaledStep *step, Node *gradient);

// For a gradient that has no scale.
void watch_gradient(ScaledStep *step, Node *gradient);

// Whether all the gradients are finite. Counts their underflows too, where `is_counted` holds.
Node *judge_gradients(const ScaledStep *step, Node *is_counted);

// Counts an update as good or skipped, and moves the scale; but nothing changes where `is_due` is false.
void advance_scaler(const ScaledStep *step, Node *is_in_range, Node *is_due);

// True if a scaler could come to own a variable of this name; it would then be a scalar of this type.
bool is_scalers_name(const char *name, Type *type);

#endif
