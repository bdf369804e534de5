// Looks at the values of an instance's variables.
#ifndef NNCC_RUNNER_STATE_H
#define NNCC_RUNNER_STATE_H

#include "message.h"

// False, after a message, if the state is not worth saving: a parameter is not finite, or another variable is NaN.
bool check_state(nncc_model *model, const char *when);

// Tells two states apart without keeping a copy.
bool hash_state(nncc_model *model, uint32_t *hash);

double largest_parameter(nncc_model *model); // by magnitude; infinity after a message

#endif
