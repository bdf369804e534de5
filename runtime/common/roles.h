// Kinds of variable, and a variable's names.
#ifndef NNCC_RUNTIME_COMMON_ROLES_H
#define NNCC_RUNTIME_COMMON_ROLES_H

#include "settings.h"

#include <nncc/runtime.h>
#include <stdbool.h>

static inline bool is_parameter(const nncc_tensor_info *variable) {
  return variable->role == NNCC_ROLE_PARAMETER || variable->role == NNCC_ROLE_FROZEN;
}

// What PyTorch keeps in a module's state_dict.
static inline bool is_weight(const nncc_tensor_info *variable) {
  return is_parameter(variable) || variable->role == NNCC_ROLE_STATE;
}

// The variable's own name, and then its tied keys.
#define FOR_EACH_NAME(key, variable)                                                                                   \
  for (const char *key = (variable)->name, *const *key##_next = (variable)->tied_keys; key;                            \
       key = key##_next ? *key##_next++ : NULL)

// NULL unless the variable is a setting.
static inline const SettingRange *range_of(const nncc_tensor_info *variable) {
  bool is_single = variable->type == NNCC_F32 && variable->rank == 0;
  return is_single && !is_weight(variable) ? range_of_setting(variable->name) : NULL;
}

#endif
