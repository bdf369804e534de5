// -weights: a checkpoint's parameters and state become the program's initial values.
#ifndef NNCC_DRIVER_WEIGHTS_H
#define NNCC_DRIVER_WEIGHTS_H

#include "graph/graph.h"

// Takes a recorded program. `scratch` is a folder for temporary files.
void start_from_weights(Program *program, const char *checkpoint, const char *prefix, const char *scratch);

#endif
