// C leaves open the order of a call's arguments, of an operator's operands and of an array's sizes, and gcc and clang
// differ. A model's calls declare inputs, draw numbers and define variables, so its text is given one order before it
// is compiled.
#ifndef NNCC_DRIVER_ARGUMENT_ORDER_H
#define NNCC_DRIVER_ARGUMENT_ORDER_H

#include "support/arena.h"

#include <stdio.h>

// Copies C that is preprocessed and valid, so that its calls run from left to right.
void order_arguments(Arena *arena, const char *text, FILE *out);

#endif
