// The one way in which a variable gets a value from outside.
#ifndef NNCC_RUNTIME_CORE_VARIABLES_H
#define NNCC_RUNTIME_CORE_VARIABLES_H

#include "common/roles.h"
#include "platform/linkage.h"

#include <nncc/runtime.h>
#include <stdbool.h>

// Takes dense data of the variable's type, and updates what depends on it: 16-bit copies, and the shuffler's seed.
nncc_status store_variable(nncc_model *model, int variable, const void *data) PRIVATE_SYMBOL(store_variable);

// The variable of which this one is an nn_ema copy, or NO_VARIABLE. Copies never form a cycle.
int ema_source_of(const nncc_model *model, int variable) PRIVATE_SYMBOL(ema_source_of);

#endif
