// nn_tie: further keys of a variable, as a tied weight has in PyTorch's state_dict.
#ifndef NNCC_DSL_TIES_H
#define NNCC_DSL_TIES_H

#include "dsl/call.h"

const Tie *find_tie(const char *key); // or NULL

// The name of the variable, if this is a tied key; otherwise the name as it is.
const char *own_name(const char *name);

// Keeps both texts. The variable may come later.
void add_tie(const char *key, const char *name);

// Once every variable is known: gives each its keys.
void finish_ties(void);

#endif
