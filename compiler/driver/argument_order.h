// C leaves the order of a call's arguments open: gcc takes them from the right, and clang from the left. A model's
// calls declare inputs, draw numbers and define variables, so its text is given one order before it is compiled.
#ifndef NNCC_DRIVER_ARGUMENT_ORDER_H
#define NNCC_DRIVER_ARGUMENT_ORDER_H

#include "support/arena.h"

#include <stdio.h>

// Copies C that is preprocessed and valid. Where several arguments of a call make calls of their own, they go from
// left to right: f(g(), 1, h()) becomes ({ __auto_type a = g(); __auto_type b = h(); f(a, 1, b); }).
void order_arguments(Arena *arena, const char *text, FILE *out);

#endif
