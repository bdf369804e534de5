// Where an optimizer's gradients come from: its own backward pass, or the model's nn_grads and nn_set_grad.
#ifndef NNCC_DSL_TRAINING_BACKWARD_H
#define NNCC_DSL_TRAINING_BACKWARD_H

#include "dsl/training/groups.h"
#include "dsl/training/objective.h"
#include "dsl/training/scaler.h"

// The loss scaling of the optimizer's step, which an nn_grads for it may have begun. NULL if there is none.
ScaledStep *take_scaling(const char *optimizer, const Node *loss);

// For each part of the objective, the gradients of the parameters that the glob chooses and that are not frozen. Those
// that the model has given are used up. A scaler is shown them; without one, the step fails unless they are finite.
UpdateList *find_gradients(const char *optimizer, Objective *objective, bool accumulates, ScaledStep *scaled,
                           const char *glob);

// These reject a model in which gradients wait for an optimizer that never comes: after a function, and after them all.
void finish_gradients(void);
void check_given_gradients(void);

#endif
