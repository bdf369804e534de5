// The one way in which a variable gets a value from outside, or gives it.
#ifndef NNCC_RUNTIME_CORE_VARIABLES_H
#define NNCC_RUNTIME_CORE_VARIABLES_H

#include "common/roles.h"
#include "pieces.h"
#include "platform/linkage.h"

#include <nncc/runtime.h>
#include <stdbool.h>

// The data is dense, and has the variable's type. Storing updates what depends on it: 16-bit copies, and the shuffler's
// seed. A variable's pieces are all stored, in their order. frozen.h has what must come first for a weight of -frozen.
nncc_status fetch_piece(nncc_model *model, int variable, const Piece *piece, void *data) PRIVATE_SYMBOL(fetch_piece);
nncc_status store_piece(nncc_model *model, int variable, const Piece *piece, const void *data)
    PRIVATE_SYMBOL(store_piece);
nncc_status store_variable(nncc_model *model, int variable, const void *data) PRIVATE_SYMBOL(store_variable);

// Refuses an instance that has a variable left over from a load that failed half way.
nncc_status check_all_loaded(const nncc_model *model);

// The variable of which this one is an nn_ema copy, or NO_VARIABLE. Copies never form a cycle.
int ema_source_of(const nncc_model *model, int variable) PRIVATE_SYMBOL(ema_source_of);

// Fails if the variable is a setting, and this value of it is out of range.
nncc_status check_setting(const nncc_tensor_info *variable, const void *data, nncc_status failure, const char *origin)
    PRIVATE_SYMBOL(check_setting);

#endif
