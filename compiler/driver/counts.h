// What the memory of an instance depends on, apart from the sizes of a variant.
#ifndef NNCC_DRIVER_COUNTS_H
#define NNCC_DRIVER_COUNTS_H

#include "common/footprint.h"
#include "graph/graph.h"

// The same counts that the runtime takes from the descriptor.
ProgramCounts count_program(const Program *program);

#endif
