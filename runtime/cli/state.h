// Looks at the values of an instance's variables.
#ifndef NNCC_RUNTIME_CLI_STATE_H
#define NNCC_RUNTIME_CLI_STATE_H

#include "message.h"

// False, after a message, if nncc_save would refuse the state.
bool check_state(nncc_model *model, const char *when);

// The same after steps, which leave frozen weights as they were.
bool recheck_state(nncc_model *model, const char *when);

// Tells two states apart without keeping a copy.
bool hash_state(nncc_model *model, uint32_t *hash);

// Of the parameters with so many rows, as a head has for its classes and an embedding for its entries. 0 if none has.
uint32_t hash_tables(nncc_model *model, int64_t rows);

double largest_parameter(nncc_model *model); // by magnitude; infinity after a message

#endif
