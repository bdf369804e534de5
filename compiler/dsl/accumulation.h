// An optimizer's .accumulate: the mean of the gradients of several calls, each weighted by its rows.
#ifndef NNCC_DSL_ACCUMULATION_H
#define NNCC_DSL_ACCUMULATION_H

#include "dsl/variables.h"

// One call's part in it. All are scalars.
typedef struct {
  Node *is_due;     // this call ends with an update
  Node *is_sound;   // all the gradients since the last update were finite; NULL without a loss scaler
  Node *share;      // this call's, of the rows since the last update
  Node *is_carried; // the mean goes on to the next call
} Accumulation;

// Counts the call. `is_finite` is the scaler's verdict on its gradients, or NULL.
Accumulation begin_accumulation(const char *optimizer, int64_t calls, Node *is_finite);

// Adds a gradient to the mean that the slot carries, and returns the new mean.
Node *add_to_mean(const Accumulation *accumulation, Slot *mean, Node *gradient);

// True if an accumulation could come to own a variable of this name; it would then be a scalar of this type.
bool is_accumulations_name(const char *name, Type *type);

#endif
