// The public description of a program, and look-up by name.
#ifndef NNCC_RUNTIME_CORE_LISTING_H
#define NNCC_RUNTIME_CORE_LISTING_H

#include "platform/linkage.h"

#include <nncc/runtime.h>
#include <stdbool.h>

// Fills in all of the instance's info that its program alone decides. False if memory runs out.
bool list_program(nncc_model *model);

enum { NO_VARIABLE = -1 };

// A tied key finds its variable. The first sets no message, and takes a NULL name too.
int look_up_variable(const nncc_model *model, const char *name) PRIVATE_SYMBOL(look_up_variable);
nncc_status find_variable(const nncc_model *model, const char *name, int *index);
nncc_status find_function(const nncc_model_info *info, const char *name, int *index);

#endif
