// -check-numerics, as a pass from a recorded program to another.
#ifndef NNCC_TRANSFORM_CHECK_NUMERICS_H
#define NNCC_TRANSFORM_CHECK_NUMERICS_H

#include "graph/graph.h"

// Adds to each function. If NaN or an infinity would reach an output or a variable, a call then assigns nothing, and
// reports a fault that names the place where that value arose.
void check_numerics(Program *program);

#endif
