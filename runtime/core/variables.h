// The one way in which a variable gets a value from outside.
#ifndef NNCC_RUNTIME_CORE_VARIABLES_H
#define NNCC_RUNTIME_CORE_VARIABLES_H

#include <nncc/runtime.h>
#include <stdbool.h>

// Takes dense data of the variable's type, and sees to what follows from it: 16-bit copies, and the shuffler's seed.
nncc_status store_variable(nncc_model *model, int variable, const void *data);

// The variable of which this one is an nn_ema copy, or NO_VARIABLE. No chain of copies is a circle.
int leader_of(const nncc_model *model, int variable);

static inline bool is_parameter(const nncc_tensor_info *variable) {
  return variable->role == NNCC_ROLE_PARAMETER || variable->role == NNCC_ROLE_FROZEN;
}

// What PyTorch keeps in a module's state_dict.
static inline bool is_weight(const nncc_tensor_info *variable) {
  return is_parameter(variable) || variable->role == NNCC_ROLE_STATE;
}

#endif
