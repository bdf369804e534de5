// Loss scaling, for one step of an optimizer. Like an update, it is ordinary nodes.
#ifndef NNCC_DSL_SCALER_H
#define NNCC_DSL_SCALER_H

#include "dsl/variables.h"

typedef struct {
  Region region;
  const Scaler *scaler;
  Node *scale;
  Node *loss;      // scaled; differentiate this
  Node *unscaling; // the scale's reciprocal
  Node *peak;      // the largest magnitude among the scaled gradients so far, or NaN
} ScaledStep;

// NULL if the loss depends on no 16-bit region.
ScaledStep *scale_loss(const char *optimizer, Node *loss);

// Give it each parameter's gradient.
Node *unscale(ScaledStep *step, Node *gradient);

// Whether all the gradients are finite. Counts their underflows too.
Node *judge_gradients(const ScaledStep *step);

// Counts an update as good or skipped, and moves the scale; but nothing changes where `is_due` is given and false.
void advance_scaler(const ScaledStep *step, Node *is_finite, Node *is_due);

// A NULL condition always holds.
void assign_if(Node *condition, Slot *slot, Node *value);

// True if a scaler could come to own a variable of this name; it would then be a scalar of this type.
bool is_scalers_name(const char *name, Type *type);

#endif
