// Frozen weights that stay in a microcontroller's flash. Their values are worked out now, and the initializer no longer
// sets them. They are those that no function assigns, and whose first value does not depend on the seed.
#ifndef NNCC_DRIVER_FLASH_H
#define NNCC_DRIVER_FLASH_H

#include "graph/graph.h"

// For a simplified program. Sets the `value` of each such weight, and of its scales.
void precompute_frozen_weights(Program *program);

#endif
