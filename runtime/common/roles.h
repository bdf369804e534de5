// Kinds of variable.
#ifndef NNCC_RUNTIME_COMMON_ROLES_H
#define NNCC_RUNTIME_COMMON_ROLES_H

#include <nncc/runtime.h>
#include <stdbool.h>

static inline bool is_parameter(const nncc_tensor_info *variable) {
  return variable->role == NNCC_ROLE_PARAMETER || variable->role == NNCC_ROLE_FROZEN;
}

// What PyTorch keeps in a module's state_dict.
static inline bool is_weight(const nncc_tensor_info *variable) {
  return is_parameter(variable) || variable->role == NNCC_ROLE_STATE;
}

#endif
